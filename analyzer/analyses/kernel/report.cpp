#include "analyzer/analyses/kernel/report.hpp"

#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/kernel/stall.hpp"

namespace analyzer {
namespace {

using Named = std::map<std::string, Duration>;

std::uint64_t count_notes(const KernelResult& kernel, NoteKind kind) {
    std::uint64_t count = 0;
    for (const NoteRow& row : kernel.notes) count += row.kind == kind ? row.count : 0;
    return count;
}

void write_state(JsonWriter& json, const Trace& trace, Symbols& symbols, const KernelResult& kernel,
                 KernelState state) {
    Sum sum{IdVector<RankId, Duration>(trace.rank_count())};
    Sum waiting = sum;
    std::uint64_t count = 0;
    Named details;
    for (const KernelRow& row : kernel.rows) {
        if (row.state != state) continue;
        sum.per_rank[row.rank] += row.time;
        waiting.per_rank[row.rank] += row.while_waiting;
        count += row.count;
        details[name_of_detail(trace, row.detail)] += row.time;
    }
    const std::uint64_t major = count_notes(kernel, NoteKind::major_fault);
    json.key(key_of(state)).object([&] {
        write_sum(json, sum);
        json.key("count").value(state == KernelState::page_faults ? count_notes(kernel, NoteKind::page_fault) + major
                                                                  : count);
        json.key("while_waiting").value(waiting.total());
        if (state == KernelState::preempted) {
            json.key("by").shares(notes_by_name(kernel, trace, symbols, NoteKind::ran_instead, &NoteRow::time));
        } else if (state == KernelState::page_faults) {
            json.key("major").value(major);
        } else {
            json.key("by").shares(largest_first(details));
        }
        if (state != KernelState::blocked) return;
        json.key("found_in").pairs(notes_by_name(kernel, trace, symbols, NoteKind::blocked_in, &NoteRow::count));
        json.key("woken_by").pairs(notes_by_name(kernel, trace, symbols, NoteKind::woken_by, &NoteRow::count));
    });
}

void write_count(JsonWriter& json, const Trace& trace, const KernelResult& kernel, NoteKind kind) {
    IdVector<RankId, std::uint64_t> counts(trace.rank_count());
    for (const NoteRow& row : kernel.notes) counts[row.rank] += row.kind == kind ? row.count : 0;
    json.object([&] {
        json.key("count").value(count_notes(kernel, kind));
        json.key("per_rank").values(counts);
    });
}

void write_block_io(JsonWriter& json, const Trace& trace, const KernelResult& kernel) {
    std::map<std::string, NoteRow> totals;
    for (const NoteRow& row : kernel.notes) {
        if (row.kind != NoteKind::block_io) continue;
        NoteRow& total = totals[trace.definitions.strings[row.name]];
        total.count += row.count;
        total.bytes += row.bytes;
        total.time += row.time;
    }
    json.object([&] {
        for (const auto& total : totals) {
            json.key(total.first).object([&] {
                json.key("count").value(total.second.count);
                json.key("bytes").value(total.second.bytes);
                json.key("time").time(total.second.time);
            });
        }
    });
}

using Rises = std::vector<std::pair<std::string, double>>;

/// For each counter, the largest first.
template <class Name>
std::map<CounterId, Rises> counters_by(const KernelResult& kernel, Name name_of) {
    std::map<CounterId, std::map<std::string, double>> sums;
    for (const PathCounter& row : kernel.path_counters) sums[row.counter][name_of(row.path)] += row.value;
    std::map<CounterId, Rises> sorted;
    for (const auto& [counter, named] : sums) {
        Rises& rises = sorted[counter] = Rises(named.begin(), named.end());
        std::ranges::stable_sort(rises, std::greater(), [](const auto& one) { return one.second; });
    }
    return sorted;
}

void write_counters(Page& page, const Trace& trace, Symbols& symbols, const KernelResult& kernel) {
    constexpr std::size_t most_counters = 4;
    constexpr std::size_t most_places = 2;
    std::size_t shown = 0;
    for (const auto& [id, rises] : counters_by(kernel, [&](PathId path) { return symbols.describe(path); })) {
        if (rises[0].second <= 0 || ++shown > most_counters) continue;
        const Counter& counter = trace.definitions.counters[id];
        const std::string unit = counter.unit.empty() || counter.unit == "#" ? "" : " " + counter.unit;
        std::string text;
        for (const auto& [place, value] : first_few(rises, most_places)) {
            text += fmt::format("{}{:.3g}{} in {}", text.empty() ? "" : "; ", value, unit, place);
        }
        page.line("  " + counter.name + ": ", text);
    }
}

void write_kernel(JsonWriter& json, const Trace& trace, Symbols& symbols, const KernelResult& kernel) {
    json.key("kernel").object([&] {
        json.key("classes").values(kernel.classes);
        Sum running{kernel.extents};
        for (const KernelRow& row : kernel.rows) running.per_rank[row.rank] -= row.time;
        json.key(key_of(KernelState::running)).object([&] { write_sum(json, running); });
        for (std::size_t state = 1; state < kernel_state_count; ++state)
            write_state(json, trace, symbols, kernel, static_cast<KernelState>(state));
        write_count(json.key("migrations"), trace, kernel, NoteKind::migration);
        write_count(json.key("retransmits"), trace, kernel, NoteKind::retransmit);
        write_block_io(json.key("block_io"), trace, kernel);
        json.key("tracepoints").pairs(notes_by_name(kernel, trace, symbols, NoteKind::tracepoint, &NoteRow::count));
    });
}

struct KernelTime {
    RankId rank;
    std::string_view state, detail;
    std::uint64_t count;
    Duration time, while_waiting, on_path;
};

const Table<KernelTime> kernel_table(
    "kernel", "Each rank, kernel state other than running, and detail.",
    {{"rank", &KernelTime::rank, Unit::id, rank_meaning},
     {"state", &KernelTime::state, Unit::text, "`preempted`, `blocked`, `page_faults`, `interrupts` or `syscalls`"},
     {"detail", &KernelTime::detail, Unit::text, "The system call, interrupt or fault, or `unknown`"},
     {"count", &KernelTime::count, Unit::count, "How often the state began"},
     {"time", &KernelTime::time, Unit::seconds, "Time in it, summed over the threads"},
     {"while_waiting", &KernelTime::while_waiting, Unit::seconds, "The part in which the thread was waiting anyway"},
     {"on_path", &KernelTime::on_path, Unit::seconds, "The part on the critical path"}});

void write_kernel(TableSink& sink, const Trace& trace, const KernelResult& kernel) {
    sink.stream(kernel_table, [&](const auto& add) {
        for (const auto& [rank, state, detail, count, time, waiting, on_path] : kernel.rows)
            add({rank, key_of(state), name_of_detail(trace, detail), count, time, waiting, on_path});
    });
}

}  // namespace

Shares notes_by_name(const KernelResult& kernel, const Trace& trace, Symbols& symbols, NoteKind kind,
                     Duration NoteRow::*measure) {
    const bool by_function = kind == NoteKind::page_fault || kind == NoteKind::major_fault;
    Named named;
    for (const NoteRow& row : kernel.notes) {
        if (row.kind != kind || row.name == none<StringId> || row.*measure == 0) continue;
        named[by_function ? symbols.function_at(row.name) : trace.definitions.strings[row.name]] += row.*measure;
    }
    return largest_first(named);
}

void write_kernel_on_path(JsonWriter& json, const Trace& trace, Symbols& symbols, const Summary& summary,
                          const KernelResult& kernel) {
    const auto split = kernel.split_of_path(summary.critical_path.interval.length());
    json.key("kernel").object([&] {
        for (std::size_t state = 0; state < kernel_state_count; ++state)
            json.key(key_of(static_cast<KernelState>(state))).time(split[state]);
    });
    json.key("preempted_by").shares(notes_by_name(kernel, trace, symbols, NoteKind::ran_instead, &NoteRow::on_path));
    json.key("counters").object([&] {
        for (const auto& entry : counters_by(kernel, [&](PathId path) { return trace.region_of(path).name; })) {
            json.key(trace.definitions.counters[entry.first].name).pairs(entry.second);
        }
    });
}

void write_kernel_on_path(Page& page, const Trace& trace, Symbols& symbols, const Summary& summary,
                          const KernelResult& kernel) {
    constexpr std::array<const char*, kernel_state_count> words = {"running",     "preempted",  "blocked",
                                                                   "page faults", "interrupts", "system calls"};
    const Duration length = summary.critical_path.interval.length();
    const auto split = kernel.split_of_path(length);
    std::string text;
    for (std::size_t state = 0; state < kernel_state_count && !kernel.rows.empty(); ++state) {
        if (split[state] < length / 1000 || split[state] == 0) continue;
        text += fmt::format("{}{} {}", text.empty() ? "" : ", ", words[state],
                            percent_text(seconds(split[state]), seconds(length)));
    }
    if (!text.empty()) page.line("  by kernel state: ", text);
    write_counters(page, trace, symbols, kernel);
}

void add_kernel(Catalogue& all) {
    all.stages.add(analyze_kernel);
    all.stages.add(measure_crowding);
    all.add_pattern(Cause::kernel, find_shared_core);
    all.add_pattern(Cause::kernel, find_os_noise);
    all.add_pattern(Cause::kernel, find_migrations);
    all.add_pattern(Cause::kernel, find_page_faults);
    all.add_pattern(Cause::kernel, find_slow_io);
    all.add_pattern(Cause::kernel, find_system_calls);
    all.add_pattern(Cause::kernel, find_retransmits);
    all.add_json(write_kernel);
    all.add_tables({&kernel_table}, write_kernel);
}

}  // namespace analyzer
