#pragma once

#include <pthread.h>

#include "pmpi/core/signal_handlers.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/libc/process.hpp"

namespace pmpi::libc {

/// Where a wrapper was called from, and the registers that the caller will have when it returns.
struct Caller {
    const void* return_address;
    const void* stack;
    std::uintptr_t frame;
};

/// Only in the wrapper itself, or in a function that is always inlined into it.
#define PMPI_CALLER                                                         \
    ::pmpi::libc::Caller {                                                  \
        __builtin_return_address(0), __builtin_dwarf_cfa(),                 \
            *static_cast<const std::uintptr_t*>(__builtin_frame_address(0)) \
    }

/// Whether a call that comes now is the program's, and not MPI's or the recorder's. Only while `is_watching`.
inline bool is_programs_call() {
    return here.active == nullptr && !this_thread().belongs_to_mpi && !runs_guarded();
}

/// The scope of one call of the C library: enters its region, with its site and stack, and leaves it.
///
/// It leaves errno as it is, and also ends its region if the thread is cancelled or a signal handler jumps out of the
/// call. While the library has the call, the thread does not count as being in the recorder, so the calls of a handler
/// nest in it. A call is not recorded if it is not the program's, or if it comes from a handler and would need one of
/// the recorder's slow paths.
class Call {
public:
    Call(const WrappedFunction& function, const Caller& caller) noexcept;
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
        if (thread_ != nullptr) leave();
    }

    bool recorded() const { return thread_ != nullptr; }
    Ticks start() const { return start_; }
    /// The first use fixes the time at which the call ends.
    Ticks end() { return end_ != 0 ? end_ : end_ = read_ticks(); }

    /// Calls `append(thread)` if the call is recorded. There is room for 16 records. Slow paths in it go through
    /// `guarded`, which returns false in a signal handler.
    template <class Append>
    void write(Append append) {
        if (thread_ == nullptr || thread_ != here.thread) return;
        const Visit visit;
        const MayBeInHandler careful;
        if (visit.is_outermost()) append(*thread_);
    }

private:
    void leave() noexcept;
    void finish() noexcept;

    Thread* thread_ = nullptr;
    Ticks start_ = 0;
    Ticks end_ = 0;
    _pthread_cleanup_buffer when_skipped_;
};

/// For a `WrappedLibrary` whose callers are all the program's.
inline bool has_no_bindings(std::string_view /*file*/) {
    return false;
}

}  // namespace pmpi::libc
