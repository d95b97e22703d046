// Sockets that untrusted clients write to.
#pragma once

#include <cstdint>
#include <utility>

#include "support/file.hpp"

namespace kernelbridge::daemon {

/// Owns a client's socket, or the listener, and closes it on another thread.
///
/// Closing a socket also closes the descriptors in its unread messages, and the client chooses how long that takes: a
/// TCP socket with SO_LINGER can take for ever.
class Connection {
public:
    Connection() = default;
    explicit Connection(support::Descriptor socket) : socket_(std::move(socket)) {}
    Connection(Connection&&) = default;
    Connection& operator=(Connection other) noexcept {
        std::swap(socket_, other.socket_);
        return *this;
    }
    ~Connection();

    int get() const { return socket_.get(); }
    explicit operator bool() const { return static_cast<bool>(socket_); }

    /// What the next message is, found without taking it. One with descriptors must stay unread, because the thread
    /// that reads it has to close them.
    enum class Next : std::uint8_t { nothing_yet, plain, with_descriptors };
    Next peek() const;

private:
    support::Descriptor socket_;
};

}  // namespace kernelbridge::daemon
