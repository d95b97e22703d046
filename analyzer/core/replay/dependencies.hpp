// Which calls cannot go on before which others have been reached.
#pragma once

#include <cstdint>

#include "analyzer/core/match/messages.hpp"

namespace analyzer {

/// One call's part in a dependency. A dependency is met when all its sources have been entered, and none of its targets
/// can end before then. A message has one of each. A collective takes two endpoints per member, and not one per pair.
struct Endpoint {
    enum class Role : std::uint8_t {
        start,  // a target that comes before all else in its step
        source,
        target,
        // Whether a send depends on its receive also turns on the kind of send, which only the sender's rank knows.
        target_if_synchronous,
        target_unless_buffered,
    };

    Time time;  // when a source was entered; for a target, when the dependency was met
    Time from;  // when a source takes effect; when a target began to wait
    std::uint64_t dependency;
    ThreadId thread;
    StepIndex step;  // no_step for the call that holds `time`
    union {
        std::uint32_t sources;  // how many the dependency has, for Role::target
        StepIndex send_step;    // for the two conditional roles, whose dependencies have one source
    };
    std::uint8_t hops;  // how many message latencies lie between the sources and this target
    Role role;
};
static_assert(sizeof(Endpoint) == 40);

/// Collective. Sends each rank its endpoints. A dependency that the measured times contradict is left out, and so is
/// one that an earlier probe for the same message implies.
void post_endpoints(const Trace& trace, Mail<Endpoint>& endpoints);

/// Whether a message's size makes its send wait until the receive is posted.
bool is_rendezvous(const Message& message);

/// Whether a thread's start depends on another thread, and is not fixed in time.
bool is_spawned(const Trace& trace, const Rank& rank, const Thread& thread);

}  // namespace analyzer
