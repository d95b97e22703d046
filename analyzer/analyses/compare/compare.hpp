// What differs between two runs and why, and what runs of several sizes say about a larger one.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analyzer/analyses/compare/run_summary.hpp"

namespace analyzer {

/// In seconds.
struct Difference {
    std::string name;
    double before = 0;
    double after = 0;

    double change() const { return after - before; }
};

/// The largest change first, up or down.
using Differences = std::vector<Difference>;

/// A run's time is its critical path, since what MPI_Init takes varies widely and is not the program's doing.
struct Comparison {
    RunSummary before;
    RunSummary after;
    double percent = 0;  // by which the new run is longer; infinite if only the old one is empty

    Differences regions{};   // on the critical path, so they add up to the change
    Differences contexts{};  // that do not overlap, with their callees; empty unless both runs have stacks
    Differences functions{};
    Differences kernel{};  // empty unless both runs recorded the kernel
    Differences waits{};
    std::vector<SettingChange> settings{};  // of the MPI library
    std::string reason{};                   // a sentence on the largest cause; empty if the runs hardly differ
};

Comparison compare(RunSummary before, RunSummary after);

/// Seconds, with a range of two standard deviations to either side.
struct Estimate {
    double time = 0;
    double low = 0;
    double high = 0;
};

struct RegionForecast {
    std::string name;
    std::string law;
    double at_largest;  // measured, in the runs with the most ranks
    Estimate estimate;
};

/// Each region's time on the critical path gets a law of its own. Those times add up to the run's, and waiting is not
/// among them: it shows as the time of the work that causes it.
struct Forecast {
    std::size_t ranks = 0;
    std::vector<RunSummary> runs;  // by their number of ranks
    std::size_t sizes = 0;         // how many different numbers there are
    Estimate total;
    std::vector<RegionForecast> regions;  // the largest at `ranks` first
};

/// There must be a run.
Forecast forecast(std::vector<RunSummary> runs, std::size_t ranks);

struct Observation {
    double ranks;
    double time;
    double noise;  // the standard deviation to expect at least; above 0
};

struct Extrapolation {
    std::string law;  // such as "0.02 + 1.6/p"
    double time;      // never negative
    double variance;
};

/// Tries the laws `a + b/p^i + c p^j log2(p)^k`, with any of the terms left out and i, j, k from short lists. Each is
/// fitted by weighted least squares and scored by its misfit and by how elaborate it is. The best gives the time. The
/// variance is that of all laws about it, each weighted by its score, so laws that fit alike and then part ways show up
/// as uncertainty.
Extrapolation extrapolate(std::span<const Observation> observations, double ranks);

}  // namespace analyzer
