// Reading where a thread was at what time.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/model/trace.hpp"

namespace analyzer {

/// The enter of a call.
struct CallStart {
    ThreadId thread = none<ThreadId>;
    StepIndex step = no_step;
    Time enter = 0;
};

struct Call {
    ThreadId thread = none<ThreadId>;
    StepIndex step = no_step;
    Time enter = 0;
    Time leave = 0;

    bool exists() const { return step != no_step; }
    CallStart start() const { return {thread, step, enter}; }
};

/// A cursor on one thread's steps. It is fastest when each question is near the last.
class Timeline {
public:
    explicit Timeline(const Thread& thread, std::size_t buffer_size = store::block_size)
        : thread_(&thread), times_(thread.times, buffer_size), steps_(thread.steps, buffer_size) {}

    StepIndex size() const { return steps_.size(); }
    Time begin_of(StepIndex step) { return times_[step]; }
    Time end_of(StepIndex step) { return times_[step + 1]; }
    Step step(StepIndex step) { return steps_[step]; }
    NodeId node(StepIndex step) { return steps_[step].node(); }
    PathId path(StepIndex step) { return thread_->paths[node(step)]; }
    CallStart start(StepIndex step) { return {thread_->id, step, begin_of(step)}; }
    Call call(StepIndex step) {
        return step == no_step ? Call{} : Call{thread_->id, step, begin_of(step), end_of(step)};
    }

    /// The step that holds `time`, or else the nearest. There must be one.
    StepIndex step_at(Time time) {
        hint_ = times_.partition_point(hint_, [&](Time begin) { return begin <= time; });
        return std::clamp<std::uint64_t>(hint_, 1, size()) - 1;
    }

    /// Calls `visit(StepIndex, Interval)` with the part of each step that lies in `interval` and has some length.
    template <class Visit>
    void each_piece(Interval interval, Visit visit) {
        if (size() == 0) return;
        for (StepIndex at = step_at(interval.begin); at < size() && begin_of(at) < interval.end; ++at) {
            const Interval piece = Interval{begin_of(at), end_of(at)}.within(interval);
            if (!piece.empty()) visit(at, piece);
        }
    }

private:
    const Thread* thread_;
    Cursor<Time> times_;
    Cursor<Step> steps_;
    std::uint64_t hint_ = 0;
};

/// A cursor on records with a `begin` and an `end` that are in order and do not overlap.
template <class T>
class Overlaps {
public:
    explicit Overlaps(const Column<T>& column) : cursor_(column) {}

    /// Calls `visit(Interval, const T&)` with each part of `interval` that a record covers.
    template <class Visit>
    void each(Interval interval, Visit visit) {
        hint_ = cursor_.partition_point(hint_, [&](const T& item) { return item.end <= interval.begin; });
        for (std::uint64_t at = hint_; at < cursor_.size() && cursor_[at].begin < interval.end; ++at) {
            const T item = cursor_[at];
            if (const Interval part = interval.within({item.begin, item.end}); !part.empty()) visit(part, item);
        }
    }

    Duration covered(Interval interval) {
        Duration sum = 0;
        each(interval, [&](Interval part, const T&) { sum += part.length(); });
        return sum;
    }

    bool covers(Time time) { return covered({time - 1, time}) > 0; }

private:
    Cursor<T> cursor_;
    std::uint64_t hint_ = 0;
};

/// Finds the record of each step in a column that has one for some steps, as long as the steps ascend.
template <class Record>
class ByStep {
public:
    explicit ByStep(const Column<Record>& column) : records_(column) {}

    const Record* find(StepIndex step) {
        while (next_ < records_.size() && records_[next_].step < step) ++next_;
        return next_ < records_.size() && records_[next_].step == step ? &records_[next_] : nullptr;
    }

private:
    Cursor<Record> records_;
    std::uint64_t next_ = 0;
};

/// A timeline for each of Rank::threads.
inline std::vector<Timeline> timelines_of(const Rank& rank) {
    std::vector<Timeline> timelines;
    timelines.reserve(rank.threads.size());
    for (const Thread& thread : rank.threads)
        timelines.emplace_back(thread, std::max<std::size_t>(1024, store::block_size / rank.threads.size()));
    return timelines;
}

/// It does not exist if the rank never entered MPI_Finalize.
Call finalize_call(const Rank& rank);

struct LatestFinalize {
    CallStart call;     // its step is no_step if no rank got there
    bool by_all_ranks;  // every rank entered MPI_Finalize
};

/// Collective.
LatestFinalize latest_finalize(const Trace& trace);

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
