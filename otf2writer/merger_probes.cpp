// The regions of probes. Unlike the kernel's they hold the thread's own events, and unlike the journal's they can begin
// and end at any time: a probe may be removed during an MPI call, and a section may end inside a probed function.
//
// So the merge is done in pieces, which end wherever a probe's region changes. One that has ended while others are open
// above it is left as soon as they are, and one that is in the way of a Leave is left and entered again.
#include <algorithm>
#include <vector>

#include "otf2writer/merger.hpp"

namespace otf2writer {
namespace {

/// Takes the records up to `time` off the front, and those that close the intervals that are open then.
std::span<const Record> take_until(std::span<const Record>& kernel, std::uint64_t time, std::uint32_t depth) {
    std::size_t count = 0;
    for (; count < kernel.size() && (kernel[count].time <= time || depth > 0); ++count) {
        if (kernel[count].type == Type::enter) ++depth;
        if (kernel[count].type == Type::leave && depth > 0) --depth;
    }
    return std::exchange(kernel, kernel.subspan(count)).first(count);
}

}  // namespace

void Merger::merge_with_probes(std::span<const Record> ring, std::uint64_t head, const TickScale& scale,
                               std::span<const Record> kernel, std::span<const Record> probes,
                               bool take_later_records) {
    if (probes.empty() && innermost_probe() == 0) return merge(ring, head, scale, kernel, take_later_records);
    const Batch batch{ring, head, scale, take_later_records};
    bool has_attributes = false;
    for (const Record& record : probes) {
        if (!has_attributes) merge_until(record.time, batch, kernel);
        has_attributes = record.type == Type::attribute;
        write_probe(record);
    }
    merge_until(UINT64_MAX, batch, kernel);
    state_.file = file_.state();
}

/// Its depth, counting from 1; or 0.
std::uint32_t Merger::innermost_probe() const {
    std::uint32_t depth = state_.depth;
    while (depth > 0 && (state_.open_regions[depth - 1] & MergeState::of_probe) == 0) --depth;
    return depth;
}

void Merger::merge_until(std::uint64_t time, const Batch& batch, std::span<const Record>& kernel) {
    for (bool reached = false; !reached;) {
        end_run();
        leave_ended_probes(0);
        const std::uint32_t probe = innermost_probe();
        const bool has_ended = probe > 0 && (state_.open_regions[probe - 1] & MergeState::ended) != 0;
        std::uint32_t above = state_.depth - std::min(state_.depth, state_.kernel_depth + probe);
        std::uint64_t end = state_.consumed;
        std::uint64_t until = time;
        bool in_the_way = false;
        for (reached = true; reached && end != batch.head;) {
            const Record& record = batch.ring[end & (batch.ring.size() - 1)];
            const std::uint64_t at = batch.scale(record.time);
            if (at > time || (record.time > batch.scale.ticks && !batch.take_later_records)) break;
            const bool leaves = record.type == Type::leave || record.type == Type::failed_poll;
            in_the_way = probe > 0 && above == 0 && (has_ended || leaves);
            if (!in_the_way) {
                ++end;
                above += record.type == Type::enter ? 1 : 0;
                above -= leaves ? 1 : 0;
            }
            // How many regions the end of an implicit task leaves is seen afterwards.
            reached = !in_the_way && (!has_ended || above > 0) && record.type != Type::implicit_task_end;
            if (!reached) until = at;
        }
        merge(batch.ring, end, batch.scale, take_until(kernel, until, state_.kernel_depth), batch.take_later_records);
        if (!in_the_way) continue;
        end_run();
        leave_kernel(until);
        if (!has_ended) leave_around_probes(until, batch);
    }
    end_run();
    leave_ended_probes(0);
}

/// Writes the journal's next record, a Leave.
void Merger::leave_around_probes(std::uint64_t time, const Batch& batch) {
    std::vector<std::uint32_t> again;
    for (; state_.depth > 0 && innermost_probe() == state_.depth; leave(time)) {
        const std::uint32_t region = state_.open_regions[state_.depth - 1];
        if ((region & MergeState::ended) == 0) again.push_back(region & ~MergeState::of_probe);
    }
    merge(batch.ring, state_.consumed + 1, batch.scale, {}, true);
    end_run();
    leave_ended_probes(time);
    std::for_each(again.rbegin(), again.rend(), [&](std::uint32_t region) { enter_probe(time, region); });
}

void Merger::enter_probe(std::uint64_t time, std::uint32_t region) {
    constexpr std::size_t for_calls_and_kernel = 24;
    if (state_.depth >= MergeState::max_depth - for_calls_and_kernel) return;
    enter(time, region, no_id);
    state_.open_regions[state_.depth - 1] |= MergeState::of_probe;
}

void Merger::leave_ended_probes(std::uint64_t time) {
    while (state_.depth > 0 && (state_.open_regions[state_.depth - 1] & MergeState::ended) != 0) leave(time);
}

void Merger::write_probe(const Record& record) {
    if (record.type == Type::leave) {
        const auto open = std::span(state_.open_regions).first(state_.depth);
        const auto found = std::find(open.rbegin(), open.rend(), record.words[0] | MergeState::of_probe);
        if (found != open.rend()) *found |= MergeState::ended;
        leave_ended_probes(record.time);
    } else if (state_.paused != 0) {
        return;
    } else if (record.type == Type::enter) {
        leave_kernel(record.time);
        leave_ended_probes(record.time);
        enter_probe(record.time, record.words[0]);
    } else {
        write(record, record.time);
    }
}

}  // namespace otf2writer
