// Finds the time that calls spent waiting, and for whom.
#pragma once

#include <cstdint>
#include <string_view>

#include "analyzer/model/trace.hpp"

namespace analyzer {

struct Endings;

struct WaitDescription {
    std::string_view key;  // in the JSON
    std::string_view title;
    std::string_view explanation;
};

const WaitDescription& describe(WaitKind kind);

/// Whether a report has the kind among its waiting times. It has MPI's always, and others if the trace can hold them.
bool is_listed(WaitKind kind, const Definitions& definitions);

/// Blocking calls are known by their names in the C library.
bool accepts_connections(const Region& call);
bool sleeps(const Region& call);

/// Of the messages that were sent inside the window.
struct MessageTotals {
    std::uint64_t matched = 0;
    std::uint64_t unmatched_sends = 0;
    std::uint64_t unmatched_receives = 0;
    std::uint64_t bytes = 0;
    std::uint64_t out_of_order = 0;  // received before they were sent
};

/// The waits themselves are in Thread::waits.
struct Waits {
    MessageTotals messages;
};

/// Collective. Finds the dependencies between threads, and from them the waits of the whole run.
Waits find_waits(Trace& trace, const Endings& endings);

/// The thread's last event; or, for a server that is idle from then on, the end of its last work.
Time end_of_activity(const Thread& thread);

/// Cuts Thread::waits to the trace's window.
void restrict_waits_to_window(Trace& trace);

}  // namespace analyzer
