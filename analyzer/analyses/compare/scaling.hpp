// Predicts a run on more ranks from runs on fewer.
#pragma once

#include <string>
#include <vector>

#include "analyzer/analyses/compare/run_summary.hpp"

namespace analyzer {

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

}  // namespace analyzer
