// Splits each rank's time, and the critical path, by what the kernel was doing.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "analyzer/analyses/kernel/states.hpp"
#include "analyzer/core/path/critical_path.hpp"

namespace analyzer {

/// One rank's time in one state, with one detail.
struct KernelRow {
    RankId rank;
    KernelState state;
    RegionId detail;  // as in KernelPiece
    std::uint64_t count = 0;
    Duration time = 0;
    Duration while_waiting = 0;
    Duration on_path = 0;
};

/// Time between MPI_Init and MPI_Finalize that a rank could have done without. It leaves out all waiting, and the
/// system calls, interrupts and sleep that MPI's own communication consists of.
struct KernelLoss {
    RankId rank;
    KernelState state;
    RegionId detail;
    PathId path;
    Duration time = 0;
    Duration on_path = 0;
    Interval longest{};  // on the path
};

enum class NoteKind : std::uint8_t {
    page_fault,
    major_fault,
    migration,
    tracepoint,
    retransmit,
    ran_instead,
    woken_by,
    block_io,
    blocked_in,
};

/// One rank's instants of one kind, with one name.
struct NoteRow {
    RankId rank;
    NoteKind kind;
    StringId name;  // a code address for a fault; none for a migration
    std::int64_t count = 0;
    std::int64_t count_on_path = 0;
    std::uint64_t bytes = 0;
    Duration time = 0;
    Duration on_path = 0;  // for a migration, the time that the thread was ready and not running before it
};

/// A rank's preempted time on the path, on one CPU.
struct PreemptedCore {
    RankId rank;
    std::uint32_t cpu;
    Duration time;
};

/// Part of a rank's preempted time on the path, in which a thread of the same job had its CPU.
struct SharedCore {
    RankId delayed;
    RankId by;
    std::uint32_t cpu;
    Duration time;
};

/// The time on the critical path that an MPI call had already taken when TCP sent something again.
struct RetransmitDelay {
    RankId rank;
    PathId path;
    Duration time;
    Interval longest;
};

/// How much a counter rose in a call path while that was on the critical path.
struct PathCounter {
    CounterId counter;
    PathId path;
    double value;
};

/// Rows are in the order of the ranks.
struct KernelResult {
    std::vector<std::string> classes;    // that any rank recorded
    IdVector<RankId, Duration> extents;  // the time of each rank's threads
    std::vector<KernelRow> rows;
    std::vector<KernelLoss> losses;
    std::vector<NoteRow> notes;
    std::vector<PreemptedCore> preempted_cores;
    std::vector<SharedCore> shared_cores;
    std::vector<RetransmitDelay> retransmit_delays;
    std::vector<PathCounter> path_counters;

    bool has_class(std::string_view name) const;

    /// By state. They add up to `length`, which is the critical path's.
    std::array<Duration, kernel_state_count> split_of_path(Duration length) const;
};

/// Collective. The result is the leader's.
KernelResult analyze_kernel(const Trace& trace, const CriticalPath& path);

inline constexpr std::string_view page_fault_detail = "page fault";

/// "fsync" from the region "kernel:syscall:fsync"; `page_fault_detail`; "unknown" for none.
std::string name_of_detail(const Trace& trace, RegionId detail);

// Parts of `analyze_kernel`: what shared cores, retransmits and counters say about the critical path.

std::vector<PreemptedCore> find_preempted_cores(const Trace& trace, const KernelVocabulary& vocabulary);

/// Needs no privilege: it compares when the path was preempted with when the job's other threads ran on that CPU.
std::vector<SharedCore> find_shared_cores(const Trace& trace, const KernelVocabulary& vocabulary);

std::vector<RetransmitDelay> find_retransmit_delays(const Trace& trace, const KernelVocabulary& vocabulary);

/// A counter is taken to rise evenly between two of its values. Levels are left out.
std::vector<PathCounter> count_on_path(const Trace& trace);

}  // namespace analyzer
