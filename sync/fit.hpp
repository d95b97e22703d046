// Fitting the clocks of one connected network to its clock 0. `estimate.hpp` is the way in.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "sync/corridor.hpp"
#include "sync/estimate.hpp"
#include "sync/graph.hpp"
#include "sync/pairs.hpp"

namespace clocksync {

/// What a link's pairs say about the error of the map of `to` less that of `from`. A forward pair's apparent
/// latency is the most that this can be when it is sent, and a backward pair's, negated, the least.
struct Slack {
    std::vector<Point> ceiling;
    std::vector<Point> floor;

    bool two_way() const { return !ceiling.empty() && !floor.empty(); }
    /// The constant errors that the points of that period allow.
    Interval room(Interval period = {}) const;
    Corridor corridor(Interval period = {}, double allowance = 0) const;
};

/// The slope of the error. `current` is what it would be if the two clocks ran at the same rate.
Measurement hull_drift(const Slack& slack, double current);
/// The same from two points of each direction's regression line.
Measurement regression_drift(const Slack& slack, double current);

// In these two, a standard error of 0 marks traffic in one direction only, which cannot tell latency from offset.

/// The error, if it has no slope.
Measurement constant_offset(const Slack& slack);
/// The error at the ends of pieces of length `step`, from the pairs within that length around each.
std::vector<Measurement> local_offsets(const Slack& slack, std::size_t pieces, double step);

/// Says that a mix of two neighbouring unknowns, less the same mix of two others, is at most `limit`.
struct Inequality {
    std::size_t plus = 0;  // the first of each two
    std::size_t minus = 0;
    double share = 0;  // of the second
    double limit = 0;
};

/// Values for the unknowns that exceed no limit by more than `tolerance`, unless a limited effort finds none.
std::optional<std::vector<double>> solve(std::size_t unknowns, std::span<const Inequality> inequalities,
                                         double tolerance);

/// The pairs along an edge and against it, in order of sending. One side may be empty.
struct Link {
    Edge edge;
    std::vector<Pair> forward;
    std::vector<Pair> backward;
};

struct Network {
    Network(std::vector<Clock> all_clocks, std::vector<Link> all_links);

    std::vector<Clock> clocks;
    std::vector<Link> links;
    Graph graph;
};

/// A map for each clock, straight on each of some equal pieces of the run, and the slack that they leave.
///
/// Each step of fitting measures the errors that remain along each link, finds the errors of the clocks that
/// explain them best, and takes those off. Times that are `double` count from the start of the run.
class Fit {
public:
    /// Straight lines through the middle of each link's corridor.
    static Fit hull(const Network& network);
    /// Straight lines, for a network whose links hold the two points of `Traffic::regression`.
    static Fit regression(const Network& network);
    /// Straight lines that were found otherwise.
    static Fit given(const Network& network, std::vector<TimeMap> lines);
    /// The same with each piece cut in `parts`, fitted anew.
    Fit divided(std::size_t parts) const;

    const Network& network() const { return *network_; }
    const std::vector<TimeMap>& maps() const { return maps_; }
    const std::vector<Slack>& slacks() const { return slacks_; }
    std::size_t pieces() const { return pieces_; }
    double duration() const { return duration_; }
    double knot_time(std::size_t knot) const;
    /// How far each clock is ahead at each knot, beyond its lead at the first.
    std::vector<std::vector<double>> leads() const;
    /// The most by which a pair arrives before it is sent; 0 if none does.
    double worst_violation() const;

private:
    /// For each clock, the error of its map at each knot.
    using Errors = std::vector<std::vector<double>>;

    Fit(const Network& network, std::vector<TimeMap> maps);
    void measure();
    void take_off(const Errors& errors);
    void take_off_lines(std::span<const double> offsets, std::span<const double> drifts);
    void fit_lines(Measurement (*drift_of)(const Slack&, double current));
    void fit_knots();
    void shift_into_order();
    void bend_into_order();

    const Network* network_;
    std::vector<TimeMap> maps_;
    std::vector<Slack> slacks_;
    std::size_t pieces_ = 1;
    Time start_ = 0;
    double duration_ = 1;
};

/// For each clock, the largest error of its map at any time of the run, if the pairs limit it.
std::vector<std::optional<Time>> error_bounds(const Fit& fit);

}  // namespace clocksync
