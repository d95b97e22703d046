#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "pmpi/core/stream.hpp"
#include "support/file.hpp"

namespace pmpi {

/// A thread that drains streams whose owners do not: a rank may compute for an hour without an event.
/// It sleeps until a feed's ring fills or its round is due, and takes no signals.
class Housekeeper {
public:
    static constexpr int round_interval_ms = 250;
    static constexpr int quick_interval_ms = 17;

    /// Calls `round` at every interval, which is the quick one at first and after it has returned true. Throws
    /// std::system_error.
    void start(std::function<bool()> round);
    void stop();

    /// Drains the stream whenever the descriptor is readable. Without a thread or a descriptor these do nothing.
    void watch(int descriptor, Stream& stream);
    void forget(int descriptor);

    /// Asks for a round now.
    void wake();
    /// Asks for a round now, and waits a little for it. Safe in a signal handler.
    void hurry() noexcept;

private:
    void run(const std::function<bool()>& round);

    support::Descriptor epoll_;
    support::Descriptor wake_;
    std::atomic<bool> stopping_ = false;
    std::atomic<std::uint64_t> rounds_ = 0;
    std::thread thread_;
};

}  // namespace pmpi
