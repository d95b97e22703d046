// Keeps the recorder's own messages from ending the job. Needs the C library alone.
#pragma once

#include <pthread.h>

#include <array>
#include <csignal>
#include <ctime>

namespace pmpi {

/// While one lives, a write of this thread to a closed pipe or past the file size limit fails, and raises no signal.
class NoWriteSignals {
public:
    NoWriteSignals() noexcept {
        sigemptyset(&blocked_here_);
        for (const int signal : signals) sigaddset(&blocked_here_, signal);
        pthread_sigmask(SIG_BLOCK, &blocked_here_, &mask_before_);
        sigset_t pending;
        sigpending(&pending);
        for (const int signal : signals) {
            if (sigismember(&pending, signal) == 1) sigdelset(&blocked_here_, signal);
        }
    }
    NoWriteSignals(const NoWriteSignals&) = delete;
    NoWriteSignals& operator=(const NoWriteSignals&) = delete;

    ~NoWriteSignals() {
        const timespec no_wait{};
        while (sigtimedwait(&blocked_here_, nullptr, &no_wait) > 0) {
        }
        pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
    }

private:
    static constexpr std::array signals{SIGPIPE, SIGXFSZ};

    sigset_t blocked_here_{};
    sigset_t mask_before_{};
};

}  // namespace pmpi
