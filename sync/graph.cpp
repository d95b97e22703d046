#include "sync/graph.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

namespace clocksync {

Partition::Partition(std::size_t nodes) : parents_(nodes) {
    std::iota(parents_.begin(), parents_.end(), 0);
}

ClockId Partition::find(ClockId node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
}

bool Partition::join(ClockId one, ClockId other) {
    one = find(one);
    other = find(other);
    parents_[std::max(one, other)] = std::min(one, other);
    return one != other;
}

Graph::Graph(std::size_t nodes, std::vector<Edge> edges) : edges_(std::move(edges)), neighbours_(nodes) {
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        const auto [from, to] = edges_[e];
        neighbours_[from].push_back({to, from, e, true});
        neighbours_[to].push_back({from, to, e, false});
    }
}

std::vector<Graph::Step> Graph::best_tree(std::span<const Measurement> measurements) const {
    std::vector<std::pair<double, std::size_t>> order;
    order.reserve(edges_.size());
    for (std::size_t e = 0; e < edges_.size(); ++e) order.emplace_back(measurements[e].error, e);
    std::sort(order.begin(), order.end());
    Partition joined(nodes());
    std::vector<bool> pending(edges_.size());
    for (const auto& [error, e] : order) pending[e] = joined.join(edges_[e].from, edges_[e].to);

    std::vector<Step> tree;
    for (std::size_t done = 0; done <= tree.size(); ++done) {
        for (const Step& step : neighbours_[done == 0 ? 0 : tree[done - 1].node]) {
            if (pending[step.edge]) tree.push_back(step);
            pending[step.edge] = false;
        }
    }
    return tree;
}

// Conjugate gradients on the graph's Laplacian. They start from the best tree's solution and are preconditioned by
// that tree, which is exact for chains and indifferent to weights of very different sizes.
std::vector<double> Graph::least_squares(std::span<const Measurement> measurements, double tolerance) const {
    constexpr int max_iterations = 1000;
    const std::vector<Step> tree = best_tree(measurements);
    std::vector<double> weights;
    for (const Measurement& measurement : measurements) weights.push_back(1 / (measurement.error * measurement.error));

    std::vector<double> values(nodes());
    for (const Step& step : tree) {
        values[step.node] = values[step.parent] + (step.forward ? 1 : -1) * measurements[step.edge].value;
    }
    std::vector<double> misfits;
    misfits.reserve(edges_.size());
    for (std::size_t e = 0; e < edges_.size(); ++e) {
        misfits.push_back(measurements[e].value - (values[edges_[e].to] - values[edges_[e].from]));
    }

    std::vector<double> pull(nodes());
    std::vector<double> move(nodes());
    std::vector<double> direction(nodes());
    double previous_energy = 1;
    int calm_steps = 0;
    for (int iteration = 0; iteration < max_iterations; ++iteration) {
        std::fill(pull.begin(), pull.end(), 0);
        for (std::size_t e = 0; e < edges_.size(); ++e) {
            pull[edges_[e].to] += weights[e] * misfits[e];
            pull[edges_[e].from] -= weights[e] * misfits[e];
        }
        std::for_each(tree.rbegin(), tree.rend(), [&](const Step& step) { pull[step.parent] += pull[step.node]; });
        double energy = 0;
        double largest = 0;
        for (const Step& step : tree) {
            const double stretch = pull[step.node] / weights[step.edge];
            move[step.node] = move[step.parent] + stretch;
            energy += pull[step.node] * stretch;
            largest = std::max(largest, std::abs(move[step.node]));
        }
        if (largest <= tolerance) break;

        const double carried = energy / std::exchange(previous_energy, energy);
        for (std::size_t node = 0; node < nodes(); ++node) direction[node] = move[node] + carried * direction[node];
        double gain = 0;
        double curvature = 0;
        for (std::size_t e = 0; e < edges_.size(); ++e) {
            const double change = direction[edges_[e].to] - direction[edges_[e].from];
            gain += weights[e] * change * misfits[e];
            curvature += weights[e] * change * change;
        }
        if (curvature <= 0) break;
        const double length = gain / curvature;
        double moved = 0;
        for (std::size_t node = 0; node < nodes(); ++node) {
            values[node] += length * direction[node];
            moved = std::max(moved, std::abs(length * direction[node]));
        }
        // In a dense graph the tree overstates by far what is left to do.
        calm_steps = moved <= tolerance / 2 ? calm_steps + 1 : 0;
        if (calm_steps == 4) break;
        for (std::size_t e = 0; e < edges_.size(); ++e) {
            misfits[e] -= length * (direction[edges_[e].to] - direction[edges_[e].from]);
        }
    }
    return values;
}

double Graph::reach(const Step& step, std::span<const Interval> differences, double sign) {
    return step.forward == (sign > 0) ? differences[step.edge].high : -differences[step.edge].low;
}

// Bellman and Ford's method, from 0 at every node. A cycle that cannot be satisfied would lower values for ever.
std::optional<std::vector<double>> Graph::relax(std::span<const Interval> differences, double sign) const {
    std::vector<double> values(nodes());
    std::deque<ClockId> queue(nodes());
    std::iota(queue.begin(), queue.end(), 0);
    std::vector<bool> queued(nodes(), true);
    for (std::size_t budget = nodes() * std::min<std::size_t>(nodes() + 1, 256); !queue.empty(); --budget) {
        if (budget == 0) return std::nullopt;
        const ClockId node = queue.front();
        queue.pop_front();
        queued[node] = false;
        for (const Step& step : neighbours_[node]) {
            const double limit = values[node] + reach(step, differences, sign);
            if (limit >= values[step.node]) continue;
            values[step.node] = limit;
            if (!queued[step.node]) queue.push_back(step.node);
            queued[step.node] = true;
        }
    }
    return values;
}

std::optional<std::vector<double>> Graph::satisfy(std::span<const Interval> differences) const {
    auto values = relax(differences, 1);
    const auto mirrored = values ? relax(differences, -1) : std::nullopt;
    if (!mirrored) return std::nullopt;
    // One solution only lowers values and the other only raises them. Their mean is a solution too.
    for (std::size_t node = 0; node < nodes(); ++node) {
        (*values)[node] = std::floor(((*values)[node] - (*mirrored)[node]) / 2);
    }
    const double origin = values->front();
    for (double& value : *values) value -= origin;
    return values;
}

// Dijkstra's method. Taking a negative length as 0 can only widen the result.
std::vector<double> Graph::distances(std::span<const Interval> differences, double sign) const {
    using Candidate = std::pair<double, ClockId>;
    std::vector<double> distances(nodes(), unbounded);
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    candidates.emplace(distances[0] = 0, 0);
    while (!candidates.empty()) {
        const auto [distance, node] = candidates.top();
        candidates.pop();
        if (distance > distances[node]) continue;
        for (const Step& step : neighbours_[node]) {
            const double onward = distance + std::max(0.0, reach(step, differences, sign));
            if (onward < distances[step.node]) candidates.emplace(distances[step.node] = onward, step.node);
        }
    }
    return distances;
}

std::vector<Interval> Graph::ranges(std::span<const Interval> differences) const {
    const std::vector<double> up = distances(differences, 1);
    const std::vector<double> down = distances(differences, -1);
    std::vector<Interval> ranges;
    ranges.reserve(nodes());
    for (std::size_t node = 0; node < nodes(); ++node) ranges.push_back({-down[node], up[node]});
    return ranges;
}

}  // namespace clocksync
