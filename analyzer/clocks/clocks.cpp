#include "analyzer/clocks/clocks.hpp"

#include <cmath>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

bool share_one_clock(const Definitions& definitions) {
    const auto clock = [&](RankId rank) { return definitions.property(rank, otf2writer::names::rank_property::clock); };
    for (std::uint32_t rank = 0; rank < definitions.ranks.size(); ++rank) {
        if (clock(RankId{rank}) != clock(RankId{0})) return false;
    }
    return definitions.nodes.size() == 1;
}

/// Interpolates between the two offsets around `time`, or extends the nearest two, as libotf2 does.
Time with_recorded_offset(const Thread& thread, Time time) {
    const std::vector<ClockOffset>& offsets = thread.clock_offsets;
    if (offsets.size() < 2) return offsets.empty() ? time : time + offsets[0].offset;
    const auto after = std::partition_point(offsets.begin() + 1, offsets.end() - 1,
                                            [&](const ClockOffset& o) { return o.time < time; });
    const ClockOffset& before = after[-1];
    const double slope =
        static_cast<double>(after->offset - before.offset) / static_cast<double>(after->time - before.time);
    return time + before.offset + std::llrint(std::clamp(slope, -0.5, 0.5) * static_cast<double>(time - before.time));
}

}  // namespace

ClockResult synchronize_clocks(Trace& trace, const ClockSettings& settings) {
    if (settings.method == SyncMethod::none) return {"none"};
    if (settings.method != SyncMethod::recorded && share_one_clock(trace.definitions)) return {"none"};
    each_rank(trace, [](Rank& rank) { retime(rank, with_recorded_offset); });
    return {"recorded"};
}

}  // namespace analyzer
