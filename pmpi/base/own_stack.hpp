// The program's threads may have next to no stack to spare, so all but the hot path runs on stacks of the recorder's.
#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace pmpi {

/// Calls `function(argument)` on a stack from a small pool, or where it is if there is no memory for one.
/// Debuggers and unwinders follow it back to the caller's stack.
void call_on_own_stack(void (*function)(void*), void* argument) noexcept;

template <class Work>
void on_own_stack(Work work) noexcept {
    call_on_own_stack([](void* held) { (*static_cast<Work*>(held))(); }, &work);
}

/// Holds back the program's signals. A handler may call MPI_Finalize or exit, which need the recorder's locks, and the
/// handler of a garbage collector must find the thread on its own stack. A thread that is started meanwhile inherits
/// the mask, and so never runs the program's handlers.
class SignalsDeferred {
public:
    SignalsDeferred() {
        sigfillset(&mask_);
        for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) sigdelset(&mask_, fault);
        const sigset_t deferred = mask_;
        pthread_sigmask(SIG_BLOCK, &deferred, &mask_);
    }
    SignalsDeferred(const SignalsDeferred&) = delete;
    SignalsDeferred& operator=(const SignalsDeferred&) = delete;
    ~SignalsDeferred() { pthread_sigmask(SIG_SETMASK, &mask_, nullptr); }

private:
    sigset_t mask_{};
};

}  // namespace pmpi
