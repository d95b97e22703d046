#include "sync/fit.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace clocksync {
namespace {

/// Traffic in one direction cannot tell latency from offset, so it counts only where nothing else does.
constexpr double one_way_penalty = 1000;
/// Nanoseconds to which least squares are solved.
constexpr double resolution = 2;

std::vector<Edge> edges_of(const std::vector<Link>& links) {
    std::vector<Edge> edges;
    edges.reserve(links.size());
    for (const Link& link : links) edges.push_back(link.edge);
    return edges;
}

std::vector<double> solve_offsets(const Graph& graph, std::vector<Measurement>& offsets) {
    double loosest = 1;
    for (const Measurement& offset : offsets) loosest = std::max(loosest, offset.error);
    for (Measurement& offset : offsets) {
        if (offset.error == 0) offset.error = loosest * one_way_penalty;
    }
    return graph.least_squares(offsets, resolution);
}

/// Whole offsets along a tree to start from, since clocks may be further apart than a double can say exactly.
std::vector<TimeMap> rough_maps(const Network& network) {
    const auto fastest = [](const std::vector<Pair>& pairs) {
        Time least = time_limit;
        for (const Pair& pair : pairs) least = std::min(least, pair.received - pair.sent);
        return std::max(least, -time_limit);
    };
    std::vector<Time> leads;
    std::vector<Measurement> quality;
    for (const Link& link : network.links) {
        const Time high = link.forward.empty() ? -fastest(link.backward) : fastest(link.forward);
        const Time low = link.backward.empty() ? high : -fastest(link.backward);
        leads.push_back(low + (high - low) / 2);
        const bool one_way = link.forward.empty() || link.backward.empty();
        quality.push_back({0, one_way ? unbounded : std::abs(static_cast<double>(high - low))});
    }
    std::vector<Time> shifts(network.clocks.size());
    for (const Graph::Step& step : network.graph.best_tree(quality)) {
        const Time shift = shifts[step.parent] + (step.forward ? -leads[step.edge] : leads[step.edge]);
        shifts[step.node] = std::clamp(shift, -time_limit, time_limit);
    }
    std::vector<TimeMap> maps(shifts.size());
    std::transform(shifts.begin(), shifts.end(), maps.begin(), TimeMap::shift);
    return maps;
}

}  // namespace

Network::Network(std::vector<Clock> all_clocks, std::vector<Link> all_links)
    : clocks(std::move(all_clocks)), links(std::move(all_links)), graph(clocks.size(), edges_of(links)) {}

Fit::Fit(const Network& network, std::vector<TimeMap> maps)
    : network_(&network), maps_(std::move(maps)), slacks_(network.links.size()) {
    measure();
}

Fit Fit::given(const Network& network, std::vector<TimeMap> lines) {
    return {network, std::move(lines)};
}

Fit Fit::hull(const Network& network) {
    Fit fit(network, rough_maps(network));
    fit.fit_lines(hull_drift);
    fit.shift_into_order();
    fit.bend_into_order();
    return fit;
}

Fit Fit::regression(const Network& network) {
    Fit fit(network, rough_maps(network));
    fit.fit_lines(regression_drift);
    return fit;
}

Fit Fit::divided(std::size_t parts) const {
    Fit fit = *this;
    fit.pieces_ *= parts;
    fit.fit_knots();
    fit.fit_knots();
    fit.bend_into_order();
    return fit;
}

double Fit::knot_time(std::size_t knot) const {
    return duration_ * static_cast<double>(knot) / static_cast<double>(pieces_);
}

std::vector<std::vector<double>> Fit::leads() const {
    std::vector<std::vector<double>> leads;
    for (const TimeMap& map : maps_) {
        const TimeMap reading = map.inverse();
        std::vector<double>& lead = leads.emplace_back();
        for (std::size_t knot = 0; knot <= pieces_; ++knot) {
            const Time elapsed = rounded(knot_time(knot));
            lead.push_back(static_cast<double>(reading(start_ + elapsed) - reading(start_) - elapsed));
        }
    }
    return leads;
}

double Fit::worst_violation() const {
    double worst = 0;
    for (const Slack& slack : slacks_) {
        const Interval room = slack.room();
        worst = std::max({worst, room.low, -room.high});
    }
    return worst;
}

void Fit::measure() {
    if (pieces_ == 1) {
        Time end = -time_limit;
        start_ = time_limit;
        for (std::size_t clock = 0; clock < maps_.size(); ++clock) {
            start_ = std::min(start_, maps_[clock](network_->clocks[clock].first));
            end = std::max(end, maps_[clock](network_->clocks[clock].last));
        }
        duration_ = std::max(static_cast<double>(end - start_), 1024.0);
    }
    const auto project = [&](const std::vector<Pair>& pairs, ClockId from, ClockId to, double sign, auto& points) {
        points.resize(pairs.size());
        for (std::size_t i = 0; i < pairs.size(); ++i) {
            const Time sent = maps_[from](pairs[i].sent);
            points[i] = {static_cast<double>(sent - start_),
                         sign * static_cast<double>(maps_[to](pairs[i].received) - sent)};
        }
    };
    for (std::size_t l = 0; l < slacks_.size(); ++l) {
        const Link& link = network_->links[l];
        project(link.forward, link.edge.from, link.edge.to, 1, slacks_[l].ceiling);
        project(link.backward, link.edge.to, link.edge.from, -1, slacks_[l].floor);
    }
}

void Fit::take_off(const Errors& errors) {
    std::vector<TimeMap::Knot> knots(pieces_ + 1);
    for (std::size_t clock = 1; clock < maps_.size(); ++clock) {
        const TimeMap reading = maps_[clock].inverse();
        for (std::size_t k = 0; k <= pieces_; ++k) {
            const Time time = std::min(start_ + rounded(knot_time(k)), time_limit);
            knots[k] = {reading(time),
                        std::clamp(time - rounded(errors[clock][k] - errors[0][k]), -time_limit, time_limit)};
            if (k == 0) continue;
            // Pairs that contradict each other must not bring a clock to a halt.
            knots[k].to = std::max(knots[k].to, knots[k - 1].to + (knots[k].from - knots[k - 1].from) / 4);
        }
        maps_[clock] = TimeMap(knots);
    }
    measure();
}

void Fit::take_off_lines(std::span<const double> offsets, std::span<const double> drifts) {
    Errors errors;
    for (std::size_t clock = 0; clock < maps_.size(); ++clock) {
        const double offset = offsets.empty() ? 0 : offsets[clock];
        const double swing = drifts.empty() ? 0 : drifts[clock] * duration_ / 2;
        errors.push_back({offset - swing, offset + swing});
    }
    take_off(errors);
}

// The second round takes off what the first left by treating a pair's two readings as simultaneous.
void Fit::fit_lines(Measurement (*drift_of)(const Slack&, double current)) {
    std::vector<Measurement> measurements(slacks_.size());
    for (int round = 0; round < 2; ++round) {
        const auto lead = leads();
        for (std::size_t l = 0; l < slacks_.size(); ++l) {
            const auto [from, to] = network_->links[l].edge;
            measurements[l] = drift_of(slacks_[l], (lead[from][1] - lead[to][1]) / duration_);
        }
        take_off_lines({}, network_->graph.least_squares(measurements, resolution / duration_));
        for (std::size_t l = 0; l < slacks_.size(); ++l) measurements[l] = constant_offset(slacks_[l]);
        take_off_lines(solve_offsets(network_->graph, measurements), {});
    }
}

void Fit::fit_knots() {
    std::vector<std::vector<Measurement>> by_knot(pieces_ + 1);
    for (const Slack& slack : slacks_) {
        const std::vector<Measurement> offsets = local_offsets(slack, pieces_, knot_time(1));
        for (std::size_t knot = 0; knot <= pieces_; ++knot) by_knot[knot].push_back(offsets[knot]);
    }
    Errors errors(maps_.size());
    for (std::vector<Measurement>& offsets : by_knot) {
        const std::vector<double> solution = solve_offsets(network_->graph, offsets);
        for (std::size_t clock = 0; clock < maps_.size(); ++clock) errors[clock].push_back(solution[clock]);
    }
    take_off(errors);
}

// Least squares may leave a pair out of order. First see whether offsets alone can mend that.
void Fit::shift_into_order() {
    if (worst_violation() == 0) return;
    std::vector<Interval> rooms;
    for (const Slack& slack : slacks_) {
        const Interval room = slack.room();
        const double margin = room.length() >= 4 ? 2 : 0;  // for rounding
        rooms.push_back({room.low + margin, room.high - margin});
    }
    if (const auto offsets = network_->graph.satisfy(rooms)) take_off_lines(*offsets, {});
}

// Otherwise move the knots, as little as puts every pair in order.
void Fit::bend_into_order() {
    constexpr double margin = 4;  // half of it for rounding, half as the solver's tolerance
    if (worst_violation() == 0) return;
    for (const Slack& slack : slacks_) {
        if (slack.room().length() >= 0) continue;
        for (std::size_t piece = 0; piece < pieces_; ++piece) {
            if (slack.corridor({knot_time(piece), knot_time(piece + 1)}).width() < 0) return;
        }
    }

    const std::size_t knots = pieces_ + 1;
    std::vector<Inequality> inequalities;
    const auto require = [&](const std::vector<Point>& points, ClockId sender, ClockId receiver, double sign) {
        for (const Point& point : points) {
            const double place = point.time / knot_time(1);
            const auto piece = static_cast<std::size_t>(std::clamp(place, 0.0, static_cast<double>(pieces_ - 1)));
            inequalities.push_back({receiver * knots + piece, sender * knots + piece,
                                    place - static_cast<double>(piece), sign * point.value - margin});
        }
    };
    for (std::size_t l = 0; l < slacks_.size(); ++l) {
        const auto [from, to] = network_->links[l].edge;
        require(slacks_[l].ceiling, from, to, 1);
        require(slacks_[l].floor, to, from, -1);
    }
    const auto solution = solve(maps_.size() * knots, inequalities, margin / 2);
    if (!solution) return;
    Errors errors;
    for (std::size_t clock = 0; clock < maps_.size(); ++clock) {
        const auto own = std::span(*solution).subspan(clock * knots, knots);
        errors.emplace_back(own.begin(), own.end());
    }
    const double before = worst_violation();
    take_off(errors);
    // A large step moves the times of the pairs too, which the inequalities took as fixed.
    if (worst_violation() < before / 2) bend_into_order();
}

}  // namespace clocksync
