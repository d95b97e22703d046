#include "sync/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sync/fit.hpp"

namespace clocksync {
namespace {

/// Clocks that pairs join, and their links, each once.
struct Component {
    std::vector<ClockId> members;
    std::vector<Edge> edges;
};

std::vector<Component> components_of(std::size_t clocks, const PairSet& pairs) {
    Partition partition(clocks);
    std::vector<Edge> edges;
    for (const auto& [from, to, traffic] : pairs.entries()) {
        if (from == to || std::max(from, to) >= clocks || (from > to && pairs.find(to, from) != nullptr)) continue;
        partition.join(from, to);
        edges.push_back({from, to});
    }
    std::vector<Component> components(clocks);
    for (ClockId clock = 0; clock < clocks; ++clock) components[partition.find(clock)].members.push_back(clock);
    for (const Edge& edge : edges) components[partition.find(edge.from)].edges.push_back(edge);
    std::erase_if(components, [](const Component& component) { return component.members.empty(); });
    return components;
}

std::vector<Pair> corners_of(const Traffic& traffic) {
    return traffic.corners();
}

std::vector<Pair> line_of(const Traffic& traffic) {
    std::vector<Pair> line;
    for (const Pair& point : traffic.regression()) {
        line.push_back(
            {std::clamp(point.sent, -time_limit, time_limit), std::clamp(point.received, -time_limit, time_limit)});
    }
    return line;
}

Network network_of(const Component& component, std::span<const Clock> all_clocks, const PairSet& pairs,
                   std::vector<Pair> (*points_of)(const Traffic&)) {
    const std::vector<ClockId>& members = component.members;
    std::vector<Clock> clocks;
    clocks.reserve(members.size());
    for (const ClockId member : members) clocks.push_back(all_clocks[member]);
    const auto place = [&](ClockId clock) {
        return static_cast<ClockId>(std::lower_bound(members.begin(), members.end(), clock) - members.begin());
    };
    const auto cover = [](Clock& clock, Time time) {
        clock.first = std::clamp(clock.first, -time_limit, time);
        clock.last = std::clamp(clock.last, time, time_limit);
    };
    const auto points = [&](ClockId from, ClockId to) {
        const Traffic* traffic = pairs.find(from, to);
        std::vector<Pair> result = traffic != nullptr ? points_of(*traffic) : std::vector<Pair>();
        Clock& sender = clocks[place(from)];
        Clock& receiver = clocks[place(to)];
        for (const Pair& pair : result) {
            cover(sender, pair.sent);
            cover(receiver, pair.received);
        }
        return result;
    };
    std::vector<Link> links;
    links.reserve(component.edges.size());
    for (const auto& [from, to] : component.edges) {
        links.push_back({{place(from), place(to)}, points(from, to), points(to, from)});
    }
    return {std::move(clocks), std::move(links)};
}

/// Whether a link's round trip is steady from one part of the run to the next, and yet the fit leaves room for less
/// of it, by more than `share`. Then the clocks wander within the latency, where no pair gets out of order.
bool pinched(const Fit& fit, double share) {
    constexpr int parts = 32;
    return std::ranges::any_of(fit.slacks(), [&](const Slack& slack) {
        if (std::min(slack.ceiling.size(), slack.floor.size()) < parts) return false;
        std::vector<double> trips;
        for (int part = 0; part < parts; ++part) {
            const double trip =
                slack.corridor({fit.duration() * part / parts, fit.duration() * (part + 1) / parts}).width();
            if (std::isfinite(trip)) trips.push_back(trip);
        }
        if (trips.size() < parts / 2) return false;
        std::sort(trips.begin(), trips.end());
        const double usual = trips[trips.size() / 2];
        const double spread = trips[trips.size() * 3 / 4] - trips[trips.size() / 4];
        return trips.front() - slack.room().length() > share * usual + 2 * spread + 10;
    });
}

/// Divides the pieces until they follow the clocks. If they never do, the fit that comes clearly closest.
Fit piecewise(const Fit& straight, std::size_t max_pieces) {
    Fit fit = straight.divided(4);
    Fit best = fit;
    while (fit.pieces() < max_pieces && (fit.worst_violation() > 0 || pinched(fit, 0.02))) {
        fit = fit.divided(fit.pieces() * 4 <= max_pieces ? 4 : 2);
        if (fit.worst_violation() <= best.worst_violation() / 2) best = fit;
    }
    return best;
}

/// The simplest fit that the pairs do not refute, if `straight` is not that.
std::optional<Fit> better_than(const Fit& straight, Method method, std::size_t max_pieces) {
    const bool forced = method == Method::piecewise;
    if (!forced && straight.worst_violation() == 0 && !pinched(straight, 0.25)) return std::nullopt;
    Fit fit = piecewise(straight, max_pieces);
    if (!forced && fit.worst_violation() > straight.worst_violation() / 2) return std::nullopt;
    return fit;
}

Time largest_bound(const Fit& fit) {
    Time largest = 0;
    for (const std::optional<Time>& bound : error_bounds(fit)) largest = std::max(largest, bound.value_or(time_limit));
    return largest;
}

/// The lines of the balanced pairs, with the slack of all.
std::optional<Fit> balanced_fit(const Fit& straight, const Component& component, std::span<const Clock> clocks,
                                const PairSet& balanced) {
    const Component joined = components_of(clocks.size(), balanced).front();
    if (joined.members != component.members) return std::nullopt;
    const Network network = network_of(joined, clocks, balanced, corners_of);
    const Fit alone = Fit::hull(network);
    Fit fit = Fit::given(straight.network(), alone.maps());
    if (fit.worst_violation() > 0 || largest_bound(alone) / 4 > largest_bound(straight)) return std::nullopt;
    return fit;
}

TimeMap shifted(const TimeMap& map, Time shift) {
    if (map.is_identity()) return TimeMap::shift(shift);
    std::vector<TimeMap::Knot> knots(map.knots().begin(), map.knots().end());
    for (TimeMap::Knot& knot : knots) knot.to += std::clamp(shift, -time_limit, time_limit);
    return TimeMap(knots);
}

void estimate_component(const Component& component, std::span<const Clock> clocks, const PairSet& pairs, Method method,
                        const PairSet* balanced, Estimate& result) {
    const Network network = network_of(component, clocks, pairs, corners_of);
    Fit straight = Fit::hull(network);
    // Each piece has to span two or more of the windows that the pairs were kept in.
    const std::optional<Fit> curved = better_than(straight, method, pairs.windows() / 4);
    if (!curved && balanced != nullptr) {
        if (auto fit = balanced_fit(straight, component, clocks, *balanced)) straight = std::move(*fit);
    }
    const Fit& best = curved ? *curved : straight;
    const bool consistent = best.worst_violation() == 0;
    result.consistent = result.consistent && consistent;

    std::vector<TimeMap> maps = method == Method::hull ? straight.maps() : best.maps();
    if (method == Method::regression) {
        const Network lines = network_of(component, clocks, pairs, line_of);
        maps = Fit::regression(lines).maps();
    } else if (curved && method != Method::hull) {
        result.method = Method::piecewise;
        result.pieces = std::max(result.pieces, best.pieces());
    }

    const ClockId root = component.members.front();
    const auto bounds = root == 0 && consistent ? error_bounds(best) : std::vector<std::optional<Time>>(maps.size());
    for (std::size_t i = 0; i < maps.size(); ++i) {
        result.models[component.members[i]] = {shifted(maps[i], root == 0 ? 0 : clocks[root].fallback_shift),
                                               bound_of(maps[i], {best.maps()[i], bounds[i]}, network.clocks[i]),
                                               root == 0};
    }
}

}  // namespace

Estimate estimate(std::span<const Clock> clocks, const PairSet& pairs, Method method, const PairSet* balanced) {
    Estimate result;
    if (clocks.empty()) return result;
    result.method = method == Method::regression ? Method::regression : Method::hull;
    for (const Clock& clock : clocks)
        result.models.push_back({TimeMap::shift(clock.fallback_shift), std::nullopt, false});
    for (const Component& component : components_of(clocks.size(), pairs)) {
        if (!component.edges.empty()) estimate_component(component, clocks, pairs, method, balanced, result);
    }
    result.models.front() = {TimeMap(), 0, true};
    return result;
}

std::optional<Time> bound_of(const TimeMap& map, const Model& model, const Clock& clock) {
    if (!model.bound || map == model.map) return model.bound;
    const Time apart = distance(map, model.map, clock.first, std::max(clock.first, clock.last));
    return std::min(*model.bound + apart + 1, time_limit);
}

}  // namespace clocksync
