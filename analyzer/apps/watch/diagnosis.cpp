#include "analyzer/apps/watch/job.hpp"

#include <fmt/core.h>

#include <map>

#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/anomalies.hpp"
#include "support/text.hpp"

namespace analyzer::watch {
namespace {

using otf2writer::Activity;
using otf2writer::Status;
using Ranks = std::vector<RankId>;

/// While any rank may still be at work, a wait must be this many times as long to be suspect.
constexpr double patience = 10;

template <class Test>
Ranks ranks_where(const Job& job, Test test) {
    Ranks ranks;
    for (std::uint32_t id = 0; id < job.ranks.size(); ++id) {
        if (test(job.ranks[RankId{id}])) ranks.push_back(RankId{id});
    }
    return ranks;
}

/// "Rank 3 is" or "Ranks 1-2 are".
std::string subject(const Ranks& ranks, std::string_view one, std::string_view several) {
    return fmt::format("R{} {}", name_ranks(ranks).substr(1), ranks.size() == 1 ? one : several);
}

bool is_measured(const RankView& rank) {
    return rank.is_running() && rank.status->recording == Status::Recording::on;
}

/// A rank that polls waits, unless it gets work done between the polls.
bool is_waiting(const RankView& rank) {
    constexpr double most_work_per_poll = 50e-6;
    if (!is_measured(rank)) return false;
    const Status& status = *rank.status;
    if (status.doing != Status::Doing::polling) return status.doing == Status::Doing::calling;
    return shares_of(status.recent).computing <=
           most_work_per_poll * rate_of(status.recent.failed_polls, status.recent);
}

/// The part of its recent time in which a rank was not about its own work, on the CPU or not.
double share_in_mpi(const RankView& rank) {
    const Status& status = *rank.status;
    // The time between the polls of a wait is part of it.
    const std::uint64_t time = std::max(status.recent.in_mpi, is_waiting(rank) ? status.doing_for : 0);
    return std::min(1.0, static_cast<double>(time) / static_cast<double>(status.recent.length));
}

/// The ranks that others wait for are those that wait the least themselves.
void find_stragglers(Job& job) {
    constexpr std::uint64_t shortest_look = 500'000'000;
    constexpr double least_gap = 0.15;
    constexpr double near_the_worst = 0.1;
    constexpr double notable = 0.2;
    const auto counts = [](const RankView& rank) {
        return is_measured(rank) && rank.status->recent.length >= shortest_look;
    };
    std::vector<double> shares;
    for (const RankView& rank : job.ranks) {
        if (counts(rank)) shares.push_back(share_in_mpi(rank));
    }
    if (shares.size() < 2) return;
    std::sort(shares.begin(), shares.end());
    const double usual = shares[shares.size() / 2];
    const double limit = std::min({usual - least_gap, usual / 2, shares[0] + near_the_worst});
    const Ranks ranks = ranks_where(
        job, [&](const RankView& rank) { return counts(rank) && !rank.stuck && share_in_mpi(rank) <= limit; });
    if (ranks.empty()) return;

    Activity theirs;
    double in_mpi = 0;
    for (const RankId id : ranks) {
        job.ranks[id].straggler = true;
        theirs += job.ranks[id].status->recent;
        in_mpi += share_in_mpi(job.ranks[id]);
    }
    const TimeShares split = shares_of(theirs);
    job.alerts.push_back(
        {"straggler", ranks,
         fmt::format("{} the others up, with {} of the time in MPI against their {}{}.",
                     subject(ranks, "holds", "hold"), percent_text(in_mpi, static_cast<double>(ranks.size())),
                     percent_text(usual, 1),
                     split.preempted >= notable ? ", and " + percent_text(split.preempted, 1) + " preempted"
                     : split.asleep >= notable  ? ", and " + percent_text(split.asleep, 1) + " asleep"
                                                : "")});
}

/// "ranks 0-2 in MPI_Barrier at solver.c:12; rank 3 in MPI_Recv, for rank 0", the rarest first.
std::string describe_waiting(const Job& job, const Ranks& waiting) {
    constexpr std::size_t most_groups = 3;
    std::map<std::pair<std::string, std::string>, Ranks> by_place;
    for (const RankId id : waiting) by_place[{job.ranks[id].doing(), job.ranks[id].where}].push_back(id);
    std::vector<Ranks> groups;
    groups.reserve(by_place.size());
    for (auto& entry : by_place) groups.push_back(std::move(entry.second));
    std::ranges::sort(groups, {}, [](const Ranks& one) { return std::pair(one.size(), one[0]); });
    std::string text;
    for (std::size_t at = 0; at < groups.size(); ++at) {
        if (at == most_groups) return text + "; and more";
        const RankView& rank = job.ranks[groups[at][0]];
        text +=
            fmt::format("{}{} in {}{}{}", at > 0 ? "; " : "", name_ranks(groups[at]), rank.doing(),
                        rank.where.empty() ? "" : " at " + rank.where,
                        groups[at].size() > 1 || rank.waits_for.empty() ? "" : ", for " + name_ranks(rank.waits_for));
    }
    return text;
}

void find_hang(Job& job, double hang_after) {
    double idle = std::numeric_limits<double>::max();
    bool may_be_at_work = false;
    for (const RankView& rank : job.ranks) {
        if (rank.state >= RankState::silent) continue;
        idle = std::min(idle, is_measured(rank) ? seconds_of(rank.status->idle_for) : 0);
        // File calls take long without hanging, and another thread may yet send what one waits for.
        may_be_at_work |=
            !is_waiting(rank) || rank.status->call.starts_with("MPI_File_") || rank.status->threads_outside > 0;
    }
    const bool hangs = idle >= hang_after * (may_be_at_work ? patience : 1);
    const Ranks stuck = ranks_where(job, [&](const RankView& rank) {
        return is_waiting(rank) && (hangs || seconds_of(rank.status->idle_for) >= hang_after * patience);
    });
    if (stuck.empty()) return;
    double shortest = std::numeric_limits<double>::max();
    for (const RankId id : stuck) {
        job.ranks[id].stuck = true;
        shortest = std::min(shortest, seconds_of(job.ranks[id].status->idle_for));
    }
    const std::string places = describe_waiting(job, stuck);
    const std::string advice = "To see who waits for whom, run: mpianalyze " + support::shell_word(job.directory);
    if (!hangs) {
        job.alerts.push_back({"stuck", stuck,
                              fmt::format("{} waited for {} or more: {}. {}", subject(stuck, "has", "have"),
                                          time_text(shortest), places, advice)});
        return;
    }
    const Ranks outside = ranks_where(job, [](const RankView& rank) { return is_measured(rank) && !is_waiting(rank); });
    job.alerts.push_back(
        {"hang", stuck,
         fmt::format("Suspected hang: no MPI call has ended for {}, with {}. {}{}", time_text(idle), places,
                     outside.empty() ? "" : subject(outside, "is", "are") + " outside MPI. ", advice)});
}

void find_losses(Job& job) {
    const auto report = [&](std::string_view kind, std::string_view what, const auto& test) {
        Ranks ranks = ranks_where(job, test);
        if (ranks.empty()) return;
        const std::string& problem = job.ranks[ranks[0]].problem;
        std::string message =
            fmt::format("{} {}{}.", subject(ranks, "has", "have"), what, problem.empty() ? "" : ": " + problem);
        job.alerts.push_back({kind, std::move(ranks), std::move(message)});
    };
    const auto in = [](RankState state) { return [state](const RankView& rank) { return rank.state == state; }; };
    report("aborted", "called MPI_Abort", in(RankState::aborted));
    report("exited", "exited without MPI_Finalize", in(RankState::exited));
    report("dead", "died", in(RankState::dead));
    report("silent", "stopped publishing",
           [](const RankView& rank) { return rank.state == RankState::silent && rank.status; });
    report("silent", "published nothing that can be read here",
           [](const RankView& rank) { return rank.state == RankState::silent && !rank.status; });
    report("unrecorded", "stopped recording, for a reason that the job's output gives", [](const RankView& rank) {
        return rank.is_running() && rank.status->recording == Status::Recording::stopped;
    });
}

}  // namespace

void diagnose(Job& job, double hang_after) {
    for (RankView& rank : job.ranks) rank.straggler = rank.stuck = false;
    find_losses(job);
    find_hang(job, hang_after);
    find_stragglers(job);
}

}  // namespace analyzer::watch
