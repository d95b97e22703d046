#pragma once

#include <pthread.h>

#include "pmpi/core/thread.hpp"

namespace pmpi {

class MpiVariables;

/// The scope of one MPI call: enters its region, lends the thread's journal to the call's handler, and leaves.
class Call {
public:
    /// The last two are the stack pointer and the frame pointer that the caller will have when the call returns.
    Call(const WrappedFunction& function, const void* return_address, const void* caller_stack,
         std::uintptr_t caller_frame) noexcept;
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    /// The way from a wrapper to the process's recorder.
    Recorder& recorder() const;

    /// Made by the program, and not by MPI from inside another call.
    bool outermost() const { return here.active == this; }
    /// Requests and communicators are tracked even in calls that a filter or a pause leaves out.
    bool tracked() const { return __builtin_expect(tracked_, 1); }
    bool recorded() const { return __builtin_expect(thread_ != nullptr, 1); }

    template <otf2writer::Type type, class... Values>
    void at_start(Values... values) {
        if (recorded()) thread_->append<type>(start_, values...);
    }

    /// The first of these fixes the time at which the call ends.
    template <otf2writer::Type type, class... Values>
    void at_end(Values... values) {
        if (recorded()) thread_->append<type>(end(), values...);
    }

    void await(otf2writer::Awaited::Kind kind, std::uint32_t communicator, std::uint32_t peer, std::uint32_t tag) {
        if (recorded()) thread_->await({kind, communicator, peer, tag});
    }

    void mark_failed_poll() { failed_poll_ = true; }

private:
    void finish() noexcept;
    Ticks end() { return end_ != 0 ? end_ : end_ = read_ticks(); }

    Thread* thread_ = nullptr;
    Ticks start_ = 0;
    Ticks end_ = 0;
    bool tracked_ = false;
    bool polls_;
    bool failed_poll_ = false;
    bool has_extras_ = false;
    _pthread_cleanup_buffer when_skipped_;
};

/// The call into the MPI library, with the wrapper's arguments as they are at that moment.
class Forward {
public:
    template <class Function>
    Forward(const Function& function)
        : function_(&function), invoke_([](const void* held) { return (*static_cast<const Function*>(held))(); }) {}

    int operator()() const { return invoke_(function_); }

private:
    const void* function_;
    int (*invoke_)(const void*);
};

/// From now on a call may be left by longjmp from the program's handler, and each prepares for that.
int create_error_handler(Call& call, Forward forward);

/// From now on each call samples the library's performance variables where it begins and ends, if that is due.
void sample_around_calls(MpiVariables& variables);

}  // namespace pmpi
