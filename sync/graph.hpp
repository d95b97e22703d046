// From what is known of differences between neighbours to a value for each node. Node 0 has the value 0.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "sync/corridor.hpp"
#include "sync/time_map.hpp"

namespace clocksync {

/// An edge's difference is the value at `to` less the value at `from`.
struct Edge {
    ClockId from = 0;
    ClockId to = 0;
};

/// A difference with its standard error, which is positive.
struct Measurement {
    double value = 0;
    double error = 1;
};

/// Sets of nodes that are joined step by step. A set is named by its lowest node.
class Partition {
public:
    explicit Partition(std::size_t nodes);
    ClockId find(ClockId node);
    /// False if they were in one set already.
    bool join(ClockId one, ClockId other);

private:
    std::vector<ClockId> parents_;
};

/// A connected graph. Its methods take one item for each edge.
class Graph {
public:
    /// A node and the edge that it is reached by.
    struct Step {
        ClockId node;
        ClockId parent;
        std::size_t edge;
        bool forward;  // whether the edge runs from the parent
    };

    Graph(std::size_t nodes, std::vector<Edge> edges);

    std::size_t nodes() const { return neighbours_.size(); }

    /// The spanning tree of the smallest errors, from node 0 outwards.
    std::vector<Step> best_tree(std::span<const Measurement> measurements) const;

    /// Weighted least squares, to within `tolerance`. Every cycle averages out some of the error along it.
    std::vector<double> least_squares(std::span<const Measurement> measurements, double tolerance) const;

    /// Values near 0 whose differences lie in the intervals, unless none are found. Whole limits give whole values.
    std::optional<std::vector<double>> satisfy(std::span<const Interval> differences) const;

    /// For each node, an interval that holds its value whenever the differences lie in theirs.
    std::vector<Interval> ranges(std::span<const Interval> differences) const;

private:
    /// How far the step may go up (`sign` 1) or down (-1).
    static double reach(const Step& step, std::span<const Interval> differences, double sign);
    std::optional<std::vector<double>> relax(std::span<const Interval> differences, double sign) const;
    std::vector<double> distances(std::span<const Interval> differences, double sign) const;

    std::vector<Edge> edges_;
    std::vector<std::vector<Step>> neighbours_;
};

}  // namespace clocksync
