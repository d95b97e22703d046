// Ties each kernel and copy to its launch, to what it follows, and to the calls that wait for it.
//
// mpirecord numbers the launches, and names by those numbers what each operation and each call waits for. In other
// traces, and where records were lost, the times tell: a call waits for the last operation that had ended when it
// returned, and an operation that starts late, just as one on another stream ends, has waited for that one.
#include <algorithm>
#include <deque>
#include <tuple>

#include "analyzer/import/otf2/device_notes.hpp"
#include "analyzer/import/otf2/launch_queues.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {
namespace {

constexpr AnomalyKind unseen_launches{
    "gpu_launches_missing", Severity::note,
    "The trace lacks the launches of some kernels and copies, so they are tied to the host by their times alone."};
constexpr AnomalyKind unseen_kernels{"gpu_kernels_missing", Severity::warning,
                                     "Kernels were launched that the trace does not hold."};

/// An idle stream starts an operation sooner than this after its launch.
constexpr Duration longest_launch_latency = 50'000;
/// A launch of a kernel that returns at once takes less than this.
constexpr Duration longest_quick_launch = 200'000;

/// A driver queues more operations than this before a launch blocks.
constexpr std::uint64_t shortest_full_queue = 64;
/// Interruptions cut a thread's spinning into runs of polls. So many of the latest belong to the wait.
constexpr std::size_t most_runs_of_polls = 4096;

constexpr std::uint64_t no_number = UINT64_MAX;

struct TimedOperation {
    Time begin;
    Time end;
    Time launched;  // `begin` until the launch is known
    std::uint64_t number;
    std::uint64_t bytes;
    StepPlace place;
    bool is_copy;
};

struct NumberedCall {
    std::uint64_t number;
    HostCall call;
};

/// A sorted column, and a cursor that searches near its last find.
template <class T>
class SortedColumn {
public:
    template <class Source>
    void fill(Source& sorter) {
        sorter.drain([&](const T& item) { column_.push_back(item); });
        column_.seal();
        cursor_.emplace(column_, 4096);
    }
    /// The last one with that number.
    std::optional<T> find(std::uint64_t number) {
        hint_ = cursor_->partition_point(hint_, [&](const T& item) { return item.number <= number; });
        return hint_ > 0 && (*cursor_)[hint_ - 1].number == number ? std::optional((*cursor_)[hint_ - 1])
                                                                   : std::nullopt;
    }

private:
    Column<T> column_;
    std::optional<Cursor<T>> cursor_;
    std::uint64_t hint_ = 0;
};

class NoteCursor {
public:
    explicit NoteCursor(const Column<DeviceNote>& notes) : notes_(notes, 1024) {}

    template <class Visit>
    void each(StepIndex step, DeviceNote::Kind kind, Visit visit) {
        hint_ = notes_.partition_point(hint_, [&](const DeviceNote& note) { return note.step < step; });
        for (std::uint64_t at = hint_; at < notes_.size() && notes_[at].step == step; ++at) {
            if (notes_[at].kind == kind) visit(notes_[at].value);
        }
    }
    std::uint64_t value(StepIndex step, DeviceNote::Kind kind, std::uint64_t absent) {
        each(step, kind, [&](std::uint64_t found) { absent = found; });
        return absent;
    }

private:
    Cursor<DeviceNote> notes_;
    std::uint64_t hint_ = 0;
};

class DeviceTies {
public:
    DeviceTies(const Trace& trace, Rank& rank, const std::vector<Column<DeviceNote>>& notes)
        : trace_(trace), rank_(rank), work_(rank.parts.get<DeviceWork>()) {
        for (const Column<DeviceNote>& column : notes) notes_.emplace_back(column);
    }

    void run() {
        collect_calls();
        tie_operations();
        tie_waiting_calls();
        work_.operations.seal();
        work_.links.seal();
    }

private:
    struct StreamState {
        Column<TimedOperation> operations;
        std::optional<TimedOperation> last;
        std::optional<Cursor<TimedOperation>> cursor;
        std::uint64_t hint = 0;
        std::pair<StepIndex, std::uint16_t> awaited{no_step, 0};  // the last operation, and by which thread
    };

    bool is_stream(const Thread& thread) const { return trace_.definitions.threads[thread.id].is_stream; }
    void link(StepPlace from, StepPlace to, DeviceLink::Kind kind) { work_.links.push_back({from, to, kind}); }

    void collect_calls() {
        const auto earlier = [](const HostCall& a, const HostCall& b) { return a.enter < b.enter; };
        const auto lower = [](const NumberedCall& a, const NumberedCall& b) { return a.number < b.number; };
        Sorter<HostCall, decltype(earlier)> by_time(earlier);
        Sorter<NumberedCall, decltype(lower)> by_number(lower);
        const bool without_driver = std::ranges::none_of(rank_.threads[0].paths, [&](PathId path) {
            const Region& region = trace_.region_of(path);
            return device_call_of(region, false) == DeviceCall::launch;
        });
        for (std::uint16_t index = 0; index != rank_.threads.size(); ++index) {
            if (is_stream(rank_.threads[index])) continue;
            each_call(index, without_driver, [&](const HostCall& call, std::uint64_t number) {
                Thread& thread = rank_.threads[index];
                thread.is_helper |= !thread.takes_part(trace_.definitions);
                by_time.add(call);
                if (number != no_number) by_number.add({number, call});
            });
        }
        by_time.drain([&](const HostCall& call) { calls_.push_back(call); });
        calls_.seal();
        launches_.fill(by_number);
    }

    template <class Visit>
    void each_call(std::uint16_t index, bool without_driver, Visit visit) {
        using enum DeviceCall;
        const Thread& thread = rank_.threads[index];
        IdVector<NodeId, DeviceCall> of_node;
        for (const PathId path : thread.paths) of_node.add(device_call_of(trace_.region_of(path), without_driver));
        Timeline timeline(thread);
        DeviceCall before = other;
        for (StepIndex step = 0; step < timeline.size(); ++step) {
            const DeviceCall does = of_node[timeline.node(step)];
            if (does == other && trace_.region_of(timeline.path(step)).kind != RegionKind::gpu_call) continue;
            const std::uint64_t number = notes_[index].value(step, DeviceNote::Kind::launch, no_number);
            if (does == other && number == no_number) continue;
            const auto stream =
                static_cast<std::uint16_t>(notes_[index].value(step, DeviceNote::Kind::stream, any_stream));
            visit(HostCall{timeline.begin_of(step), timeline.end_of(step), {step, index}, stream, does}, number);
            work_.launches += does == launch ? 1 : 0;
            work_.synced_launches += std::exchange(before, does) == launch && does >= event_sync ? 1 : 0;
        }
    }

    /// So that the first launch, like any other, comes during a pause of its stream.
    void start_with_rank(Thread& stream) const {
        if (stream.steps.size() < 2 || rank_.threads[0].steps.empty()) return;
        const Time start = std::min(stream.extent().begin, rank_.threads[0].extent().begin);
        for (const StepIndex step : {0, 1}) stream.times.update(step, [&](Time& begin) { begin = start; });
    }

    Column<TimedOperation> collect_operations() {
        const auto earlier = [](const TimedOperation& a, const TimedOperation& b) { return a.begin < b.begin; };
        const auto lower = [](const TimedOperation& a, const TimedOperation& b) {
            return std::tie(a.number, a.end) < std::tie(b.number, b.end);
        };
        Sorter<TimedOperation, decltype(earlier)> by_time(earlier);
        Sorter<TimedOperation, decltype(lower)> by_number(lower);
        for (std::uint16_t index = 0; index != rank_.threads.size(); ++index) {
            if (!is_stream(rank_.threads[index])) continue;
            start_with_rank(rank_.threads[index]);
            Timeline timeline(rank_.threads[index]);
            for (StepIndex step = 1; step < timeline.size(); ++step) {
                const Region& region = trace_.region_of(timeline.path(step));
                if (region.does != Does::on_device || !timeline.step(step).entered) continue;
                const TimedOperation operation{timeline.begin_of(step),
                                               timeline.end_of(step),
                                               timeline.begin_of(step),
                                               notes_[index].value(step, DeviceNote::Kind::launch, no_number),
                                               notes_[index].value(step, DeviceNote::Kind::bytes, 0),
                                               {step, index},
                                               region.kind == RegionKind::gpu_copy};
                by_time.add(operation);
                if (operation.number != no_number) by_number.add(operation);
                streams_.try_emplace(index);
            }
        }
        numbered_.fill(by_number);
        Column<TimedOperation> sorted;
        by_time.drain([&](const TimedOperation& operation) { sorted.push_back(operation); });
        return sorted;
    }

    void tie_operations() {
        const Column<TimedOperation> operations = collect_operations();
        LaunchQueues::Counts counts{};
        for (const TimedOperation& operation : operations) ++counts.at(operation.is_copy ? 1 : 0);
        const auto kernels = static_cast<std::uint64_t>(counts[0]);
        LaunchQueues queues(calls_, streams_.size() == 1, counts);
        std::uint64_t unseen = 0;
        for (TimedOperation operation : operations) {
            std::optional<HostCall> launch;
            if (!trace_.definitions.from_mpirecord) {
                launch = queues.take(operation.place.thread, operation.is_copy, {operation.begin, operation.end});
            } else if (const auto found = launches_.find(operation.number)) {
                launch = found->call;
            }
            if (launch) operation.launched = launch->enter;
            tie(operation, launch);
            unseen += launch ? 0 : 1;
            work_.operations.push_back({operation.bytes, operation.place, launch ? launch->place : StepPlace{}});
            StreamState& stream = streams_[operation.place.thread];
            stream.operations.push_back(operation);
            stream.last = operation;
        }
        for (auto& [index, stream] : streams_) {
            stream.operations.seal();
            stream.cursor.emplace(stream.operations, 1024);
        }
        rank_.anomalies.add(unseen_launches, unseen);
        // mpirecord counts its own losses, and has the launches that only build a graph.
        if (!trace_.definitions.from_mpirecord && work_.launches > kernels)
            rank_.anomalies.add(unseen_kernels, work_.launches - kernels);
    }

    void tie(const TimedOperation& operation, const std::optional<HostCall>& launch) {
        using Kind = DeviceLink::Kind;
        const std::optional<TimedOperation>& before = streams_[operation.place.thread].last;
        Time ready = before ? before->end : std::min(operation.begin, rank_.threads[0].extent().begin);
        if (launch) {
            const bool waited = operation.end <= launch->leave &&
                                (operation.is_copy || launch->leave - launch->enter > longest_quick_launch);
            const bool may_wait_for_room =
                before && before->end > launch->leave && launch->leave - launch->enter > longest_launch_latency;
            bool blocks = waited || may_wait_for_room || launch->does == DeviceCall::blocking_copy;
            notes_[launch->place.thread].each(launch->place.step, DeviceNote::Kind::awaits,
                                              [&](std::uint64_t) { blocks = true; });
            link(launch->place, operation.place, blocks ? Kind::blocking_launch : Kind::launch);
            if (waited) link(operation.place, launch->place, Kind::wait);
            ready = std::max(ready, blocks ? launch->enter : launch->leave);
            notes_[launch->place.thread].each(launch->place.step, DeviceNote::Kind::follows, [&](std::uint64_t number) {
                const auto other = numbered_.find(number);
                if (!other || other->place.thread == operation.place.thread || other->begin >= operation.begin) return;
                link(other->place, operation.place, Kind::order);
                ready = std::max(ready, other->end);
            });
        }
        if (operation.begin - ready <= longest_launch_latency) return;
        const TimedOperation* rival = nullptr;
        for (const auto& [index, stream] : streams_) {
            if (stream.last && stream.last->end <= operation.begin && (!rival || stream.last->end > rival->end))
                rival = &*stream.last;
        }
        const Duration longest_pause = launch ? (operation.begin - ready) / 2 : longest_launch_latency;
        if (rival && rival->end > ready && operation.begin - rival->end < longest_pause) {
            link(rival->place, operation.place, Kind::order);
        } else if (!launch) {
            link({}, operation.place, Kind::unseen_launch);
        }
    }

    void tie_waiting_calls() {
        std::vector<std::deque<HostCall>> failed_polls(rank_.threads.size());  // since each thread's last other call
        for (const HostCall& call : calls_) {
            std::deque<HostCall>& polls = failed_polls[call.place.thread];
            std::optional<Time> named_end;
            bool lost = false;
            notes_[call.place.thread].each(call.place.step, DeviceNote::Kind::awaits, [&](std::uint64_t number) {
                const auto operation = numbered_.find(number);
                lost |= !operation;
                if (!operation) return;
                for (const HostCall& poll : polls) {
                    if (call.does == DeviceCall::poll && poll.enter < operation->end) await(poll, *operation);
                }
                await(call, *operation);
                named_end = std::max(named_end.value_or(call.enter), operation->end);
            });
            if (call.does == DeviceCall::poll && !named_end && !lost) {
                if (polls.size() == most_runs_of_polls) polls.pop_front();
                polls.push_back(call);
                continue;
            }
            polls.clear();
            if (call.does == DeviceCall::launch || call.does == DeviceCall::copy) await_room(call);
            if (call.does < DeviceCall::blocking_copy) continue;
            if (lost || !named_end) {
                await_by_time(call);
            } else {
                await_unnamed(call, *named_end);
            }
        }
    }

    /// A call that lasts well beyond what it names, and returns just as another operation ends, has waited for that.
    /// CUDA's default stream waits for the others so, and the driver makes some launches by itself.
    void await_unnamed(const HostCall& call, Time named_end) {
        if (call.leave - named_end <= 2 * longest_launch_latency) return;
        for (auto& [index, stream] : streams_) {
            const std::optional<TimedOperation> last = last_ended(stream, call);
            if (last && call.leave - last->end < longest_launch_latency) await(call, *last);
        }
    }

    /// A slow launch behind a long queue has waited for room, which the last operation that ended has made.
    void await_room(const HostCall& call) {
        if (call.leave - call.enter <= longest_launch_latency) return;
        for (auto& [index, stream] : streams_) {
            const std::optional<TimedOperation> last = last_ended(stream, call);
            const std::uint64_t later = stream.hint + shortest_full_queue;
            if (last && last->end > call.enter && later < stream.operations.size() &&
                (*stream.cursor)[later].launched <= call.enter)
                await(call, *last);
        }
    }

    void await_by_time(const HostCall& call) {
        std::optional<TimedOperation> latest;
        for (auto& [index, stream] : streams_) {
            if (call.does == DeviceCall::stream_sync && call.stream != any_stream && call.stream != index) continue;
            const std::optional<TimedOperation> last = last_ended(stream, call);
            if (last && call.does == DeviceCall::device_sync) await(call, *last);
            if (last && (!latest || last->end > latest->end)) latest = last;
        }
        if (!latest || call.does == DeviceCall::device_sync) return;
        // Our own trace would have named an operation that was over before the call.
        if (!trace_.definitions.from_mpirecord || latest->end > call.enter) await(call, *latest);
    }

    /// The last operation that had ended when the call returned, as far as the clocks tell.
    static std::optional<TimedOperation> last_ended(StreamState& stream, const HostCall& call) {
        Cursor<TimedOperation>& operations = *stream.cursor;
        stream.hint = operations.partition_point(
            stream.hint, [&](const TimedOperation& operation) { return operation.end <= call.leave; });
        if (stream.hint < operations.size()) {
            const TimedOperation& next = operations[stream.hint];
            if (next.launched <= call.enter && next.begin < call.leave && next.end <= call.leave + device_clock_error)
                return next;
        }
        return stream.hint == 0 ? std::nullopt : std::optional(operations[stream.hint - 1]);
    }

    void await(const HostCall& call, const TimedOperation& operation) {
        const std::pair wanted{operation.place.step, call.place.thread};
        const bool is_known = std::exchange(streams_[operation.place.thread].awaited, wanted) == wanted;
        if (operation.begin <= call.leave && (!is_known || operation.end > call.enter))
            link(operation.place, call.place, DeviceLink::Kind::wait);
    }

    const Trace& trace_;
    Rank& rank_;
    DeviceWork& work_;
    std::vector<NoteCursor> notes_;  // by thread
    Column<HostCall> calls_;         // in the order of their enters
    SortedColumn<NumberedCall> launches_;
    SortedColumn<TimedOperation> numbered_;
    std::map<std::uint16_t, StreamState> streams_;  // those with operations
};

}  // namespace

void tie_device_work(const Trace& trace, Rank& rank) {
    if (!rank.parts.find<DeviceNotes>()) return;
    const std::vector<Column<DeviceNote>> notes = std::move(rank.parts.get<DeviceNotes>().of_thread);
    if (trace.definitions.has_devices()) DeviceTies(trace, rank, notes).run();
}

}  // namespace analyzer
