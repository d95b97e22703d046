// Counters as they are plotted over time.
#pragma once

#include <optional>

#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Calls `visit(CounterId, Interval, double)` for the time between each two values of a counter, cut to the trace's
/// window. The number is a rate per second, or the earlier value of a counter that is a level. The last level holds
/// until the thread ends.
template <class Visit>
void each_counter_level(const Trace& trace, const Thread& thread, Visit visit) {
    if (thread.counter_values.empty()) return;
    IdVector<CounterId, std::optional<CounterValue>> latest(trace.definitions.counters.size());
    for (const CounterValue& now : thread.counter_values) {
        const std::optional<CounterValue> last = std::exchange(latest[now.counter], now);
        const Interval shown = last ? Interval{last->time, now.time}.within(trace.window) : Interval{};
        if (shown.empty()) continue;
        const Counter::Mode mode = trace.definitions.counters[now.counter].mode;
        // A total that falls has started again.
        const bool continues = mode == Counter::Mode::accumulated && now.value >= last->value;
        const double rate = (continues ? now.value - last->value : now.value) / seconds(now.time - last->time);
        visit(now.counter, shown, mode == Counter::Mode::absolute ? last->value : rate);
    }
    if (thread.times.empty()) return;
    const Time end = Cursor<Time>(thread.times)[thread.times.size() - 1];
    for (const std::optional<CounterValue>& last : latest) {
        if (!last || trace.definitions.counters[last->counter].mode != Counter::Mode::absolute) continue;
        const Interval shown = Interval{last->time, end}.within(trace.window);
        if (!shown.empty()) visit(last->counter, shown, last->value);
    }
}

}  // namespace analyzer
