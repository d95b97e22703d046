// The little that is kept of a run to hold it against others, so that only one trace is in memory at a time.
#pragma once

#include <map>
#include <string>

#include "analyzer/analyses/contexts/call_tree.hpp"
#include "analyzer/analyses/mpit/settings.hpp"
#include "analyzer/base/stages.hpp"
#include "analyzer/model/ids.hpp"

namespace analyzer {

/// Seconds, by name.
using NamedTimes = std::map<std::string, double>;

/// Code is known by its region, or without one by the MPI call that it leads up to.
struct RunSummary {
    std::string trace;
    std::size_t ranks = 0;
    bool is_summary = false;  // its mean rank stands in for the critical path
    bool complete = true;
    bool ended_early = false;
    double duration = 0;
    double length = 0;  // of the critical path
    double efficiency = 1;
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;

    NamedTimes on_path;    // by code; adds up to `length`
    NamedTimes work;       // by code, per rank and without waiting
    NamedTimes functions;  // on the critical path, from samples
    NamedTimes kernel;     // on the critical path, by state; empty if the kernel was not recorded
    NamedTimes waits;      // by kind, per rank
    LibrarySettings settings;

    CallTree contexts;
    CallTree::Times contexts_on_path;  // empty unless samples have stacks
};

/// Line numbers tell more call sites apart, but differ between builds.
enum class Naming : std::uint8_t { with_lines, without_lines };

/// Collective. The result is the leader's.
RunSummary summarize_run(Results& results, const std::string& name, Naming naming);
/// The part of that for a summary.
RunSummary summarize_sums(Results& results, const std::string& name, const std::function<std::string(PathId)>& name_of);

}  // namespace analyzer
