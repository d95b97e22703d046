// What the wrappers of blocking calls share. All of it is safe in a signal handler, and leaves errno as it is.
#pragma once

#include <otf2/OTF2_Definitions.h>

#include "otf2writer/handover_names.hpp"
#include "pmpi/libc/call.hpp"
#include "pmpi/libc/interposition.hpp"

namespace pmpi::waits {

using otf2writer::names::handover::Action;
using otf2writer::names::handover::Medium;

/// Set when the process attaches.
struct Setup {
    std::array<std::uint32_t, otf2writer::names::handover::parameters.size()> parameters;
    std::uint32_t bytes;
    std::uint32_t age;
    // Each tells equal numbers apart that mean something else outside it.
    std::uint64_t node;
    std::uint64_t network;
    std::uint64_t process;
    bool has_all_processes;
    bool locates_threads;  // a thread that waits or is waited for gets a location
    std::atomic<bool> is_done;
};
extern Setup setup;

/// Of a thread that was started through our wrapper.
struct Life {
    std::uint64_t creation;  // its channel
    Ticks birth;
    bool belongs_to_runtime;
    bool has_begun;  // in the trace
    bool has_ended;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Life life;

inline constexpr WrappedLibrary library{otf2writer::names::handover::source_file, OTF2_PARADIGM_PTHREAD,
                                        libc::has_no_bindings};
template <libc::Name name>
inline constexpr WrappedFunction blocking{name.text.data(), "blocking", OTF2_REGION_ROLE_WRAPPER, Pace::ordinary,
                                          library};

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32U) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32U;
}

/// The four lowest bits of a channel are not the hash's.
constexpr std::uint64_t channel_of(Medium medium, std::uint64_t hash) {
    return hash << 4U | static_cast<std::uint64_t>(medium);
}

/// Libraries that schedule threads or allocate memory wait in ways of their own, most of which cannot be seen.
bool is_in_runtime(const void* code);
/// Call it under `guarded`.
void find_runtimes();

/// Whether to record a call that the thread makes now, from there.
bool is_wanted(const void* caller);
/// The same for a call that an allocator may make while it holds a lock, even if that is linked into the program.
bool is_wanted_under_lock(const void* caller);

/// Outside a recorded call, and only if that `is_wanted`.
void note(Action action, std::uint64_t channel, Ticks time = read_ticks()) noexcept;

inline void append(Thread& thread, Ticks time, Action action, std::uint64_t channel) {
    thread.append<otf2writer::Type::parameter_unsigned>(time, setup.parameters[static_cast<int>(action)], channel);
}

inline void note(libc::Call& call, Action action, std::uint64_t channel) {
    call.write([&](Thread& thread) { append(thread, call.end(), action, channel); });
}

inline void note(libc::Call& call, Action action, std::uint64_t channel, std::uint64_t bytes) {
    call.write([&](Thread& thread) {
        thread.append<otf2writer::Type::parameter_with>(call.end(), setup.parameters[static_cast<int>(action)],
                                                        setup.bytes, channel, bytes);
    });
}

// Each puts one file's wrappers in place. Call them under `guarded`.
void wrap_thread_creation();
void wrap_threads();
void wrap_locks();
void wrap_streams();
void wrap_polls();
void wrap_children();

}  // namespace pmpi::waits
