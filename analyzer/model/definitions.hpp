// What a trace declares before its events. Every process holds all of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "analyzer/model/records.hpp"

namespace analyzer {

/// Where a region comes from. To learn what happens in it, ask Region::does.
enum class RegionKind : std::uint8_t {
    function,
    section,  // named by the user
    mpi,
    file_call,  // of the C library, such as write
    kernel,     // never on a timeline, but in Thread::kernel_spans
    openmp,
    gpu_call,  // of CUDA, OpenCL or the like, on the host
    gpu_kernel,
    gpu_copy,
    blocking,    // a function of the C library that may wait for another thread or process
    artificial,  // the six below, and the measurement system's own
};

/// What a thread does while a region is its innermost, whichever library the region belongs to. Import decides it.
enum class Does : std::uint8_t {
    compute,
    wait_for_threads,  // in a barrier, for a lock or for tasks
    idle,              // a worker between parallel regions
    record,            // the recorder writes out its events
    unknown,           // recording is switched off
    drive_device,      // the host launches work on a GPU, or waits for it
    on_device,         // a stream runs a kernel or a copy
    // The rest are calls of a library.
    communicate,
    file_io,
    synchronize,  // through a pipe, a socket, a lock and the like
    start_or_end,
};

/// What the rules for waiting need to know about an MPI function.
enum class CallRole : std::uint8_t {
    other,
    init,
    finalize,
    blocking_send,  // may have to wait for its receiver
    wait,
    test,
    probe,
    immediate_probe,
    neighbourhood,
    nonblocking_collective,
    file,
    window_post,
    window_start,
    window_complete,
    window_wait,
    window_test,
};

/// What the analysis of threads needs to know about an OpenMP region.
enum class Construct : std::uint8_t {
    other,
    parallel,
    barrier,
    one_thread,  // single and master
    task,
    task_wait,
    lock,    // asks for one: critical, ordered, omp_set_lock
    locked,  // the block of the first two
};

struct Region {
    std::string name;
    RegionKind kind = RegionKind::function;
    CallRole role = CallRole::other;
    std::string file{};
    std::uint32_t line = 0;
    StringId address = none<StringId>;  // a code address, for a function from -finstrument-functions
    Construct construct = Construct::other;
    Does does = Does::compute;

    /// A call is one step of a timeline, is known by its call site, and is not the program's own code.
    bool is_call() const { return does >= Does::communicate; }
    /// Whether it is known by its call site, and gives a name to the code that leads up to it.
    bool has_call_site() const { return is_call() || kind == RegionKind::gpu_call; }
    /// The time that the POP efficiencies count as useful.
    bool is_useful() const {
        if (does == Does::synchronize || kind == RegionKind::file_call) return true;
        return !is_call() && does != Does::idle && does != Does::unknown;
    }
};

/// The root of a rank's first thread, named after the program.
inline constexpr RegionId program_region{0};
/// The root of any other thread.
inline constexpr RegionId thread_region{1};
/// Where a thread is while recording is switched off.
inline constexpr RegionId unrecorded_region{2};
/// Where a thread is while the recorder writes out its events, unless that happens inside an MPI call.
inline constexpr RegionId recorder_region{3};
/// The root of an OpenMP worker, where it is between parallel regions.
inline constexpr RegionId idle_region{4};
/// Where a worker is from its master's fork until it begins to work.
inline constexpr RegionId waking_region{5};

/// A frame of a recorded call stack, and through its parent all frames that called it.
struct CallingContext {
    ContextId parent = none<ContextId>;
    StringId address = none<StringId>;  // the code address of a native frame; any other has the next three
    StringId function = none<StringId>;
    StringId file = none<StringId>;
    std::uint32_t line = 0;
    bool is_cut = false;  // stands for the outer frames of a stack that could not be followed
};

class Group {
public:
    Group() = default;
    explicit Group(std::vector<RankId> members);

    const std::vector<RankId>& members() const { return members_; }
    std::size_t size() const { return members_.size(); }
    std::optional<std::uint32_t> position(RankId rank) const;

private:
    std::vector<RankId> members_;
    std::vector<std::uint32_t> positions_by_rank_;  // empty if the members ascend
};

/// A context in which operations match. Each window has one of its own, and so have the files of a communicator.
struct Communicator {
    enum class Kind : std::uint8_t { messages, window, files };

    std::string name;
    Kind kind = Kind::messages;
    GroupId group = none<GroupId>;        // none if each rank is alone in it, as in MPI_COMM_SELF
    GroupId other_group = none<GroupId>;  // of an intercommunicator
    bool world_ranks = false;             // its events name peers by their world ranks
};

struct Counter {
    enum class Mode : std::uint8_t {
        accumulated,  // a running total
        relative,     // the increase since the last value
        absolute,     // a level
    };

    std::string name;
    std::string unit;
    Mode mode = Mode::accumulated;
};

/// A counter whose overflow takes a sample.
struct SampleTrigger {
    std::string name;  // of the event that it counts, and so the unit of its samples
    double period;     // events for each sample
};

/// Any location of a rank is read as a thread is.
struct ThreadDefinition {
    std::uint64_t location = 0;  // its OTF2 id
    RankId rank{};
    bool runs_on_cpu = true;  // not a device stream or a source of metrics
    StringId name = none<StringId>;
    std::uint64_t declared_events = 0;  // some tracers do not count them, and give any number
    bool is_stream = false;             // a GPU's stream or queue
};

struct RankDefinition {
    ThreadId first_thread{};  // the one that started MPI
    std::uint32_t threads = 0;
    std::uint32_t node = 0;  // in Definitions::nodes
    std::vector<std::pair<StringId, StringId>> properties{};
};

struct Definitions {
    std::string anchor;  // the path of the anchor file
    std::string creator;
    bool from_mpirecord = false;
    bool has_openmp = false;          // it defines an OpenMP region
    bool has_blocking_calls = false;  // it defines one of RegionKind::blocking
    std::uint64_t ticks_per_second = 0;
    /// Added to a time of rank 0, it gives nanoseconds since 1970. Older traces do not say when they were recorded.
    std::optional<Duration> utc_offset;

    IdVector<StringId, std::string> strings;
    IdVector<RegionId, Region> regions;            // those that agree in name, kind and place are one
    IdVector<ContextId, CallingContext> contexts;  // those of a damaged trace may form a cycle
    IdVector<GroupId, Group> groups;
    IdVector<CommId, Communicator> communicators;
    IdVector<CounterId, Counter> counters;
    IdVector<TriggerId, SampleTrigger> triggers;
    IdVector<ParameterId, std::string> parameters;
    IdVector<AttributeId, std::string> attributes;
    IdVector<ThreadId, ThreadDefinition> threads;
    IdVector<RankId, RankDefinition> ranks;
    std::vector<std::string> nodes;

    /// The instants that are CPU samples, and the time that each stands for in a trace without that rank property.
    ParameterId sample_parameter = none<ParameterId>;
    Duration sample_period = 0;

    /// Where a stream is between its kernels and copies; none in a trace without streams.
    RegionId idle_stream_region = none<RegionId>;
    bool has_devices() const { return idle_stream_region != none<RegionId>; }

    RankId rank_of(ThreadId thread) const { return threads[thread].rank; }
    /// 0 for the first thread of its rank.
    std::uint32_t index_in_rank(ThreadId thread) const {
        return number(thread) - number(ranks[rank_of(thread)].first_thread);
    }

    /// Without device streams and sources of metrics.
    std::size_t cpu_threads() const;
    /// "thread 2", or the trace's name for a location that is no thread.
    std::string name_of(ThreadId thread) const;

    /// Every value of a rank property, such as those in otf2writer::names::rank_property.
    std::vector<std::string_view> properties(RankId rank, std::string_view name) const;
    /// The first value, or an empty one.
    std::string_view property(RankId rank, std::string_view name) const;

    bool is_cpu_sample(const Instant& instant) const {
        return instant.parameter == sample_parameter && instant.is_string && instant.trigger == none<TriggerId>;
    }
    /// The time that one of the rank's CPU samples stands for.
    Duration sample_period_of(RankId rank) const;
    /// none if the trace does not define it.
    ParameterId parameter(std::string_view name) const;
    AttributeId attribute(std::string_view name) const;

    bool is_member(CommId communicator, RankId rank) const;
    /// Both groups of an intercommunicator count.
    std::size_t size_of(CommId communicator) const;
};

}  // namespace analyzer
