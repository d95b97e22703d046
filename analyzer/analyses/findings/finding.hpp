// What is worth fixing in a run.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer {

/// Something to start the job with.
struct Setting {
    std::string name;
    std::uint64_t value = 0;
    std::string environment;  // the variable that sets it
};

/// One time that a problem occurred.
struct Occurrence {
    RankId rank = none<RankId>;
    Interval interval{};
    Duration lost = 0;  // by one rank, that time
};

/// Its strings hold text from the trace.
struct Finding {
    std::string_view kind;       // in the JSON; it never changes
    std::string_view variant{};  // tells the patterns of one kind apart; it never changes either
    std::string_view title;
    /// Seconds lost, summed over the ranks. No second is in the cost of two findings.
    double cost = 0;
    std::vector<RankId> ranks{};  // those at fault, ascending
    PathId path = none<PathId>;   // the code at fault, if there is any
    std::string where{};
    SourceLocation source{};
    std::string message;
    std::string advice;
    std::string caveat{};  // a sentence on why it may be wrong
    Occurrence worst{};
    std::vector<Setting> settings{};      // of the MPI library, that the advice gives
    std::vector<SourceLocation> stack{};  // of the code at fault, the innermost frame first
    double gain_if_removed = 0;           // seconds of the run, if that code took no time at all
    double gain = 0;     // seconds of the run that it costs, if that is not `cost` shared among all ranks
    std::string file{};  // that the program read or wrote
};

/// The key "stack", into an object that is open.
void write_stack(JsonWriter& json, const std::vector<SourceLocation>& stack);

/// A calling context that samples show to be the work in some call paths.
struct SampledCause {
    std::string where;
    std::vector<SourceLocation> stack;
    IdVector<RankId, double> per_rank;  // seconds in it, in any call path
    double on_path = 0;
};

struct SampledCauses {
    std::vector<SampledCause> list;
    std::map<PathId, std::uint32_t> of_path;  // places in the list
};

struct Findings {
    std::vector<Finding> list;  // the costliest first, but after a deadlock
    /// A sentence or two on the run as a whole, if the list is empty.
    std::string verdict;
    bool healthy = false;
};

struct ListedFinding {
    const Finding* finding;
    std::string_view plugin;  // empty for the analyzer's own
};
/// The analyzer's findings and those of all plugins, the costliest first, but after a deadlock.
using FindingList = std::vector<ListedFinding>;

}  // namespace analyzer
