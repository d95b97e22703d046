// The tables of all MPI calls and of the C library's blocking ones, read straight from the timelines.
#include <cmath>

#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/analyses/events/call_walk.hpp"

namespace analyzer {
namespace {

struct CallRow {
    RankId rank;
    std::uint32_t thread;
    std::string_view name;
    PathId path;
    Time begin, end;
    Duration time;
    bool averaged;
};

const EventTable<CallRow> each_call_table(
    "calls", "Each MPI call. HDF5 has the rows of `call_totals` under this name.",
    {{"rank", &CallRow::rank, Unit::id, rank_meaning},
     {"thread", &CallRow::thread, Unit::id, thread_meaning},
     {"name", &CallRow::name, Unit::text, "The MPI function"},
     {"path", &CallRow::path, Unit::id, path_meaning},
     {"begin", &CallRow::begin, Unit::seconds, "When it was entered"},
     {"end", &CallRow::end, Unit::seconds, "When it returned"},
     {"time", &CallRow::time, Unit::seconds, "Time in it, with waiting, and without calls nested in it"},
     {"averaged", &CallRow::averaged, Unit::other,
      "1 for a failed poll whose times are an even share of a run of them, which was recorded as one"}});

const EventTable<CallRow> blocking_calls_table = [] {
    EventTable<CallRow> table = each_call_table;
    table.name = "blocking_calls";
    table.rows =
        "Each call of the C library that may wait for a thread or a process. Those on files are in `io_calls`.";
    table.fields[find_column(table, "name").value()].meaning = "The function";
    return table;
}();

class CallsOfThread final : public Rows {
public:
    CallsOfThread(const Trace& trace, const Thread& thread, std::shared_ptr<const CallParts> parts, RegionKind kind)
        : trace_(trace), thread_(thread), parts_(std::move(parts)), kind_(kind) {}

    std::unique_ptr<RowReader> read(Period wanted) override {
        constexpr std::size_t small_buffer = 4096;
        // Seconds hold the nanoseconds of a long trace only roughly.
        constexpr Duration rounding = 16;
        const auto time_of = [&](double time) -> Time {
            const double longest = seconds(trace_.extent.length()) + 1;
            return trace_.extent.begin + std::llround(std::clamp(time, -1.0, longest) * 1e9);
        };
        const Interval interval{std::max(trace_.window.begin, time_of(wanted.from) - rounding),
                                std::min(trace_.window.end, time_of(wanted.to) + rounding)};
        return std::make_unique<Reader>(*this, interval, wanted == Period{} ? store::block_size : small_buffer);
    }

private:
    class Reader final : public OneRow {
    public:
        Reader(CallsOfThread& all, Interval wanted, std::size_t buffer_size)
            : OneRow(each_call_table, &current_),
              all_(all),
              wanted_(wanted),
              walk_(all.thread_, *all.parts_, all.trace_.window, wanted.begin, buffer_size) {
            current_.rank = all.trace_.definitions.rank_of(all.thread_.id);
            current_.thread = all.trace_.definitions.index_in_rank(all.thread_.id);
        }

        bool next() override {
            const Trace& trace = all_.trace_;
            for (;;) {
                if (++repeat_ >= call_.calls) {
                    if (!walk_.next(call_)) return false;
                    repeat_ = first_repeat();
                }
                Interval interval = call_.interval;
                current_.time = call_.time;
                current_.averaged = call_.calls > 1 || call_.between_calls > 0;
                if (current_.averaged) {
                    interval = share_of_run();
                    current_.time = interval.within(trace.window).length();
                }
                if (call_.interval.begin > wanted_.end) return false;
                const Region& region = trace.region_of(call_.path);
                if (interval.begin > wanted_.end || region.kind != all_.kind_) {
                    repeat_ = call_.calls;
                    continue;
                }
                if (interval.end < wanted_.begin) continue;
                if (interval.begin < trace.window.begin && current_.time == 0) continue;
                current_.name = region.name;
                current_.path = call_.path;
                current_.begin = interval.begin - trace.extent.begin;
                current_.end = interval.end - trace.extent.begin;
                return true;
            }
        }

        std::uint64_t id() const override {
            return repeat_ == 0 ? call_.step : all_.thread_.steps.size() + all_.polls_before(call_.poll) + repeat_;
        }

    private:
        /// No later than the first poll of the run that is wanted.
        std::uint64_t first_repeat() const {
            const Interval before = call_.interval.within({earliest_time, wanted_.begin});
            if (call_.calls == 1 || before.empty()) return 0;
            return std::max<std::int64_t>(0, scaled(call_.calls - 1, before.length(), call_.interval.length()) - 2);
        }

        /// The shares of a run add up to its time exactly.
        Interval share_of_run() const {
            const auto repeat = static_cast<std::int64_t>(repeat_);
            const Duration inside = call_.interval.length() - call_.between_calls;
            const Time base =
                call_.interval.begin + scaled(call_.between_calls, repeat, std::max<std::int64_t>(1, call_.calls - 1));
            return {base + scaled(inside, repeat, call_.calls), base + scaled(inside, repeat + 1, call_.calls)};
        }

        CallsOfThread& all_;
        Interval wanted_;
        CallWalk walk_;
        WalkedCall call_;
        std::uint64_t repeat_ = 0;
        CallRow current_{};
    };

    /// The calls that the earlier of Thread::polls stand for.
    std::uint64_t polls_before(std::uint64_t poll) {
        if (polls_before_.empty()) {
            std::uint64_t sum = 0;
            for (const Poll& each : thread_.polls) polls_before_.push_back(std::exchange(sum, sum + each.calls));
            polls_before_.seal();
        }
        if (poll != last_asked_.first) last_asked_ = {poll, polls_before_.at(poll)};
        return last_asked_.second;
    }

    const Trace& trace_;
    const Thread& thread_;
    std::shared_ptr<const CallParts> parts_;
    RegionKind kind_;
    Column<std::uint64_t> polls_before_;
    std::pair<std::uint64_t, std::uint64_t> last_asked_;
};

void write_calls_of_kind(TableSink& sink, const Trace& trace, const EventTable<CallRow>& table, RegionKind kind) {
    const auto parts = std::make_shared<const CallParts>(call_parts(trace));
    write_events(sink, trace, table, [&trace, parts, kind](const Rank& rank, Lanes<CallRow>& lanes) {
        for (const Thread& thread : rank.threads) {
            if (!thread.steps.empty()) lanes.add(std::make_unique<CallsOfThread>(trace, thread, parts, kind));
        }
    });
}

void write_each_call(TableSink& sink, const Trace& trace) {
    write_calls_of_kind(sink, trace, each_call_table, RegionKind::mpi);
}

void write_blocking_calls(TableSink& sink, const Trace& trace) {
    if (trace.definitions.has_blocking_calls)
        write_calls_of_kind(sink, trace, blocking_calls_table, RegionKind::blocking);
}

}  // namespace

void add_regions_table(Catalogue& all);
void add_operation_tables(Catalogue& all);
void add_stack_tables(Catalogue& all);

void add_events(Catalogue& all) {
    all.add_query_tables({&each_call_table}, write_each_call);
    all.add_query_tables({&blocking_calls_table}, write_blocking_calls);
    add_regions_table(all);
    add_operation_tables(all);
    add_stack_tables(all);
}

}  // namespace analyzer
