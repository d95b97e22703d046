// Keeps the recorder's troubles away from the program.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <exception>
#include <string_view>

#include "pmpi/front/write_signals.hpp"

namespace pmpi {

enum class Mode : std::uint8_t { recording, paused, stopped };

/// For the whole process. Once stopped, it stays so.
extern std::atomic<Mode> mode;

/// A write is a cancellation point, and a cancellation must not unwind through the recorder.
class NoCancellation {
public:
    NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

private:
    int before_ = 0;
};

/// A handler may call MPI_Finalize or exit, which need the locks that a drain holds. So signals wait for its end.
class SignalsDeferred {
public:
    SignalsDeferred() {
        sigset_t deferred;
        sigfillset(&deferred);
        for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) sigdelset(&deferred, fault);
        pthread_sigmask(SIG_BLOCK, &deferred, &before_);
    }
    ~SignalsDeferred() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

/// While one lives, a write of this thread neither raises a signal nor lets the thread be cancelled.
class HarmlessWrites {
    NoCancellation uninterrupted_;
    NoWriteSignals silent_;
};

/// Prints "mpirecord: SENTENCE" as one line on stderr, with a single write.
void say(std::string_view sentence) noexcept;

/// Ends the recording on this rank, and says why. The job goes on.
void give_up(std::string_view reason) noexcept;

/// Runs `work` so that the program sees no exception, cancellation or changed errno. Returns whether it ran through.
template <class Work>
bool guarded(Work&& work) noexcept {
    const NoCancellation uninterrupted;
    const int saved = errno;
    bool done = false;
    try {
        work();
        done = true;
    } catch (const std::exception& failure) {
        give_up(failure.what());
    }
    errno = saved;
    return done;
}

}  // namespace pmpi
