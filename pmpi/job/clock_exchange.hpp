#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pmpi/job/peers.hpp"

namespace pmpi {

/// A few milliseconds of ping-pong, which give the analyzer tight message pairs even in a program that has none.
///
/// The first rank of each clock takes part, with its neighbours in a hypercube, so there are log2(clocks) rounds.
/// On a single clock nothing is sent. The other ranks sleep: one that spins on the core of one of two partners delays
/// only the messages to that partner, and half of that delay would be taken for an offset.
class ClockExchange {
public:
    /// Collective. `clock` is equal on ranks that share one.
    ClockExchange(Peers& peers, std::int64_t clock);

    struct Result {
        std::string pairs;    // in the form of the rank property
        std::int64_t offset;  // to add to this rank's times for rank 0's clock
    };
    /// Collective.
    Result run(Peers& peers) const;

private:
    std::vector<std::uint32_t> leaders_;  // the first rank of each clock
    std::size_t own_clock_ = 0;
};

}  // namespace pmpi
