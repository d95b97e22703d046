#include "analyzer/kernel/report.hpp"

#include <fmt/core.h>

#include <map>

#include "analyzer/analysis.hpp"
#include "analyzer/report/json_writer.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {
namespace {

using Kind = NoteRow::Kind;
using Named = std::map<std::string, Duration>;

Shares by_name(const Analysis& analysis, Kind kind, Duration (*measure)(const NoteRow&)) {
    return notes_by_name(analysis.results.kernel, analysis.trace, analysis.symbols, kind, measure);
}

Duration time_of(const NoteRow& row) {
    return row.time;
}
Duration time_on_path(const NoteRow& row) {
    return row.on_path;
}
Duration count_of(const NoteRow& row) {
    return static_cast<Duration>(row.count);
}

std::uint64_t count_notes(const KernelResult& kernel, Kind kind) {
    std::uint64_t count = 0;
    for (const NoteRow& row : kernel.notes) count += row.kind == kind ? row.count : 0;
    return count;
}

void write_counts(JsonWriter& json, const Shares& counts) {
    json.object([&] {
        for (const Share& share : counts) json.key(share.name).value(share.time);
    });
}

void write_state(JsonWriter& json, const Analysis& analysis, KernelState state) {
    const KernelResult& kernel = analysis.results.kernel;
    Sum sum{Table<RankId, Duration>(analysis.trace.rank_count())};
    Sum waiting = sum;
    std::uint64_t count = 0;
    Named details;
    for (const KernelRow& row : kernel.rows) {
        if (row.state != state) continue;
        sum.per_rank[row.rank] += row.time;
        waiting.per_rank[row.rank] += row.while_waiting;
        count += row.count;
        details[name_of_detail(analysis.trace, row.detail)] += row.time;
    }
    const std::uint64_t major = count_notes(kernel, Kind::major_fault);
    json.key(key_of(state)).object([&] {
        json.sum_members(sum);
        json.key("count").value(state == KernelState::page_faults ? count_notes(kernel, Kind::page_fault) + major
                                                                  : count);
        json.key("while_waiting").value(waiting.total());
        if (state == KernelState::preempted) {
            json.key("by").shares(by_name(analysis, Kind::ran_instead, time_of));
        } else if (state == KernelState::page_faults) {
            json.key("major").value(major);
        } else {
            json.key("by").shares(largest_first(details));
        }
        if (state != KernelState::blocked) return;
        write_counts(json.key("found_in"), by_name(analysis, Kind::blocked_in, count_of));
        write_counts(json.key("woken_by"), by_name(analysis, Kind::woken_by, count_of));
    });
}

void write_count(JsonWriter& json, const Analysis& analysis, Kind kind) {
    Table<RankId, std::uint64_t> counts(analysis.trace.rank_count());
    for (const NoteRow& row : analysis.results.kernel.notes) counts[row.rank] += row.kind == kind ? row.count : 0;
    json.object([&] {
        json.key("count").value(count_notes(analysis.results.kernel, kind));
        json.key("per_rank").values(counts);
    });
}

void write_block_io(JsonWriter& json, const Analysis& analysis) {
    std::map<std::string, NoteRow> totals;
    for (const NoteRow& row : analysis.results.kernel.notes) {
        if (row.kind != Kind::block_io) continue;
        NoteRow& total = totals[analysis.trace.definitions.strings[row.name]];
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
        std::stable_sort(rises.begin(), rises.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
    }
    return sorted;
}

void write_counters(Page& page, const Analysis& analysis) {
    constexpr std::size_t most_counters = 4;
    constexpr std::size_t most_places = 2;
    std::size_t shown = 0;
    for (const auto& [id, rises] :
         counters_by(analysis.results.kernel, [&](PathId path) { return analysis.symbols.describe(path); })) {
        if (rises[0].second <= 0 || ++shown > most_counters) continue;
        const Counter& counter = analysis.trace.definitions.counters[id];
        const std::string unit = counter.unit.empty() || counter.unit == "#" ? "" : " " + counter.unit;
        std::string text;
        for (const auto& [place, value] : std::span(rises).first(std::min(most_places, rises.size()))) {
            text += fmt::format("{}{:.3g}{} in {}", text.empty() ? "" : "; ", value, unit, place);
        }
        page.line("  " + counter.name + ": ", text);
    }
}

}  // namespace

Shares largest_first(const Named& named) {
    Shares shares;
    for (const auto& [name, time] : named) {
        if (time > 0) shares.push_back({name, time});
    }
    std::stable_sort(shares.begin(), shares.end(), [](const Share& a, const Share& b) { return a.time > b.time; });
    return shares;
}

Shares notes_by_name(const KernelResult& kernel, const Trace& trace, Symbols& symbols, Kind kind,
                     Duration (*measure)(const NoteRow&)) {
    const bool by_function = kind == Kind::page_fault || kind == Kind::major_fault;
    Named named;
    for (const NoteRow& row : kernel.notes) {
        if (row.kind != kind || row.name == none<StringId> || measure(row) == 0) continue;
        named[by_function ? symbols.function_at(row.name) : trace.definitions.strings[row.name]] += measure(row);
    }
    return largest_first(named);
}

void write_kernel(JsonWriter& json, const Analysis& analysis) {
    const KernelResult& kernel = analysis.results.kernel;
    json.key("kernel").object([&] {
        json.key("classes").values(kernel.classes);
        Sum running{kernel.extents};
        for (const KernelRow& row : kernel.rows) running.per_rank[row.rank] -= row.time;
        json.key(key_of(KernelState::running)).object([&] { json.sum_members(running); });
        for (std::size_t state = 1; state < kernel_state_count; ++state)
            write_state(json, analysis, static_cast<KernelState>(state));
        write_count(json.key("migrations"), analysis, Kind::migration);
        write_count(json.key("retransmits"), analysis, Kind::retransmit);
        write_block_io(json.key("block_io"), analysis);
        write_counts(json.key("tracepoints"), by_name(analysis, Kind::tracepoint, count_of));
    });
}

void write_kernel_on_path(JsonWriter& json, const Analysis& analysis) {
    const KernelResult& kernel = analysis.results.kernel;
    const auto split = kernel.split_of_path(analysis.results.summary.critical_path.interval.length());
    json.key("kernel").object([&] {
        for (std::size_t state = 0; state < kernel_state_count; ++state)
            json.key(key_of(static_cast<KernelState>(state))).time(split[state]);
    });
    json.key("preempted_by").shares(by_name(analysis, Kind::ran_instead, time_on_path));
    json.key("counters").object([&] {
        for (const auto& entry :
             counters_by(kernel, [&](PathId path) { return analysis.trace.region_of(path).name; })) {
            json.key(analysis.trace.definitions.counters[entry.first].name).object([&] {
                for (const auto& [region, value] : entry.second) json.key(region).value(value);
            });
        }
    });
}

void write_kernel_on_path(Page& page, const Analysis& analysis) {
    constexpr std::array<const char*, kernel_state_count> words = {"running",     "preempted",  "blocked",
                                                                   "page faults", "interrupts", "system calls"};
    const KernelResult& kernel = analysis.results.kernel;
    const Duration length = analysis.results.summary.critical_path.interval.length();
    const auto split = kernel.split_of_path(length);
    std::string text;
    for (std::size_t state = 0; state < kernel_state_count && !kernel.rows.empty(); ++state) {
        if (split[state] < length / 1000 || split[state] == 0) continue;
        text += fmt::format("{}{} {}", text.empty() ? "" : ", ", words[state],
                            percent_text(seconds(split[state]), seconds(length)));
    }
    if (!text.empty()) page.line("  by kernel state: ", text);
    write_counters(page, analysis);
}

}  // namespace analyzer
