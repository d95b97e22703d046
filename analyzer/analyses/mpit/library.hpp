// What the MPI library told of itself through MPI_T, and the evidence for advice on its settings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/analyses/mpit/route.hpp"
#include "analyzer/analyses/traffic/traffic.hpp"
#include "analyzer/core/path/critical_path.hpp"

namespace analyzer {

/// Of one rank, inside the window.
struct VariableRange {
    RankId rank;
    double min;
    double max;
    double last;
};

struct SampledVariable {
    std::string name;
    std::vector<VariableRange> per_rank;  // of the ranks that have values; never empty
    VariableRange overall;                // `rank` is that of `max`, and `last` is the largest of the ranks'
};

/// A control variable that a plugin set.
struct WrittenSetting {
    std::string name;
    std::string value;
    std::vector<RankId> ranks;
};

/// The late-receiver time of one sender at one receiver.
struct HeldSends {
    RankId sender;
    RankId receiver;
    Duration waiting = 0;
    /// The rest is about the calls that would not have waited with a somewhat higher eager limit.
    Duration avoidable = 0;
    Duration before_work = 0;  // the part of `avoidable` that the sender had work of its own for
    std::uint64_t calls = 0;
    std::uint64_t smallest = UINT64_MAX;  // bytes
    std::uint64_t largest = 0;
    PathId path = none<PathId>;  // of the longest wait
};

/// A queue of unexpected messages that is bounded only by what the senders have to send.
struct QueueGrowth {
    RankId rank;
    double peak;
    double last;
    Interval rise;
};

struct MpiLibrary {
    std::string version;
    LibrarySettings settings;                         // of rank 0
    std::optional<std::vector<std::string>> offered;  // performance variables; nothing if the trace does not say
    std::vector<SampledVariable> variables;
    std::vector<WrittenSetting> written;

    std::optional<Route> within_node;
    std::optional<Route> between_nodes;
    std::vector<HeldSends> held_sends;
    std::vector<QueueGrowth> growing_queues;

    const std::optional<Route>& route(const Trace& trace, RankId from, RankId to) const;
};

/// Collective. Only the leader's is filled in.
MpiLibrary examine_library(const Trace& trace, const CriticalPath& path);

class PatternSearch;
void find_late_receivers(PatternSearch& search, const Traffic& traffic, const MpiLibrary& library);
void find_growing_queue(PatternSearch& search, const Traffic& traffic, const MpiLibrary& library);

/// Adds a row for each receiver that kept `rank` waiting.
void find_held_sends(const Trace& trace, const Rank& rank, const MpiLibrary& library, std::vector<HeldSends>& rows);

/// `length` is the counter of the rank's unexpected messages.
std::optional<QueueGrowth> find_queue_growth(const Rank& rank, CounterId length, Interval run);

}  // namespace analyzer
