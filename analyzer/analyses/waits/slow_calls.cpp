// MPI calls that take long even though the other ranks are there.
#include <fmt/core.h>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/core/endings/endings.hpp"

namespace analyzer {
namespace {

/// Some communication is the price of running in parallel, so it has to cost more than other findings do.
constexpr double least_share = 0.05;

std::string advice_for(const Region& call, double seconds_per_call) {
    constexpr double short_call = 100e-6;
    if (call.does == Does::file_io)
        return "Read and write less often and in larger pieces, with collective calls, or use a faster file system.";
    if (seconds_per_call < short_call) return "Call it less often: combine several calls into one.";
    return "Move less data, or overlap it with work through nonblocking calls. Check that each rank has a core to "
           "itself, and that MPI uses the fast network.";
}

}  // namespace

void find_slow_calls(PatternSearch& search, const Endings& endings) {
    constexpr int mentioned_one_in = 10;
    // A call that never returned may have waited for more than the trace shows. The ending tells of it.
    for (const PendingOperation& blockage : endings.blockages) {
        if (!blockage.under_way) return;
    }
    for (const Place& place : search.calls()) {
        if (search.trace.region_of(place.path).does == Does::synchronize) continue;
        if (search.trace.region_of(place.path).kind == RegionKind::file_call) continue;
        std::uint64_t calls = 0;
        double own = 0;
        double on_path = 0;
        for (const std::uint32_t index : place.rows) {
            const ProfileRow& row = search.row(index);
            calls += row.visits;
            own += seconds(row.time - row.waiting);
            on_path += seconds(row.on_path);
        }
        // What the critical path does not bear out is waiting that the trace cannot show, as inside a reduction's tree.
        const double real = own > 0 ? std::min(1.0, on_path * search.width() / own) : 0;
        const Blame blame = search.weigh(place.rows, [&](const ProfileRow& row) {
            return RowCost{row.delay.total(), static_cast<Duration>(real * (row.time - row.waiting))};
        });
        if (!search.matters(blame.cost()) || blame.cost() < least_share * search.rank_time()) continue;
        const double each = blame.own / static_cast<double>(std::max<std::uint64_t>(1, calls));
        const Region& call = search.trace.region_of(place.path);
        std::string message =
            fmt::format("{} take{} {}{}, not counting the wait for other ranks to get there.",
                        count_text(calls, "call"), calls == 1 ? "s" : "", time_text(each), calls == 1 ? "" : " each");
        if (blame.waiting > blame.own / mentioned_one_in)
            message += fmt::format(" That keeps other ranks waiting for {} in all.", time_text(blame.waiting));
        const bool is_file = call.does == Does::file_io;
        search.report({.kind = is_file ? "file_io" : "communication",
                       .title = is_file ? "File I/O" : "Costly communication",
                       .message = std::move(message),
                       .advice = advice_for(call, each)},
                      blame);
    }
}

}  // namespace analyzer
