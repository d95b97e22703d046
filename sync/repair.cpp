#include "sync/repair.hpp"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

namespace clocksync {
namespace {

/// A shift changes by one nanosecond in this many.
constexpr Time fade = 100;

/// The distinct stamps in order of clock and time, and the groups that each belongs to.
class Timelines {
public:
    struct Node {
        Stamp stamp;
        Time shift = 0;
        std::size_t first_role = 0;
    };
    /// Says that a node is before or after a group.
    struct Role {
        Stamp stamp;
        bool after;
        std::size_t group;
    };

    Timelines(std::size_t clocks, const Orderings& orderings) : starts(clocks + 1) {
        for (std::size_t group = 0; group < orderings.size(); ++group) {
            for (const Stamp& stamp : orderings.before(group)) roles_.push_back({stamp, false, group});
            for (const Stamp& stamp : orderings.after(group)) roles_.push_back({stamp, true, group});
        }
        std::sort(roles_.begin(), roles_.end(), [](const Role& a, const Role& b) { return a.stamp < b.stamp; });
        for (std::size_t role = 0; role < roles_.size(); ++role) {
            if (!nodes.empty() && nodes.back().stamp == roles_[role].stamp) continue;
            nodes.push_back({roles_[role].stamp, 0, role});
            ++starts[roles_[role].stamp.clock + 1];
        }
        for (std::size_t clock = 0; clock < clocks; ++clock) starts[clock + 1] += starts[clock];
    }

    std::span<const Role> roles(std::size_t node) const {
        const std::size_t end = node + 1 < nodes.size() ? nodes[node + 1].first_role : roles_.size();
        return std::span(roles_).subspan(nodes[node].first_role, end - nodes[node].first_role);
    }
    bool is_first(std::size_t node) const { return node == starts[nodes[node].stamp.clock]; }
    bool is_last(std::size_t node) const { return node + 1 == starts[nodes[node].stamp.clock + 1]; }
    Time moved(std::size_t node) const { return nodes[node].stamp.time + nodes[node].shift; }
    /// What is left of one node's shift at a neighbour.
    Time faded(std::size_t source, std::size_t node) const {
        return nodes[source].shift - std::abs(nodes[source].stamp.time - nodes[node].stamp.time) / fade;
    }

    std::vector<Node> nodes;
    std::vector<std::size_t> starts;  // each clock's first node

private:
    std::vector<Role> roles_;
};

/// Moves each node just far enough, in an order in which all that precedes it has been moved already.
class ForwardPass {
public:
    ForwardPass(Timelines& lines, const Orderings& orderings)
        : lines_(lines),
          groups_(orderings.size()),
          heads_(lines.starts.begin(), lines.starts.end() - 1),
          blockers_(lines.nodes.size()) {
        for (std::size_t node = 0; node < lines.nodes.size(); ++node) {
            for (const Timelines::Role& role : lines.roles(node)) {
                if (role.after) {
                    ++blockers_[node];
                } else {
                    ++groups_[role.group].pending;
                    groups_[role.group].latest = std::max(groups_[role.group].latest, role.stamp.time);
                }
            }
        }
        for (ClockId clock = 0; clock < heads_.size(); ++clock) offer(clock);
        order_.reserve(lines.nodes.size());
        while (order_.size() < lines.nodes.size()) settle(next(), orderings);
    }

    const std::vector<std::size_t>& order() const { return order_; }

private:
    struct Group {
        Time latest = -time_limit;
        std::size_t pending = 0;
    };
    using Candidate = std::pair<Time, std::size_t>;
    using Queue = std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>>;

    bool is_head(std::size_t node) const { return heads_[lines_.nodes[node].stamp.clock] == node; }

    void offer(ClockId clock) {
        const std::size_t node = heads_[clock];
        if (node == lines_.starts[clock + 1]) return;
        (blockers_[node] == 0 ? ready_ : blocked_).emplace(lines_.nodes[node].stamp.time, node);
    }

    /// If every clock is blocked there is a cycle, and the earliest node goes ahead without waiting.
    std::size_t next() {
        while (!blocked_.empty() && !is_head(blocked_.top().second)) blocked_.pop();
        Queue& queue = ready_.empty() ? blocked_ : ready_;
        const std::size_t node = queue.top().second;
        queue.pop();
        return node;
    }

    void settle(std::size_t node, const Orderings& orderings) {
        const Stamp stamp = lines_.nodes[node].stamp;
        Time shift = lines_.is_first(node) ? 0 : std::max<Time>(0, lines_.faded(node - 1, node));
        for (const Timelines::Role& role : lines_.roles(node)) {
            if (role.after && (groups_[role.group].pending == 0 || is_before(node))) {
                shift = std::max(shift, groups_[role.group].latest - stamp.time);
            }
        }
        lines_.nodes[node].shift = std::min(shift, time_limit - stamp.time);
        order_.push_back(node);
        for (const Timelines::Role& role : lines_.roles(node)) {
            if (role.after) continue;
            Group& group = groups_[role.group];
            group.latest = std::max(group.latest, lines_.moved(node));
            if (--group.pending == 0) release(orderings.after(role.group), node);
        }
        ++heads_[stamp.clock];
        offer(stamp.clock);
    }

    /// A coarse timer gives a send and a receive the same time. Such a node waits for itself, and yet can be moved.
    bool is_before(std::size_t node) const {
        const auto roles = lines_.roles(node);
        return std::any_of(roles.begin(), roles.end(), [](const Timelines::Role& role) { return !role.after; });
    }

    void release(std::span<const Stamp> stamps, std::size_t current) {
        for (const Stamp& stamp : stamps) {
            const auto found =
                std::partition_point(lines_.nodes.begin() + static_cast<std::ptrdiff_t>(lines_.starts[stamp.clock]),
                                     lines_.nodes.end(), [&](auto& node) { return node.stamp < stamp; });
            const auto node = static_cast<std::size_t>(found - lines_.nodes.begin());
            if (--blockers_[node] == 0 && node != current && is_head(node)) offer(stamp.clock);
        }
    }

    Timelines& lines_;
    std::vector<Group> groups_;
    std::vector<std::size_t> heads_;  // each clock's first node that has not been moved
    std::vector<std::uint32_t> blockers_;
    Queue ready_;
    Queue blocked_;
    std::vector<std::size_t> order_;
};

/// Lets each shift build up before its node, without moving a send past its receive.
void spread_backwards(Timelines& lines, const std::vector<std::size_t>& order, std::size_t groups) {
    std::vector<Time> earliest(groups, time_limit);
    const auto note_receives = [&](std::size_t node) {
        for (const Timelines::Role& role : lines.roles(node)) {
            if (role.after) earliest[role.group] = std::min(earliest[role.group], lines.moved(node));
        }
    };
    // Nodes that went ahead of a cycle come before their sends in the order.
    std::vector<std::size_t> last_send(groups);
    for (std::size_t i = 0; i < order.size(); ++i) {
        for (const Timelines::Role& role : lines.roles(order[i])) {
            if (!role.after) last_send[role.group] = i;
        }
    }
    for (std::size_t i = 0; i < order.size(); ++i) {
        const auto roles = lines.roles(order[i]);
        const auto ahead = [&](const Timelines::Role& role) { return role.after && i <= last_send[role.group]; };
        if (std::any_of(roles.begin(), roles.end(), ahead)) note_receives(order[i]);
    }
    std::for_each(order.rbegin(), order.rend(), [&](std::size_t node) {
        Time shift = lines.is_last(node) ? 0 : lines.faded(node + 1, node);
        for (const Timelines::Role& role : lines.roles(node)) {
            if (!role.after) shift = std::min(shift, earliest[role.group] - role.stamp.time);
        }
        lines.nodes[node].shift = std::max(lines.nodes[node].shift, shift);
        note_receives(node);
    });
}

TimeMap map_through(std::span<const Timelines::Node> nodes) {
    std::vector<TimeMap::Knot> knots;
    // Where a shift has faded away; two such knots in a row make the map level beyond them.
    const auto level = [&](Time time) { knots.push_back({time, time}); };
    const auto ramp = [](const Timelines::Node& node) { return std::min(node.shift, time_limit / (2 * fade)) * fade; };
    for (std::size_t i = 0; i < nodes.size(); ++i) {
        const Time time = nodes[i].stamp.time;
        const bool first = i == 0;
        const bool last = i + 1 == nodes.size();
        if (nodes[i].shift == 0 && (first || nodes[i - 1].shift == 0) && (last || nodes[i + 1].shift == 0)) {
            if (first) level(time - 1);
            if (first || last) level(time);
            if (last) level(time + 1);
            continue;
        }
        const Time rise = time - ramp(nodes[i]);
        const Time fall = time + ramp(nodes[i]);
        if (first) level(rise - 1);
        if (first || rise > nodes[i - 1].stamp.time + ramp(nodes[i - 1])) level(rise);
        knots.push_back({time, time + nodes[i].shift});
        if (last || fall < nodes[i + 1].stamp.time - ramp(nodes[i + 1])) level(fall);
        if (last) level(fall + 1);
    }
    return TimeMap(knots);
}

}  // namespace

void Orderings::add(std::span<const Stamp> before, std::span<const Stamp> after) {
    if (before.empty() || after.empty()) return;
    const std::size_t start = stamps_.size();
    for (const auto& side : {before, after}) {
        for (const Stamp& stamp : side)
            stamps_.push_back({stamp.clock, std::clamp(stamp.time, -time_limit, time_limit)});
    }
    groups_.push_back({start, start + before.size(), stamps_.size()});
}

std::span<const Stamp> Orderings::before(std::size_t group) const {
    return std::span(stamps_).subspan(groups_[group].before, groups_[group].after - groups_[group].before);
}

std::span<const Stamp> Orderings::after(std::size_t group) const {
    return std::span(stamps_).subspan(groups_[group].after, groups_[group].end - groups_[group].after);
}

Repair repair(std::size_t clocks, const Orderings& orderings) {
    Timelines lines(clocks, orderings);
    const ForwardPass forward(lines, orderings);
    spread_backwards(lines, forward.order(), orderings.size());

    Repair result;
    for (std::size_t clock = 0; clock < clocks; ++clock) {
        const std::size_t start = lines.starts[clock];
        result.maps.push_back(map_through(std::span(lines.nodes).subspan(start, lines.starts[clock + 1] - start)));
    }
    for (const Timelines::Node& node : lines.nodes) result.largest_shift = std::max(result.largest_shift, node.shift);
    return result;
}

}  // namespace clocksync
