// When a thread waits in a blocking call of the C library, and when that is only idle time.
#include "analyzer/core/waits/stream_rules.hpp"

namespace analyzer {
namespace {

/// A lock or a thread passes from whoever gave it up last.
class MemoryRules {
public:
    explicit MemoryRules(Matches& found) : found_(found) {}

    void take(const ChannelUse& use) {
        const bool is_given = given_.step != no_step && given_.thread != use.call.thread;
        // Only a release that others wait for is recorded, so an earlier one need not be the last.
        const bool was_awaited = is_given && given_.enter > use.call.enter;
        switch (use.action) {
        case Action::begin:
            if (is_given) found_.start(use.call.start(), given_);
            break;
        case Action::join:
            if (is_given) found_.link(WaitKind::wait_for_thread, use.call, given_);
            break;
        case Action::lock:
            if (was_awaited) found_.link(WaitKind::wait_for_lock, use.call, given_);
            break;
        case Action::wake:
            if (was_awaited) found_.link(use.by_helper ? WaitKind::idle : WaitKind::wait_for_signal, use.call, given_);
            break;
        default: given_ = use.call.start();
        }
    }

private:
    Matches& found_;
    CallStart given_;
};

void match_channels(const ChannelMatching& matching, const Rank& host, Matches& found) {
    std::optional<StreamRules> stream;
    std::optional<MemoryRules> memory;
    std::optional<std::uint64_t> channel;
    matching.each_use(host, [&](const ChannelUse& use) {
        if (std::exchange(channel, use.channel) != use.channel) {
            if (stream) stream->finish();
            stream.reset();
            if (medium_of(use.channel) == Medium::memory) {
                memory.emplace(found);
            } else {
                stream.emplace(found);
            }
        }
        stream ? stream->take(use) : memory->take(use);
    });
    if (stream) stream->finish();
}

/// A write waits only if its reader shows that, and a sleep is time that the program chose to spend.
bool waits_for_an_event(const Region& call) {
    return call.kind == RegionKind::blocking && !call.name.starts_with("write") && !call.name.starts_with("send") &&
           !sleeps(call);
}

bool is_server(const Trace& trace, const Rank& rank) {
    const auto accepts = [&](PathId path) { return accepts_connections(trace.region_of(path)); };
    return std::ranges::any_of(rank.threads,
                               [&](const Thread& one) { return std::ranges::any_of(one.paths, accepts); });
}

/// A call that nothing in the trace ended, such as a poll that timed out, has waited all the same.
void add_fallbacks(const Trace& trace, const Rank& rank, Matches& found) {
    const bool serves = is_server(trace, rank);
    for (const Thread& thread : rank.threads) {
        const bool is_helper = !thread.acts_for_rank(trace.definitions);
        IdVector<NodeId, std::uint8_t> waits;
        for (const PathId path : thread.paths) {
            const Region& call = trace.region_of(path);
            waits.add(waits_for_an_event(call) || (is_helper && sleeps(call)));
        }
        if (std::ranges::count(waits, 1) == 0 || !thread.takes_part(trace.definitions)) continue;
        Timeline timeline(thread);
        for (StepIndex step = 0; step < timeline.size(); ++step) {
            if (waits[timeline.node(step)] == 0) continue;
            found.add_unended(serves || is_helper ? WaitKind::idle : WaitKind::wait_outside, timeline.call(step),
                              Dependency::Use::fallback);
        }
    }
}

}  // namespace

bool accepts_connections(const Region& call) {
    return call.kind == RegionKind::blocking && call.name.starts_with("accept");
}

bool sleeps(const Region& call) {
    return call.kind == RegionKind::blocking && call.name.ends_with("sleep");
}

Matcher channel_matcher(const Trace& trace) {
    return [&trace, matching = std::make_shared<ChannelMatching>(trace)](Rank& rank, Matches& found) {
        match_channels(*matching, rank, found);
        if (trace.definitions.has_blocking_calls) add_fallbacks(trace, rank, found);
    };
}

Time end_of_activity(const Thread& thread) {
    // What it does on being told to end, and between its timeouts, is little beside the time that it is idle.
    constexpr Duration least_idle_per_work = 4;
    Time end = thread.extent().end;
    Duration idle = 0;
    Cursor<Wait> waits(thread.waits, 1024);
    for (std::uint64_t at = waits.size(); at-- > 0;) {
        const Wait wait = waits[at];
        if (wait.kind != WaitKind::idle || wait.cause != none<ThreadId>) break;
        idle += wait.amount;
        if (idle >= least_idle_per_work * (thread.extent().end - wait.begin - idle)) end = wait.begin;
    }
    return end;
}

}  // namespace analyzer
