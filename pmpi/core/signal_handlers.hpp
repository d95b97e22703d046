// A program may call `write` from a signal handler that has interrupted `malloc`. The recorder's slow paths allocate
// and take locks, so the wrappers of such functions must not enter them there.
#pragma once

#include <utility>

namespace pmpi {

/// Whether the thread is running a signal handler. It takes some microseconds, and is itself safe in one.
bool is_in_signal_handler() noexcept;

[[gnu::tls_model("initial-exec")]] extern constinit thread_local bool may_be_in_handler;
[[gnu::tls_model("initial-exec")]] extern constinit thread_local bool is_guarded;

inline bool runs_guarded() {
    return is_guarded;
}

/// While one lives, `guarded` does nothing in a signal handler, and returns false.
class MayBeInHandler {
public:
    explicit MayBeInHandler(bool may = true) : before_(std::exchange(may_be_in_handler, may)) {}
    MayBeInHandler(const MayBeInHandler&) = delete;
    MayBeInHandler& operator=(const MayBeInHandler&) = delete;
    ~MayBeInHandler() { may_be_in_handler = before_; }

private:
    bool before_;
};

}  // namespace pmpi
