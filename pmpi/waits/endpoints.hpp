// Finds the channel of a pipe or a socket, such that the process at its other end finds the same.
#pragma once

#include <sys/socket.h>

#include <cstdint>

#include "otf2writer/handover_names.hpp"

namespace pmpi::waits {

/// One end of a pipe or a connection. It fits the word that the table of descriptors has for it.
class Endpoint {
public:
    /// Asks the kernel at a descriptor's first use. `peer` is for a socket whose connect is under way. It is safe in a
    /// signal handler, is no cancellation point, and leaves errno as it is.
    static Endpoint of(int descriptor, const sockaddr* peer = nullptr) noexcept;

    explicit Endpoint(std::uint64_t word) : word_(word) {}

    /// False for a socket that is not connected, or of another protocol.
    bool has_channel() const { return medium() != Medium::memory; }
    bool may_write() const { return has_channel() && (word_ & only_reads) == 0; }
    std::uint64_t outgoing() const { return word_ & ~only_reads; }
    std::uint64_t incoming() const {
        return medium() == Medium::pipe ? outgoing() : outgoing() ^ otf2writer::names::handover::direction_bit;
    }

    static constexpr std::uint64_t only_reads = 8;

private:
    using Medium = otf2writer::names::handover::Medium;
    Medium medium() const { return otf2writer::names::handover::medium_of(word_); }

    std::uint64_t word_;
};

}  // namespace pmpi::waits
