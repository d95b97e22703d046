#include "analyzer/analyses/kernel/kernel.hpp"

#include <map>
#include <tuple>

#include "otf2writer/names.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;

bool is_avoidable(KernelState state, const Region& region) {
    switch (region.does) {
    case Does::idle:
    case Does::drive_device:  // it sleeps for the device, or gives way to the driver's threads
    case Does::start_or_end: return false;
    case Does::synchronize:
    case Does::wait_for_threads: return state == KernelState::preempted;
    case Does::communicate: return state == KernelState::preempted || state == KernelState::page_faults;
    default: return true;
    }
}

/// Visits the parts of the interval in which the thread is not an idle worker.
template <class Visit>
void each_active_part(const Trace& trace, const Thread& thread, Timeline& timeline, Interval interval, Visit visit) {
    if (!thread.is_worker || interval.empty()) return visit(interval);
    timeline.each_piece(interval, [&](StepIndex step, Interval part) {
        if (trace.paths[timeline.path(step)].region != idle_region) visit(part);
    });
}

void add_state_rows(const Trace& trace, const KernelVocabulary& vocabulary, const Rank& rank,
                    std::vector<KernelRow>& rows) {
    std::map<std::pair<KernelState, RegionId>, KernelRow> tallies;
    for (const Thread& thread : rank.threads) {
        if (thread.is_only_observed(trace.definitions)) continue;
        Timeline timeline(thread);
        Overlaps<Wait> waits(thread.waits);
        Overlaps<Interval> path(thread.critical_path);
        each_kernel_piece(vocabulary, thread, [&](const KernelPiece& piece) {
            bool counts = piece.begins && trace.window.contains(piece.interval.begin);
            each_active_part(trace, thread, timeline, piece.interval.within(trace.window), [&](Interval interval) {
                if (interval.empty() && !counts) return;
                KernelRow& row =
                    tallies.try_emplace({piece.state, piece.detail}, KernelRow{rank.id, piece.state, piece.detail})
                        .first->second;
                row.count += std::exchange(counts, false) ? 1 : 0;
                row.time += interval.length();
                row.while_waiting += waits.covered(interval);
                row.on_path += path.covered(interval);
            });
        });
    }
    for (const auto& [key, row] : tallies) rows.push_back(row);
}

void add_losses(const Trace& trace, const KernelVocabulary& vocabulary, const Rank& rank, Interval run,
                std::vector<KernelLoss>& rows) {
    std::map<std::tuple<KernelState, RegionId, PathId>, KernelLoss> losses;
    for (const Thread& thread : rank.threads) {
        if (!thread.takes_part(trace.definitions)) continue;
        Timeline timeline(thread);
        Overlaps<Wait> waits(thread.waits);
        Overlaps<Interval> critical_path(thread.critical_path);
        each_kernel_piece(vocabulary, thread, [&](const KernelPiece& piece) {
            timeline.each_piece(piece.interval.within(run), [&](StepIndex step, Interval part) {
                const PathId path = timeline.path(step);
                if (!is_avoidable(piece.state, trace.region_of(path))) return;
                const Duration time = part.length() - waits.covered(part);
                if (time <= 0) return;
                KernelLoss& loss = losses
                                       .try_emplace({piece.state, piece.detail, path},
                                                    KernelLoss{rank.id, piece.state, piece.detail, path})
                                       .first->second;
                loss.time += time;
                critical_path.each(part, [&](Interval on_path, const Interval&) {
                    loss.on_path += on_path.length() - waits.covered(on_path);
                    if (on_path.length() > loss.longest.length()) loss.longest = on_path;
                });
            });
        });
    }
    for (const auto& [key, loss] : losses) rows.push_back(loss);
}

void add_note_rows(const Trace& trace, const KernelVocabulary& vocabulary, const Rank& rank,
                   std::vector<NoteRow>& rows) {
    // In the order of NoteKind.
    const std::array parameters = {vocabulary.page_fault, vocabulary.major_fault, vocabulary.cpu,
                                   vocabulary.tracepoint, vocabulary.retransmit,  vocabulary.ran_instead,
                                   vocabulary.woken_by,   vocabulary.block_io,    vocabulary.blocked_in};
    const auto place_of = [&](ParameterId id) { return std::find(parameters.begin(), parameters.end(), id); };
    std::map<std::pair<NoteKind, StringId>, NoteRow> tallies;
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
                const auto kind = static_cast<NoteKind>(place_of(note.instant.parameter) - parameters.begin());
                const bool migrates = kind == NoteKind::migration;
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

KernelResult analyze_kernel(const Trace& trace, const CriticalPath& path) {
    const KernelVocabulary vocabulary(trace.definitions);
    KernelResult result;
    result.classes = recorded_classes(trace);
    const std::vector<Duration> extents = per_rank(trace, [&](const Rank& rank) {
        Duration sum = 0;
        for (const Thread& thread : rank.threads) {
            if (thread.is_only_observed(trace.definitions)) continue;
            Timeline timeline(thread);
            each_active_part(trace, thread, timeline, thread.extent().within(trace.window),
                             [&](Interval part) { sum += part.length(); });
        }
        return sum;
    });
    result.extents.assign(extents.begin(), extents.end());
    result.rows = gather_rows<KernelRow>(
        trace, [&](const Rank& rank, auto& rows) { add_state_rows(trace, vocabulary, rank, rows); });
    result.losses = gather_rows<KernelLoss>(
        trace, [&](const Rank& rank, auto& rows) { add_losses(trace, vocabulary, rank, path.interval, rows); });
    result.notes = gather_rows<NoteRow>(
        trace, [&](const Rank& rank, auto& rows) { add_note_rows(trace, vocabulary, rank, rows); });
    result.preempted_cores = find_preempted_cores(trace, vocabulary);
    result.shared_cores = find_shared_cores(trace, vocabulary);
    result.retransmit_delays = find_retransmit_delays(trace, vocabulary);
    result.path_counters = count_on_path(trace);
    return result;
}

std::string name_of_detail(const Trace& trace, RegionId detail) {
    if (detail == none<RegionId>) return "unknown";
    const std::string& name = trace.definitions.regions[detail].name;
    if (name == names::kernel_region::fault) return std::string(page_fault_detail);
    return name.substr(name.find(':', names::kernel_region::prefix.size()) + 1);
}

}  // namespace analyzer
