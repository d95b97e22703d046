// Calls on the critical path that wait for a timer, or for something that was not recorded.
#include <fmt/core.h>

#include <set>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

constexpr double least_outside_share = 0.05;

struct OutsideCause {
    std::string_view variant;
    std::string_view what;
    std::string_view advice;
};

OutsideCause outside_cause_of(std::string_view call) {
    if (call.starts_with("wait") || call == "system" || call == "pclose") {
        return {"child", "another program to end",
                "Let that program run while the work goes on, or start it less often. mpirecord --processes shows "
                "what it does."};
    }
    if (call.starts_with("pthread_") || call.starts_with("sem_") || call == "futex") {
        return {"thread", "a timeout, or for a thread that was not recorded",
                "If the call times out, wait for a shorter time, or have another thread end the wait."};
    }
    return {"peer", "a timeout, or for a program that was not recorded",
            "If the call times out, wait for a shorter time. Otherwise record the program at the other end with "
            "mpirecord --processes, and give mpianalyze both recordings."};
}

}  // namespace

void find_outside_waits(PatternSearch& search) {
    if (search.summary.wait(WaitKind::wait_outside).per_path.empty()) return;
    for (const Place& place : search.calls()) {
        std::set<std::pair<RankId, PathId>> holding_up;
        double on_path = 0;
        for (const std::uint32_t index : place.rows) {
            const ProfileRow& row = search.row(index);
            // Ranks meet, so the path could be on any. Another process may wait without harm.
            if (row.on_path > 0 || is_mpi_rank(search.trace.definitions, row.rank))
                holding_up.emplace(row.rank, row.path);
            on_path += seconds(std::min(row.on_path, row.waiting));
        }
        if (on_path < least_outside_share * seconds(search.length)) continue;
        const auto waited = [&](const WaitRow& row) {
            return row.kind == WaitKind::wait_outside && holding_up.contains({row.rank, row.path}) ? row.time : 0;
        };
        std::uint64_t count = 0;
        double waiting = 0;
        for (const WaitRow& row : search.profile.waits) {
            count += waited(row) > 0 ? row.count : 0;
            waiting += seconds(waited(row));
        }
        const double gain = std::min({on_path, waiting, search.gain_if_removed(place)});
        if (gain < least_outside_share * seconds(search.length)) continue;

        const WaitingRanks who = search.waiting_ranks(waited);
        const Blame blame = search.waiting_caused(place.rows);
        const OutsideCause cause = outside_cause_of(search.trace.region_of(place.path).name);
        std::string message =
            fmt::format("The wait is for {}. It takes {} in {} of {}.", cause.what, time_text(waiting),
                        count_text(count, "call"), name_ranks(search.trace.definitions, who.ranks));
        if (search.matters(blame.waiting))
            message += fmt::format(" That keeps others waiting for {} in all.", time_text(blame.waiting));
        search.report({.kind = "outside_wait",
                       .variant = cause.variant,
                       .title = "Outside wait",
                       .cost = waiting,
                       .ranks = who.ranks,
                       .path = who.path,
                       .message = std::move(message),
                       .advice = std::string(cause.advice),
                       .worst = who.worst,
                       .gain = gain},
                      blame);
    }
}

}  // namespace analyzer
