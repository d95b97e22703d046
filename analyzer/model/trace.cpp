#include "analyzer/model/trace.hpp"

#include "analyzer/model/timeline.hpp"

namespace analyzer {

std::uint64_t Trace::wait_count() const {
    std::uint64_t count = 0;
    for (const Rank& rank : ranks) {
        for (const Thread& thread : rank.threads) count += thread.waits.size();
    }
    return count;
}

void retime(Rank& rank, const CorrectedTime& corrected) {
    for (Thread& thread : rank.threads) {
        const auto correct = [&](Time& time) { time = corrected(thread, time); };
        thread.times.update_all(correct);
        thread.event_times.update_all(correct);
        thread.instants.update_all([&](Instant& instant) { correct(instant.time); });
        thread.counter_values.update_all([&](CounterValue& value) { correct(value.time); });
        thread.kernel_spans.update_all([&](KernelSpan& span) {
            correct(span.begin);
            correct(span.end);
        });
    }
    rank.parts.retime(rank, corrected);
    rank.team_events.update_all(
        [&](TeamEvent& event) { event.time = corrected(rank.threads[event.thread], event.time); });
    rank.collectives.update_all([&](Collective& collective) {
        collective.begin = corrected(rank.threads[collective.start_thread], collective.begin);
        collective.waiting_from = corrected(rank.threads[collective.done_thread], collective.waiting_from);
        collective.end = corrected(rank.threads[collective.done_thread], collective.end);
    });
}

Call finalize_call(const Rank& rank) {
    for (const Thread& thread : rank.threads) {
        if (thread.finalize != no_step)
            return {thread.id, thread.finalize, thread.times.at(thread.finalize), thread.times.at(thread.finalize + 1)};
    }
    return {};
}

LatestFinalize latest_finalize(const Trace& trace) {
    LatestFinalize latest{{}, true};
    for (const Call& call : per_rank(trace, finalize_call)) {
        latest.by_all_ranks = latest.by_all_ranks && call.exists();
        if (call.exists() && (latest.call.step == no_step || call.enter > latest.call.enter))
            latest.call = call.start();
    }
    return latest;
}

}  // namespace analyzer
