// Keeps the recorder's troubles away from the program.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <exception>
#include <functional>
#include <string_view>
#include <thread>

#include "pmpi/base/own_stack.hpp"
#include "pmpi/base/write_signals.hpp"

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
/// It is for short work with small frames, and for waits that a signal must be able to interrupt.
template <class Work>
bool contained(Work&& work) noexcept {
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

/// Starts a thread that is never recorded and takes none of the program's signals. Its name starts with "mpirecord".
/// Throws std::system_error.
std::thread start_own_thread(const char* name, std::function<void()> work);

bool run_guarded(void (*function)(void*), void* argument) noexcept;

/// The same for anything else. It runs on the recorder's own stack, with signals deferred.
template <class Work>
bool guarded(Work work) noexcept {
    return run_guarded([](void* held) { (*static_cast<Work*>(held))(); }, &work);
}

}  // namespace pmpi
