// What the MPI library told of itself through MPI_T, and the evidence for advice on its settings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/analyses/findings/finding.hpp"
#include "analyzer/analyses/mpit/settings.hpp"
#include "analyzer/analyses/traffic/traffic.hpp"
#include "analyzer/core/path/critical_path.hpp"

namespace analyzer {

/// A message up to the eager limit is sent at once. A larger one waits until its receive has been posted.
struct Route {
    enum class Kind : std::uint8_t { open_mpi, ucx, mpich_memory };

    Kind kind = Kind::open_mpi;
    std::string name;      // for a sentence
    std::string variable;  // of the limit
    bool under_open_mpi = false;
    std::uint64_t limit = 0;  // in bytes of data
    bool limit_is_known = true;
    /// Open MPI's shared memory sends this much at once, whatever its limit.
    std::uint64_t always_eager = 0;
    /// With its flag "inplace", it lets anything larger wait for the receiver's next MPI call. This clears the flag.
    std::optional<Setting> copying{};
    /// MPICH hands messages from this size on to the kernel, which also needs the receive.
    std::optional<Setting> handover{};

    std::uint64_t most_without_waiting() const;
    /// The largest message that is "just above" the limit. Beyond it, buffers and copies cost more than they save.
    std::uint64_t most_worth_sending_at_once() const;

    /// What lets messages of that size leave at once.
    std::vector<Setting> settings_to_send(std::uint64_t bytes) const;
    /// What makes messages of about that size wait. Empty if nothing does.
    std::vector<Setting> settings_to_hold_back(std::uint64_t bytes) const;
};

/// Nothing if the transport, or its limit, cannot be told. `device` is MPICH's.
std::optional<Route> find_route(const LibrarySettings& settings, std::string_view device, bool within_node);

/// As mpirun takes them and as variables, for the middle of a sentence.
std::string how_to_pass(const std::vector<Setting>& settings, bool under_open_mpi);

Setting open_mpi_setting(const std::string& name, std::uint64_t value);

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
