#include "analyzer/analyses/kernel/states.hpp"

#include <array>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;

KernelState state_named(std::string_view name) {
    const std::string_view kind = name.substr(0, name.find(':', names::kernel_region::prefix.size()));
    if (kind == names::kernel_region::preempted) return KernelState::preempted;
    if (kind == names::kernel_region::blocked) return KernelState::blocked;
    if (kind == names::kernel_region::fault) return KernelState::page_faults;
    if (kind == names::kernel_region::syscall) return KernelState::syscalls;
    if (kind == names::kernel_region::irq || kind == names::kernel_region::softirq) return KernelState::interrupts;
    return KernelState::running;
}

/// From each wake-up until the thread ran.
Column<Interval> run_queue_times(const KernelVocabulary& vocabulary, const Thread& thread) {
    Column<Interval> queued;
    if (vocabulary.woken_by == none<ParameterId>) return queued;
    Time last = earliest_time;
    each_kernel_note(
        vocabulary, thread, [&](ParameterId id) { return id == vocabulary.woken_by; },
        [&](const KernelNote& note) {
            const Interval interval = note.interval.within({last, latest_time});
            if (interval.empty()) return;
            queued.push_back(interval);
            last = interval.end;
        });
    return queued;
}

}  // namespace

std::string_view key_of(KernelState state) {
    constexpr std::array<std::string_view, kernel_state_count> keys = {"running",     "preempted",  "blocked",
                                                                       "page_faults", "interrupts", "syscalls"};
    return keys[static_cast<std::size_t>(state)];
}

KernelVocabulary::KernelVocabulary(const Definitions& definitions)
    : page_fault(definitions.parameter(names::parameter::page_fault)),
      major_fault(definitions.parameter(names::parameter::major_fault)),
      cpu(definitions.parameter(names::parameter::cpu)),
      tracepoint(definitions.parameter(names::parameter::tracepoint)),
      retransmit(definitions.parameter(names::parameter::retransmit)),
      ran_instead(definitions.parameter(names::parameter::ran_instead)),
      woken_by(definitions.parameter(names::parameter::woken_by)),
      block_io(definitions.parameter(names::parameter::block_io)),
      blocked_in(definitions.parameter(names::parameter::blocked_in)),
      duration(definitions.attribute(names::attribute::duration)),
      age(definitions.attribute(names::attribute::age)),
      bytes(definitions.attribute(names::attribute::bytes)) {
    for (const Region& region : definitions.regions) {
        states_.add(region.kind == RegionKind::kernel ? state_named(region.name) : KernelState::running);
    }
}

void each_kernel_note(const KernelVocabulary& vocabulary, const Thread& thread,
                      const std::function<bool(ParameterId)>& wanted,
                      const std::function<void(const KernelNote&)>& visit) {
    Cursor<InstantAttribute> attributes(thread.instant_attributes);
    for (const Instant& instant : thread.instants) {
        if (!wanted(instant.parameter)) continue;
        Duration duration = 0;
        Duration age = 0;
        std::uint64_t bytes = 0;
        for (std::uint64_t at = 0; at < instant.attributes; ++at) {
            const InstantAttribute attribute = attributes[instant.first_attribute + at];
            const auto span = static_cast<Duration>(std::min<std::uint64_t>(attribute.value, latest_time / 4));
            if (attribute.attribute == vocabulary.duration) duration = span;
            if (attribute.attribute == vocabulary.age) age = span;
            if (attribute.attribute == vocabulary.bytes) bytes = attribute.value;
        }
        visit({instant, {instant.time - age - duration, instant.time - age}, bytes});
    }
}

void each_kernel_piece(const KernelVocabulary& vocabulary, const Thread& thread,
                       const std::function<void(const KernelPiece&)>& visit) {
    if (thread.kernel_spans.empty()) return;
    const Column<Interval> queued = run_queue_times(vocabulary, thread);
    Overlaps<Interval> queue(queued);
    std::vector<KernelPiece> open;  // each holds what is left of its region
    Time now = earliest_time;

    const auto run_until = [&](Time end) {
        KernelPiece& innermost = open.back();
        KernelPiece piece = innermost;
        piece.interval = piece.interval.within({now, end});
        now = std::max(now, piece.interval.end);
        if (piece.state == KernelState::running || (piece.interval.empty() && !piece.begins)) return;
        innermost.begins = false;
        Interval ready{piece.interval.end, piece.interval.end};
        if (piece.state == KernelState::blocked)
            queue.each(piece.interval, [&](Interval part, const Interval&) { ready.begin = part.begin; });
        piece.interval.end = ready.begin;
        visit(piece);
        if (!ready.empty()) visit({ready, KernelState::preempted, none<RegionId>, false});
    };
    const auto leave_to = [&](std::size_t depth) {
        for (; open.size() > depth; open.pop_back()) run_until(latest_time);
    };

    for (const KernelSpan& span : thread.kernel_spans) {
        leave_to(span.depth);
        if (!open.empty()) run_until(span.begin);
        const KernelState state = vocabulary.state_of(span.region);
        RegionId detail =
            state == KernelState::preempted || state == KernelState::blocked ? none<RegionId> : span.region;
        if (state == KernelState::blocked && !open.empty()) detail = open.back().detail;
        open.push_back({{span.begin, span.end}, state, detail, true});
    }
    leave_to(0);
}

}  // namespace analyzer
