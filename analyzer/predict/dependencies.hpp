// Which calls cannot go on before which others have been reached.
#pragma once

#include <cstdint>

#include "analyzer/model/trace.hpp"
#include "analyzer/team/mail.hpp"

namespace analyzer {

/// A dependency is a gate: it opens when all its sources have been reached, and each of its needs waits for that.
/// A message has one of each, so a collective takes two contacts per member and not one per pair.
struct Contact {
    enum class Role : std::uint8_t {
        source,
        need,
        need_if_synchronous,  // of a small send, whose own rank knows what kind of send it is
        need_unless_buffered,
    };

    Time time;  // when the source was reached, or for a need when the gate opened
    Time from;  // when a need's call began to wait; when a source takes effect
    std::uint64_t gate;
    ThreadId thread;
    StepIndex step;         // no_step for the call that holds `time`
    StepIndex send_step;    // for the two conditional roles
    std::uint32_t sources;  // of the gate
    std::uint8_t hops;      // how many messages in a row it takes to pass the gate
    Role role;
};

/// Collective. Sends each rank its contacts. A dependency that the measured times contradict is left out, so the time
/// that it took stays as it was.
void post_contacts(const Trace& trace, Mail<Contact>& contacts);

/// Whether a thread's start depends on its rank's first thread, and is not fixed in time.
bool is_spawned(const Trace& trace, const Rank& rank, const Thread& thread);

}  // namespace analyzer
