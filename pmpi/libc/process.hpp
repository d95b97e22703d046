// What the wrappers of the C library know of the process that they are in. Safe in a signal handler unless it says so.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace pmpi::libc {

enum class Phase : std::uint8_t {
    off,      // as in a forked child, until that attaches
    early,    // the process may yet attach, so calls are only summed
    tracing,  // it has attached
};

/// What the recorder knows of one of the program's descriptors. All is zero until it is first used, and once it is
/// closed.
struct OpenDescriptor {
    enum class Kind : std::uint8_t { unknown, file, pipe, socket, other };

    std::atomic<Kind> kind;
    /// For the source that records this kind. `dup` copies it.
    std::atomic<void*> state;
};

/// A child finds this zeroed, however it was forked.
struct Process {
    static constexpr unsigned max_descriptors = 1 << 20;

    std::atomic<Phase> phase;
    int id;
    int generation;  // changes whenever the tables start afresh
    std::atomic<unsigned> descriptors_used;
    OpenDescriptor descriptors[max_descriptors];  // only the pages that are used take memory
};
extern Process* process;

struct ThreadState {
    bool has_vforked;  // vfork.S sets the first byte
    /// The MPI library started it, so its calls are not the program's.
    bool belongs_to_mpi;
    /// It is in the library's part of an MPI-IO call.
    bool is_beneath_mpi_io;
};
extern "C" {
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState mpirecord_libc_thread;
}

inline ThreadState& this_thread() {
    return mpirecord_libc_thread;
}

bool is_vfork_child() noexcept;

/// Whether a wrapper may look at the tables. The child of vfork shares them with its parent, and must leave them alone.
inline bool is_watching() {
    return process->phase.load(std::memory_order_relaxed) != Phase::off &&
           !(this_thread().has_vforked && is_vfork_child());
}

/// Goes on to that phase, unless the process is past it. Call it under `guarded`, before `interpose`.
void begin(Phase phase);

/// Empties the tables as a fork does, for a process that is to attach a new recorder.
void forget_process() noexcept;

/// For slow paths. It is held over fork.
std::recursive_mutex& fork_mutex();

}  // namespace pmpi::libc
