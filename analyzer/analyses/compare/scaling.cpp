#include "analyzer/analyses/compare/compare.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace analyzer {
namespace {

/// From run to run, a region's time varies by at least this part of itself,
constexpr double own_noise = 0.015;
/// and by this part of the whole run's.
constexpr double shared_noise = 0.002;
/// Regions below this part of every run are fitted together, since each alone shows nothing but noise.
constexpr double least_share = 0.01;

Estimate estimate_of(double time, double variance) {
    const double margin = 2 * std::sqrt(variance);
    return {time, std::max(0.0, time - margin), time + margin};
}

/// For each region, its time in each run.
std::map<std::string, std::vector<double>> times_by_region(const std::vector<RunSummary>& runs) {
    std::set<std::string> large;
    for (const RunSummary& run : runs) {
        for (const auto& [name, time] : run.on_path) {
            if (time >= least_share * run.length) large.insert(name);
        }
    }
    std::map<std::string, std::vector<double>> times;
    for (std::size_t at = 0; at < runs.size(); ++at) {
        for (const auto& [name, time] : runs[at].on_path)
            times.try_emplace(large.contains(name) ? name : "all the rest", runs.size()).first->second[at] += time;
    }
    return times;
}

}  // namespace

Forecast forecast(std::vector<RunSummary> runs, std::size_t ranks) {
    std::ranges::stable_sort(runs, {}, &RunSummary::ranks);
    Forecast result;
    result.ranks = ranks;
    for (std::size_t at = 0; at < runs.size(); ++at) result.sizes += at == 0 || runs[at].ranks != runs[at - 1].ranks;

    double time = 0;
    double variance = 0;
    for (const auto& [name, times] : times_by_region(runs)) {
        std::vector<Observation> observations;
        double at_largest = 0;
        double largest_runs = 0;
        for (std::size_t at = 0; at < runs.size(); ++at) {
            const double noise = std::max(1e-9, own_noise * times[at] + shared_noise * runs[at].length);
            observations.push_back({static_cast<double>(runs[at].ranks), times[at], noise});
            if (runs[at].ranks != runs.back().ranks) continue;
            at_largest += times[at];
            ++largest_runs;
        }
        const Extrapolation found = extrapolate(observations, static_cast<double>(ranks));
        result.regions.push_back({name, found.law, at_largest / largest_runs, estimate_of(found.time, found.variance)});
        time += found.time;
        variance += found.variance;
    }
    std::ranges::stable_sort(result.regions, std::greater(),
                             [](const RegionForecast& one) { return one.estimate.time; });
    result.total = estimate_of(time, variance);
    result.runs = std::move(runs);
    return result;
}

}  // namespace analyzer
