#include "analyzer/kernel/kernel.hpp"

#include <map>

#include "analyzer/kernel/path_causes.hpp"
#include "analyzer/model/timeline.hpp"
#include "otf2writer/names.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;
using Kind = NoteRow::Kind;

bool is_avoidable(KernelState state, const Region& region) {
    if (region.kind != RegionKind::mpi || state == KernelState::preempted || state == KernelState::page_faults)
        return true;
    return region.role == CallRole::file;
}

void add_state_rows(const Trace& trace, const KernelVocabulary& vocabulary, const Rank& rank,
                    std::vector<KernelRow>& rows) {
    struct Tally {
        KernelRow row;
        std::map<PathId, Duration> costs;
    };
    std::map<std::pair<KernelState, RegionId>, Tally> tallies;
    for (const Thread& thread : rank.threads) {
        Timeline timeline(thread);
        Overlaps<Wait> waits(thread.waits);
        Overlaps<Interval> path(thread.critical_path);
        each_kernel_piece(vocabulary, thread, [&](const KernelPiece& piece) {
            const Interval interval = piece.interval.within(trace.window);
            const bool counts = piece.begins && trace.window.contains(piece.interval.begin);
            if (interval.empty() && !counts) return;
            Tally& tally =
                tallies.try_emplace({piece.state, piece.detail}, Tally{{rank.id, piece.state, piece.detail}, {}})
                    .first->second;
            KernelRow& row = tally.row;
            row.count += counts ? 1 : 0;
            row.time += interval.length();
            row.while_waiting += waits.covered(interval);
            path.each(interval, [&](Interval on_path, const Interval&) {
                row.on_path += on_path.length();
                timeline.each_piece(on_path, [&](StepIndex step, Interval part) {
                    const Duration cost = part.length() - waits.covered(part);
                    if (cost <= 0 || !is_avoidable(piece.state, trace.region_of(timeline.path(step)))) return;
                    row.cost += cost;
                    tally.costs[timeline.path(step)] += cost;
                    if (part.length() > row.longest.length()) row.longest = part;
                });
            });
        });
    }
    for (auto& [key, tally] : tallies) {
        const auto costliest = std::max_element(tally.costs.begin(), tally.costs.end(),
                                                [](const auto& a, const auto& b) { return a.second < b.second; });
        if (costliest != tally.costs.end()) tally.row.costliest_path = costliest->first;
        rows.push_back(tally.row);
    }
}

void add_note_rows(const Trace& trace, const KernelVocabulary& vocabulary, const Rank& rank,
                   std::vector<NoteRow>& rows) {
    // In the order of NoteRow::Kind.
    const std::array parameters = {vocabulary.page_fault, vocabulary.major_fault, vocabulary.cpu,
                                   vocabulary.tracepoint, vocabulary.retransmit,  vocabulary.ran_instead,
                                   vocabulary.woken_by,   vocabulary.block_io};
    const auto place_of = [&](ParameterId id) { return std::find(parameters.begin(), parameters.end(), id); };
    std::map<std::pair<Kind, StringId>, NoteRow> tallies;
    for (const Thread& thread : rank.threads) {
        Overlaps<Interval> path(thread.critical_path);
        Cursor<KernelSpan> spans(thread.kernel_spans);
        std::uint64_t next_span = 0;
        const auto preemption_ending_at = [&](Time time) {
            next_span = spans.partition_point(next_span, [&](const KernelSpan& span) { return span.begin < time; });
            if (next_span == 0) return Interval{time, time};
            const KernelSpan span = spans[next_span - 1];
            return Interval{
                span.end == time && vocabulary.state_of(span.region) == KernelState::preempted ? span.begin : time,
                time};
        };
        bool cpu_known = false;
        each_kernel_note(
            vocabulary, thread, [&](ParameterId id) { return place_of(id) != parameters.end(); },
            [&](const KernelNote& note) {
                const auto kind = static_cast<Kind>(place_of(note.instant.parameter) - parameters.begin());
                const bool migrates = kind == Kind::migration;
                if (migrates ? !std::exchange(cpu_known, true) : !note.instant.is_string) return;
                if (!trace.window.contains(note.interval.end)) return;
                const StringId name = migrates ? none<StringId> : note.instant.string();
                const Interval interval =
                    (migrates ? preemption_ending_at(note.instant.time) : note.interval).within(trace.window);
                NoteRow& row = tallies.try_emplace({kind, name}, NoteRow{rank.id, kind, name}).first->second;
                ++row.count;
                row.count_on_path += path.covers(interval.end) ? 1 : 0;
                row.bytes += note.bytes;
                row.time += interval.length();
                row.on_path += path.covered(interval);
            });
    }
    for (const auto& [key, row] : tallies) rows.push_back(row);
}

std::vector<std::string> recorded_classes(const Trace& trace) {
    std::vector<std::string> classes;
    for (std::uint32_t rank = 0; rank < trace.rank_count(); ++rank) {
        for (const std::string_view list : trace.definitions.properties(RankId{rank}, names::rank_property::kernel)) {
            for (std::string& name : support::split_list(list)) {
                constexpr std::size_t most = 256;
                const bool is_new = std::find(classes.begin(), classes.end(), name) == classes.end();
                if (is_new && name != "none" && classes.size() < most) classes.push_back(std::move(name));
            }
        }
    }
    return classes;
}

}  // namespace

bool KernelResult::has_class(std::string_view name) const {
    return std::find(classes.begin(), classes.end(), name) != classes.end();
}

std::array<Duration, kernel_state_count> KernelResult::split_of_path(Duration length) const {
    std::array<Duration, kernel_state_count> split{length};
    for (const KernelRow& row : rows) {
        split[static_cast<std::size_t>(row.state)] += row.on_path;
        split[static_cast<std::size_t>(KernelState::running)] -= row.on_path;
    }
    return split;
}

KernelResult analyze_kernel(const Trace& trace) {
    const KernelVocabulary vocabulary(trace.definitions);
    KernelResult result;
    result.classes = recorded_classes(trace);
    const std::vector<Duration> extents = per_rank(trace, [&](const Rank& rank) {
        Duration sum = 0;
        for (const Thread& thread : rank.threads) sum += thread.extent().within(trace.window).length();
        return sum;
    });
    result.extents.assign(extents.begin(), extents.end());
    result.rows = gather_rows<KernelRow>(
        trace, [&](const Rank& rank, auto& rows) { add_state_rows(trace, vocabulary, rank, rows); });
    result.notes = gather_rows<NoteRow>(
        trace, [&](const Rank& rank, auto& rows) { add_note_rows(trace, vocabulary, rank, rows); });
    result.shared_cores = find_shared_cores(trace, vocabulary);
    result.retransmit_delays = find_retransmit_delays(trace, vocabulary);
    result.path_counters = count_on_path(trace);
    return result;
}

std::string name_of_detail(const Trace& trace, RegionId detail) {
    if (detail == none<RegionId>) return "unknown";
    const std::string& name = trace.definitions.regions[detail].name;
    if (name == names::kernel_region::fault) return "page fault";
    return name.substr(name.find(':', names::kernel_region::prefix.size()) + 1);
}

}  // namespace analyzer
