// Places a thread's reads and writes in their TCP streams.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "kernelbridge/decoder.hpp"

namespace kernelbridge {

/// The system calls that TcpStreams must see.
std::vector<std::int64_t> tcp_system_calls();

/// System calls give a descriptor and a length; the offset in the stream is their running sum. Another thread, a
/// lost record or a call that we do not see would falsify that sum, so transfers are held until the socket's own
/// byte count agrees with it, and dropped if it never does.
class TcpStreams : public SystemCallObserver {
public:
    /// Starts from the counts of the sockets that are open now. Call it on the thread, before its calls are traced.
    explicit TcpStreams(Names& names);

    void returned(const SystemCall& call) override;
    void records_lost() override;

    /// Appends the transfers that are confirmed, each at the time of its end. `up_to_date` is asked after a socket
    /// disagrees, and tells whether every call that the thread has begun has been passed to `returned`.
    void settle(const std::function<bool()>& up_to_date, std::vector<Event>& events);

    /// Whether this thread has sent on the stream "SENDER>RECEIVER".
    bool sends_on(std::string_view stream) const;

private:
    struct Transfer {
        std::int64_t begin;
        std::int64_t end;
        std::uint64_t offset;
        std::uint64_t bytes;
    };
    struct Stream {
        NameId name = 0;
        std::uint64_t position = 0;
        std::vector<Transfer> held;
        bool used = false;
    };
    enum class Identity : std::uint8_t { unknown, tcp, other };
    struct Socket {
        Identity identity = Identity::unknown;
        std::array<Stream, 2> streams;  // sent, received
    };

    void identify(int fd, Socket& socket);

    Names& names_;
    std::map<int, Socket> sockets_;
    bool holds_transfers_ = false;
};

}  // namespace kernelbridge
