// What the ranks waited for, what caused it, and the critical path. Each list shows only its largest entries.
#include <fmt/core.h>

#include <set>

#include <numeric>

#include "analyzer/analyses/catalogue/event_table.hpp"
#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/analyses/counters/work.hpp"
#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/analyses/kernel/report.hpp"
#include "analyzer/core/endings/endings.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

constexpr std::size_t longest_list = 4;
/// Entries below this part of their whole are left out.
constexpr double negligible = 0.01;

bool waiting_matters(const Summary& summary) {
    return summary.waiting > negligible / 10 * (summary.computing + summary.communicating + summary.file_io);
}

/// ", on rank 3" or ", most on rank 3"; nothing if no rank stands out.
std::string leader_text(const PathTotal& total, std::size_t ranks) {
    if (ranks == 1 || total.leading_time * 2 <= total.time) return "";
    return fmt::format(", {}on rank {}", total.leading_time == total.time ? "" : "mostly ", number(total.leading_rank));
}

void write_waits(Page& page, Symbols& symbols, const Summary& summary) {
    if (!waiting_matters(summary)) return;
    std::vector<std::size_t> kinds(wait_kind_count);
    std::iota(kinds.begin(), kinds.end(), 0);
    std::erase(kinds, static_cast<std::size_t>(WaitKind::idle));
    std::ranges::stable_sort(kinds, std::greater(),
                             [&](const std::size_t& one) { return summary.waits[one].sum.total(); });
    page.heading("What the ranks waited for");
    for (const std::size_t kind : std::span(kinds).first(longest_list)) {
        const WaitSummary& wait = summary.waits[kind];
        if (wait.per_path.empty() || wait.sum.total() < negligible * summary.waiting) break;
        const WaitDescription& description = describe(static_cast<WaitKind>(kind));
        page.line(time_and_percent(wait.sum.total(), summary.waiting),
                  fmt::format("{}: {}, {}in {}", description.title, description.explanation,
                              wait.per_path.size() > 1 ? "most " : "", symbols.describe(wait.per_path[0].path)));
    }
}

/// Call paths that have one name are one entry.
void write_paths(Page& page, const Trace& trace, Symbols& symbols, const std::vector<PathTotal>& totals, double whole,
                 const SampledCauses& causes) {
    constexpr std::size_t most_merged = 1000;
    struct Entry {
        std::string name;
        Duration time;
        std::map<RankId, Duration> leading;
    };
    std::vector<Entry> entries;
    double rest = 0;
    for (const PathTotal& total : totals) rest += seconds(total.time);
    for (const PathTotal& total : first_few(totals, most_merged)) {
        const auto cause = causes.of_path.find(total.path);
        const bool calls_mpi =
            is_mpi_rank(trace.definitions, total.leading_rank) && trace.paths[total.path].region != thread_region;
        const std::string name = cause == causes.of_path.end()
                                     ? symbols.describe(total.path)
                                     : (calls_mpi ? "code between MPI calls, above all " : "code, above all ") +
                                           causes.list[cause->second].stack[0].function;
        auto entry = std::ranges::find(entries, name, &Entry::name);
        if (entry == entries.end()) entry = entries.insert(entry, {name, 0, {}});
        entry->time += total.time;
        entry->leading[total.leading_rank] += total.leading_time;
    }
    sort_descending(entries, &Entry::time);
    for (const Entry& entry : first_few(entries, longest_list)) {
        if (seconds(entry.time) < negligible * whole) break;
        const auto [rank, time] =
            *std::ranges::max_element(entry.leading, {}, [](const auto& one) { return one.second; });
        page.line(time_and_percent(seconds(entry.time), whole),
                  entry.name + leader_text({none<PathId>, entry.time, rank, time}, trace.rank_count()));
        rest -= seconds(entry.time);
    }
    if (rest >= negligible * whole) page.line(time_and_percent(rest, whole), "is in smaller parts");
}

void write_causes(Page& page, const Trace& trace, Symbols& symbols, const Summary& summary, const Findings& findings,
                  const SampledCauses& causes) {
    const std::vector<PathTotal>& costs = summary.delay.per_path;
    if (!waiting_matters(summary) || costs.empty() || seconds(costs[0].time) < negligible * summary.waiting) return;
    // Several findings fill the screen, and tell of the same causes.
    if (findings.list.size() > 1 && seconds(summary.delay.unexplained) < summary.waiting / 10) return;
    page.heading("What caused the waiting: work that made others wait");
    write_paths(page, trace, symbols, costs, summary.waiting, causes);
    const double unended =
        summary.wait(WaitKind::deadlock).sum.total() + summary.wait(WaitKind::unfinished).sum.total();
    if (unended >= negligible * summary.waiting)
        page.line(time_and_percent(unended, summary.waiting), "is in calls that never returned: see how the job ended");
    if (const double rest = seconds(summary.delay.unexplained) - unended; rest >= negligible * summary.waiting)
        page.line(time_and_percent(rest, summary.waiting), "has no cause that the trace shows");
}

void write_critical_path(Page& page, const Trace& trace, Symbols& symbols, const Summary& summary,
                         const KernelResult& kernel, const SampledCauses& causes) {
    const PathSummary& path = summary.critical_path;
    if (path.interval.empty()) return;
    const double length = seconds(path.interval.length());
    page.heading(fmt::format("Critical path: the {} of work that set the length of the run", time_text(length)));
    write_paths(page, trace, symbols, path.per_path, length, causes);

    const auto write_leaders = [&](std::string_view lead, const Shares& shares) {
        std::string text;
        for (const Share& share : first_few(shares, longest_list)) {
            if (!text.empty() && seconds(share.time) < negligible * length) break;
            text +=
                fmt::format("{}{} {}", text.empty() ? "" : ", ", share.name, percent_text(seconds(share.time), length));
        }
        if (!text.empty()) page.line(lead, text);
    };
    write_leaders("  by sampled function, without callees: ", path.per_function);
    Shares ranks;
    for (std::uint32_t rank = 0; rank < path.sum.per_rank.size(); ++rank)
        ranks.push_back({fmt::format("rank {}:", rank), path.sum.per_rank[RankId{rank}]});
    sort_descending(ranks, &Share::time);
    if (ranks.size() > 1) write_leaders("  by rank: ", ranks);
    write_kernel_on_path(page, trace, symbols, summary, kernel);
}

const Table<CallTotal> calls_table("calls", "Each MPI function, over all ranks.",
                                   {{"function", &CallTotal::name, Unit::text, "Its name"},
                                    {"count", &CallTotal::count, Unit::count, "Calls"},
                                    {"time", &CallTotal::time, Unit::seconds, "Time in them, waiting included"}});

/// Those of the C library's blocking functions, or else those of MPI.
std::vector<CallTotal> call_totals(const Trace& trace, const Summary& summary, bool of_c_library) {
    std::set<std::string_view> blocking;
    for (const Region& region : trace.definitions.regions) {
        if (region.kind == RegionKind::blocking) blocking.insert(region.name);
    }
    std::vector<CallTotal> totals = summary.calls;
    std::erase_if(totals, [&](const CallTotal& call) { return blocking.contains(call.name) != of_c_library; });
    return totals;
}

void write_communication(JsonWriter& json, const Trace& trace, const Waits& waits, const Summary& summary) {
    json.key("calls").rows_by_name(calls_table, call_totals(trace, summary, false));
    json.key("blocking_calls").rows_by_name(calls_table, call_totals(trace, summary, true));
    json.key("messages").object([&] {
        json.key("matched").value(waits.messages.matched);
        json.key("unmatched_sends").value(waits.messages.unmatched_sends);
        json.key("unmatched_receives").value(waits.messages.unmatched_receives);
        json.key("bytes").value(waits.messages.bytes);
    });
    json.key("waits").object([&] {
        for (std::size_t kind = 0; kind < wait_kind_count; ++kind) {
            if (!is_listed(static_cast<WaitKind>(kind), trace.definitions)) continue;
            json.key(describe(static_cast<WaitKind>(kind)).key).object([&] {
                write_sum(json, summary.waits[kind].sum);
            });
        }
    });
}

void write_critical_path(JsonWriter& json, const Trace& trace, Symbols& symbols, const Summary& summary,
                         const KernelResult& kernel, const ContextProfile& contexts) {
    const PathSummary& path = summary.critical_path;
    json.key("critical_path").object([&] {
        json.key("length").time(path.interval.length());
        json.key("begin").time(path.interval.begin - trace.extent.begin);
        json.key("per_rank").times(path.sum.per_rank);
        json.key("per_region").shares(path.per_region);
        json.key("per_function").shares(path.per_function);
        json.key("inclusive").shares(largest_first(contexts.inclusive));
        json.key("per_callsite").shares(path.per_callsite);
        json.key("imbalance").shares(path.imbalance);
        write_kernel_on_path(json, trace, symbols, summary, kernel);
    });
}

void write_delay(JsonWriter& json, const Summary& summary) {
    const DelaySummary& delay = summary.delay;
    json.key("delay").object([&] {
        write_sum(json, delay.sum);
        json.key("unexplained").time(delay.unexplained);
        json.key("short_term").time(delay.short_term);
        json.key("long_term").time(delay.long_term);
        json.key("per_region").shares(delay.per_region);
        json.key("per_callsite").shares(delay.per_callsite);
    });
}

struct WaitOfThread {
    RankId rank;
    std::uint32_t thread;
    PathId path;
    std::string_view kind;
    Time begin, end;
    Duration time;
    RankId cause_rank;
};

const EventTable<WaitOfThread> waits_table(
    "waits", "Each wait.",
    {{"rank", &WaitOfThread::rank, Unit::id, rank_meaning},
     {"thread", &WaitOfThread::thread, Unit::id, thread_meaning},
     {"path", &WaitOfThread::path, Unit::id, path_meaning},
     {"kind", &WaitOfThread::kind, Unit::text, "As in the JSON's `waits`"},
     {"begin", &WaitOfThread::begin, Unit::seconds, "When it began"},
     {"end", &WaitOfThread::end, Unit::seconds, "When it ended"},
     {"time", &WaitOfThread::time, Unit::seconds, "Its length, less the work between polls"},
     {"cause_rank", &WaitOfThread::cause_rank, Unit::id, "The rank that ended it"}});

struct PathSegment {
    RankId rank;
    std::uint32_t thread;
    Time begin, end;
};

const EventTable<PathSegment> critical_path_table(
    "critical_path", "Each stretch of the critical path on one thread. HDF5 has them in the order of time.",
    {{"rank", &PathSegment::rank, Unit::id, rank_meaning},
     {"thread", &PathSegment::thread, Unit::id, thread_meaning},
     {"begin", &PathSegment::begin, Unit::seconds, "When it began"},
     {"end", &PathSegment::end, Unit::seconds, "When it ended"}});

void write_call_totals(TableSink& sink, const Trace& trace, const Summary& summary) {
    sink.write(calls_table, call_totals(trace, summary, false));
}

void write_waits(TableSink& sink, const Trace& trace, const CriticalPath& /*has cut the waits to the window*/) {
    const auto add_lanes = [&trace](const Rank& rank, Lanes<WaitOfThread>& lanes) {
        const Definitions& definitions = trace.definitions;
        const Time start = trace.extent.begin;
        for (const Thread& thread : rank.threads) {
            lanes.add(thread.waits, [&, start](const Wait& wait) {
                return WaitOfThread{rank.id,
                                    definitions.index_in_rank(thread.id),
                                    thread.paths[wait.node],
                                    describe(wait.kind).key,
                                    wait.begin - start,
                                    wait.end - start,
                                    wait.amount,
                                    wait.cause == none<ThreadId> ? none<RankId> : definitions.rank_of(wait.cause)};
            });
        }
    };
    WaitOfThread widest{};
    widest.kind = describe(WaitKind::nonblocking_collective).key;
    write_events(sink, trace, waits_table, add_lanes, widest);
}

void write_critical_path(TableSink& sink, const Trace& trace, const CriticalPath&) {
    const auto segment_of = [&trace](const Thread& thread, Interval part) {
        return PathSegment{trace.definitions.rank_of(thread.id), trace.definitions.index_in_rank(thread.id),
                           part.begin - trace.extent.begin, part.end - trace.extent.begin};
    };
    if (dynamic_cast<EventSink*>(&sink) != nullptr) {
        return write_events(sink, trace, critical_path_table, [=](const Rank& rank, Lanes<PathSegment>& lanes) {
            for (const Thread& thread : rank.threads)
                lanes.add(thread.critical_path, [=, &thread](Interval part) { return segment_of(thread, part); });
        });
    }
    const auto segments = send_to_leader<PathSegment>(trace, [&](const Rank& rank, const auto& post) {
        for (const Thread& thread : rank.threads) {
            for (const Interval& part : thread.critical_path) post(segment_of(thread, part));
        }
    });
    sink.stream(critical_path_table,
                [&](const auto& add) { segments->each_sorted(0, std::mem_fn(&PathSegment::begin), add); });
}

}  // namespace

using WaitPattern = void(PatternSearch& search);
WaitPattern find_polling, find_wrong_order, find_serialization;
void find_slow_node(PatternSearch& search, const WorkProfile& work);
void find_load_imbalance(PatternSearch& search, const WorkProfile& work);
WaitPattern find_contended_mutexes, find_contended_gil, find_outside_waits;
void find_slow_calls(PatternSearch& search, const Endings& endings);
void find_bottlenecks(PatternSearch& search, const ContextProfile& contexts);
void add_handovers(Catalogue& all);

void add_waits(Catalogue& all) {
    all.add_pattern(Cause::node, find_slow_node);
    all.add_pattern(Cause::threads, find_contended_mutexes);
    all.add_pattern(Cause::threads, find_contended_gil);
    all.add_pattern(Cause::threads, find_outside_waits);
    all.add_pattern(Cause::threads, find_bottlenecks);
    all.add_pattern(Cause::polling, find_polling);
    all.add_pattern(Cause::messages, find_wrong_order);
    all.add_pattern(Cause::work, find_serialization);
    all.add_pattern(Cause::work, find_load_imbalance);
    all.add_pattern(Cause::work, find_slow_calls);
    add_handovers(all);
    all.add_text(write_waits);
    all.add_text(write_causes);
    all.add_text(write_critical_path);
    all.add_json(write_communication);
    all.add_json(write_critical_path);
    all.add_json(write_delay);
    all.add_tables({&calls_table}, write_call_totals);
    all.add_tables({&waits_table}, write_waits);
    all.add_tables({&critical_path_table}, write_critical_path);
}

}  // namespace analyzer
