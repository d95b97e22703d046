#include "analyzer/core/waits/waits.hpp"

#include "analyzer/core/waits/dependency.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind unmatched_sends{"unmatched_sends", Severity::warning,
                                      "Messages were sent that no receive in the trace takes."};
constexpr AnomalyKind unmatched_receives{"unmatched_receives", Severity::warning,
                                         "Messages were received whose send is not in the trace."};
constexpr AnomalyKind incomplete_collectives{"incomplete_collectives", Severity::warning,
                                             "Collective operations lack some of their members."};
constexpr AnomalyKind inconsistent_collectives{
    "inconsistent_collectives", Severity::warning,
    "The members of collective operations disagree on what they called, so their waiting is not known."};
constexpr AnomalyKind clock_violations{
    "clock_violations", Severity::warning,
    "Messages seem to arrive before they were sent, so the clocks disagree and waiting times are off."};

struct Tally {
    MessageTotals messages;
    std::uint64_t incomplete = 0;
    std::uint64_t inconsistent = 0;
};

Tally apply_rules(Trace& trace, Mail<Dependency>& dependencies) {
    const CallStart last_finalize = latest_finalize(trace).call;
    const MessageMatching messages(trace);
    const CollectiveMatching collectives(trace);
    const LockContention locks(trace);
    const std::vector<Tally> tallies = per_rank(trace, [&](Rank& rank) {
        Outbox outbox(dependencies, rank.id);
        WaitRules rules(trace.definitions, rank, outbox);
        Tally tally;
        std::uint64_t violations = 0;
        const Unmatched unmatched = messages.each_message(rank, [&](const Message& message) {
            rules.message(message);
            if (message.kind != Message::Kind::data || !trace.window.contains(message.send.enter)) return;
            ++tally.messages.matched;
            tally.messages.bytes += message.bytes;
            violations += message.receive.leave < message.send.enter ? 1 : 0;
        });
        collectives.each_instance(rank, [&](const Instance& instance) {
            rules.collective(instance);
            if (!trace.window.contains(instance.members[0].part.begin)) return;
            tally.incomplete += instance.complete ? 0 : 1;
            tally.inconsistent += instance.consistent ? 0 : 1;
        });
        locks.apply(rank, rules);
        apply_thread_rules(trace, rank, outbox);
        if (const Call own = finalize_call(rank); own.exists()) rules.finalize(own, last_finalize);
        for (const Thread& thread : rank.threads) rules.last_call(thread);
        outbox.close();

        tally.messages.unmatched_sends = unmatched.sends;
        tally.messages.unmatched_receives = unmatched.receives;
        rank.anomalies.add(unmatched_receives, unmatched.receives);
        tally.messages.out_of_order = violations;
        rank.anomalies.add(clock_violations, violations);
        return tally;
    });
    Tally sum;
    for (const Tally& tally : tallies) {
        sum.messages.matched += tally.messages.matched;
        sum.messages.unmatched_sends += tally.messages.unmatched_sends;
        sum.messages.unmatched_receives += tally.messages.unmatched_receives;
        sum.messages.bytes += tally.messages.bytes;
        sum.messages.out_of_order += tally.messages.out_of_order;
        sum.incomplete += tally.incomplete;
        sum.inconsistent += tally.inconsistent;
    }
    return sum;
}

}  // namespace

Waits find_waits(Trace& trace, const Endings& /*has set Thread::last_wait*/) {
    Mail<Dependency> dependencies(trace.team, trace.rank_count());
    const Tally tally = apply_rules(trace, dependencies);
    dependencies.deliver();
    each_rank(trace, [&](Rank& rank) { select_waits(trace, rank, dependencies); });

    trace.anomalies.add(unmatched_sends, tally.messages.unmatched_sends);
    trace.anomalies.add(incomplete_collectives, tally.incomplete);
    trace.anomalies.add(inconsistent_collectives, tally.inconsistent);
    return {tally.messages};
}

void restrict_waits_to_window(Trace& trace) {
    if (trace.window == trace.extent) return;
    each_rank(trace, [&](Rank& rank) {
        for (Thread& thread : rank.threads) {
            Column<Wait> kept;
            for (Wait wait : thread.waits) {
                const Interval inside = Interval{wait.begin, wait.end}.within(trace.window);
                if (inside.empty()) continue;
                wait.amount = scaled(wait.amount, inside.length(), wait.end - wait.begin);
                wait.begin = inside.begin;
                wait.end = inside.end;
                kept.push_back(wait);
            }
            kept.seal();
            thread.waits = std::move(kept);
        }
    });
}

}  // namespace analyzer
