#include "analyzer/core/waits/waits.hpp"

#include <array>

#include "analyzer/core/waits/dependency.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind unmatched_sends{"unmatched_sends", Severity::warning,
                                      "Messages were sent that no receive in the trace takes."};

constexpr AnomalyKind incomplete_collectives{"incomplete_collectives", Severity::warning,
                                             "Collective operations lack some of their members."};
constexpr AnomalyKind inconsistent_collectives{
    "inconsistent_collectives", Severity::warning,
    "The members of collective operations disagree on what they called, so their waiting is not known."};

/// Collective. A new kind of dependency needs a matcher here.
std::vector<MatchCounts> match_all(Trace& trace, Mail<Dependency>& dependencies) {
    const std::array matchers{message_matcher(trace), collective_matcher(trace), window_lock_matcher(trace),
                              openmp_matcher(trace),  channel_matcher(trace),    process_matcher(trace),
                              device_matcher(trace),  ending_matcher(trace)};
    return per_rank(trace, [&](Rank& rank) {
        Matches found{trace.definitions, {dependencies, rank.id}};
        for (const Matcher& match : matchers) match(rank, found);
        found.outbox.close();
        return found.counts;
    });
}

}  // namespace

Waits find_waits(Trace& trace, const Endings& /*has set Thread::last_wait*/) {
    Mail<Dependency> dependencies(trace.team, trace.rank_count());
    MessageTotals sum;
    for (const MatchCounts& part : match_all(trace, dependencies)) {
        sum.matched += part.messages.matched;
        sum.unmatched_sends += part.messages.unmatched_sends;
        sum.unmatched_receives += part.messages.unmatched_receives;
        sum.bytes += part.messages.bytes;
        sum.out_of_order += part.messages.out_of_order;
        trace.anomalies.add(incomplete_collectives, part.incomplete_collectives);
        trace.anomalies.add(inconsistent_collectives, part.inconsistent_collectives);
    }
    trace.anomalies.add(unmatched_sends, sum.unmatched_sends);
    dependencies.deliver();
    each_rank(trace, [&](Rank& rank) { select_waits(trace, rank, dependencies); });
    return {sum};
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
