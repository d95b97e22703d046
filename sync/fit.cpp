#include "sync/fit.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sync/inequalities.hpp"

namespace clocksync {
namespace {

/// The usual difference between the rates of two quartz clocks. It decides where the pairs do not.
constexpr double typical_drift = 100e-6;
/// Traffic in one direction cannot tell latency from offset, so it counts only where nothing else does.
constexpr double one_way_penalty = 1000;
/// Nanoseconds to which least squares are solved.
constexpr double tolerance = 2;

std::vector<Edge> edges_of(const std::vector<Link>& links) {
    std::vector<Edge> edges;
    edges.reserve(links.size());
    for (const Link& link : links) edges.push_back(link.edge);
    return edges;
}

std::span<const Point> during(const std::vector<Point>& points, Interval period) {
    const auto first = std::partition_point(points.begin(), points.end(), [&](auto& p) { return p.time < period.low; });
    return {first, std::partition_point(first, points.end(), [&](auto& p) { return p.time <= period.high; })};
}

/// Draws a measured change of drift towards the one that leaves no drift, the more the less certain it is.
Measurement with_prior(Measurement change, double current) {
    const double trust = 1 / (1 + std::pow(change.error / typical_drift, 2));
    const double error = std::isinf(change.error) ? typical_drift : change.error * std::sqrt(trust);
    return {trust * change.value + (1 - trust) * current, std::max(error, 1e-13)};
}

/// The middle of the slopes whose band is nearly the widest. The very widest may lie anywhere on a plateau.
double central_slope(const Corridor& corridor) {
    const double width = corridor.width();
    return corridor.slopes(width - 0.02 * std::abs(width) - 1).value_or(Interval{0, 0}).middle();
}

/// The least latency is taken to be constant, so the hull's edge across the middle of the traffic gives the drift.
/// How well that holds shows in how closely each quarter of the traffic comes to that edge.
Measurement one_way_drift(const Slack& slack, const Corridor& corridor) {
    const bool forward = slack.ceiling.size() > slack.floor.size();
    const std::vector<Point>& points = forward ? slack.ceiling : slack.floor;
    const Interval period{points.front().time, points.back().time};
    if (points.size() < 8 || period.length() <= 0) return {0, unbounded};
    const double slope = forward ? corridor.ceiling_slope(period.middle()) : corridor.floor_slope(period.middle());
    if (std::abs(slope) > max_drift) return {0, unbounded};

    const auto edge = [&](const Corridor& part) {
        return forward ? part.band(slope, 0).high : -part.band(slope, 0).low;
    };
    double gap = 1;
    for (int quarter = 0; quarter < 4; ++quarter) {
        const double start = period.low + quarter * period.length() / 4;
        gap = std::max(gap, edge(slack.corridor({start, start + period.length() / 4})) - edge(corridor));
    }
    // Lateness that grows steadily looks just like drift, so this never outweighs traffic in both directions.
    return {slope, std::max(4 * gap / period.length(), typical_drift / 100)};
}

Measurement hull_drift(const Slack& slack, double current) {
    const Corridor corridor = slack.corridor();
    const double width = corridor.width();
    if (std::isinf(width)) {
        Measurement drift = with_prior(one_way_drift(slack, corridor), current);
        const Interval possible = corridor.slopes(0).value_or(Interval{});
        drift.value = std::clamp(drift.value, possible.low, possible.high);
        return drift;
    }
    const double slope = central_slope(corridor);
    const Interval likely = corridor.slopes(width - std::abs(width) / 2 - 1).value_or(Interval{slope, slope});
    Measurement drift = with_prior({slope, likely.length() / 4}, current);
    drift.value = std::clamp(drift.value, likely.low, likely.high);
    return drift;
}

/// The mean of both directions' slopes, weighted as in a regression with a common slope.
Measurement regression_drift(const Slack& slack, double current) {
    double moment = 0;
    double spread = 0;
    for (const std::vector<Point>* line : {&slack.ceiling, &slack.floor}) {
        if (line->empty()) continue;
        const double length = line->back().time - line->front().time;
        moment += length * (line->back().value - line->front().value);
        spread += length * length;
    }
    if (spread == 0) return {current, typical_drift};
    const double latency = slack.two_way() ? std::abs(slack.room().length()) + 1 : 1e6;
    return {moment / spread, latency / std::sqrt(spread)};
}

/// The middle of the room, or its only end. An error of 0 stands for the latter.
Measurement centre(Interval room) {
    if (std::isinf(room.length())) return {std::isinf(room.low) ? room.high : room.low, 0};
    return {room.middle(), std::abs(room.length()) + 10};
}

std::vector<double> solve_offsets(const Graph& graph, std::vector<Measurement>& offsets) {
    double loosest = 1;
    for (const Measurement& offset : offsets) loosest = std::max(loosest, offset.error);
    for (Measurement& offset : offsets) {
        if (offset.error == 0) offset.error = loosest * one_way_penalty;
    }
    return graph.least_squares(offsets, tolerance);
}

/// The error along a link at each knot, from the pairs within a piece's length around it.
std::vector<Measurement> local_offsets(const Slack& slack, std::size_t pieces, double step) {
    std::vector<Interval> rooms;
    std::vector<double> widths;
    for (std::size_t knot = 0; knot <= pieces; ++knot) {
        const double time = static_cast<double>(knot) * step;
        const double reach = knot == 0 || knot == pieces ? step : step / 2;
        const Corridor corridor = slack.corridor({time - reach, time + reach});
        const bool sloped = std::isfinite(corridor.width());
        const double slope = sloped ? std::clamp(central_slope(corridor), -max_drift, max_drift) : 0;
        rooms.push_back(corridor.band(slope, time));
        if (std::isfinite(rooms.back().length())) widths.push_back(std::abs(rooms.back().length()));
    }
    std::sort(widths.begin(), widths.end());
    const double tight = widths.empty() ? 0 : 2 * widths[widths.size() / 4] + 10;

    // Where the pairs are loose or missing, the middle says little: go straight between the tight knots.
    std::vector<Measurement> offsets(rooms.size());
    std::vector<std::size_t> anchors;
    for (std::size_t knot = 0; knot <= pieces; ++knot) {
        const Interval room = rooms[knot];
        const bool anchored =
            widths.empty() ? std::isfinite(room.low) || std::isfinite(room.high) : room.length() <= tight;
        if (!anchored) continue;
        offsets[knot] = centre(room);
        anchors.push_back(knot);
    }
    for (std::size_t knot = 0; knot <= pieces && !anchors.empty(); ++knot) {
        const auto next = std::lower_bound(anchors.begin(), anchors.end(), knot);
        if (next != anchors.end() && *next == knot) continue;
        const std::size_t left = next == anchors.begin() ? *next : *(next - 1);
        const std::size_t right = next == anchors.end() ? left : *next;
        const double share = left == right ? 0 : static_cast<double>(knot - left) / static_cast<double>(right - left);
        const double value = std::lerp(offsets[left].value, offsets[right].value, share);
        offsets[knot] = {std::clamp(value, rooms[knot].low, rooms[knot].high), 4 * tight};
    }
    return offsets;
}

}  // namespace

Network::Network(std::vector<Clock> all_clocks, std::vector<Link> all_links)
    : clocks(std::move(all_clocks)), links(std::move(all_links)), graph(clocks.size(), edges_of(links)) {}

Interval Slack::room(Interval period) const {
    Interval room;
    for (const Point& point : during(ceiling, period)) room.high = std::min(room.high, point.value);
    for (const Point& point : during(floor, period)) room.low = std::max(room.low, point.value);
    return room;
}

Corridor Slack::corridor(Interval period, double allowance) const {
    return {during(ceiling, period), during(floor, period), allowance};
}

// Starts from whole offsets along a tree, since clocks may be further apart than a double can say exactly.
Fit::Fit(const Network& network) : network_(&network), slacks_(network.links.size()) {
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
    for (const Time shift : shifts) maps_.push_back(TimeMap::shift(shift));
    measure();
}

Fit Fit::hull(const Network& network) {
    Fit fit(network);
    fit.fit_lines(hull_drift);
    fit.shift_into_order();
    fit.bend_into_order();
    return fit;
}

Fit Fit::regression(const Network& network) {
    Fit fit(network);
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
        take_off_lines({}, network_->graph.least_squares(measurements, tolerance / duration_));
        for (std::size_t l = 0; l < slacks_.size(); ++l) measurements[l] = centre(slacks_[l].room());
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
