#include "analyzer/apps/watch/job.hpp"

#include <array>
#include <map>

#include "analyzer/base/ranking.hpp"
#include "support/text.hpp"

namespace analyzer::watch {

using otf2writer::Activity;
using otf2writer::Status;

std::string_view name_of(RankState state) {
    constexpr std::array names{"starting", "running", "finishing", "silent", "dead", "aborted", "exited"};
    return names.at(static_cast<std::size_t>(state));
}

std::string_view name_of(JobState state) {
    constexpr std::array names{"absent", "starting", "unpublished", "running", "silent", "ended", "finished"};
    return names.at(static_cast<std::size_t>(state));
}

TimeShares shares_of(const Activity& activity) {
    if (activity.length == 0) return {};
    std::uint64_t rest = activity.length;
    const auto take = [&](std::uint64_t time) {
        time = std::min(time, rest);
        rest -= time;
        return static_cast<double>(time) / static_cast<double>(activity.length);
    };
    TimeShares shares;
    shares.preempted = take(activity.preempted);
    shares.mpi = take(activity.in_mpi - std::min(activity.in_mpi, activity.preempted_in_mpi));
    shares.asleep = take(activity.asleep);
    shares.computing = take(rest);
    return shares;
}

double rate_of(std::uint64_t amount, const Activity& activity) {
    return activity.length == 0 ? 0 : static_cast<double>(amount) / seconds_of(activity.length);
}

std::string RankView::doing() const {
    if (!status) return problem;
    if (status->recording == Status::Recording::paused) return "recording is paused";
    if (status->recording == Status::Recording::stopped) return "recording has stopped";
    if (status->doing == Status::Doing::calling) return status->call;
    if (status->doing == Status::Doing::polling) return status->call + " (polling)";
    const std::string word = shares_of(status->recent).asleep > 0.5 ? "asleep" : "computing";
    return status->call.empty() ? word : word + " after " + status->call;
}

std::string_view RankView::flag() const {
    if (!is_running()) return name_of(state);
    return stuck ? "stuck" : straggler ? "straggler" : "";
}

const Status* Job::some_status() const {
    for (const RankView& rank : ranks) {
        if (rank.status) return &*rank.status;
    }
    return nullptr;
}

double Job::elapsed() const {
    std::uint64_t longest = 0;
    for (const RankView& rank : ranks) longest = std::max(longest, rank.status ? rank.status->total.length : 0);
    return seconds_of(longest);
}

std::vector<Job::Function> Job::functions() const {
    std::map<std::string_view, Function> by_name;
    for (const RankView& rank : ranks) {
        if (!rank.status) continue;
        for (const Status::Function& function : rank.status->functions) {
            Function& total = by_name[function.name];
            total.count += function.count;
            total.time += seconds_of(function.time);
        }
    }
    std::vector<Function> list;
    list.reserve(by_name.size());
    for (const auto& [name, total] : by_name) list.push_back({std::string(name), total.count, total.time});
    sort_descending(list, &Function::time);
    return list;
}

std::string Job::explanation() const {
    const std::string command = "mpianalyze " + support::shell_word(directory);
    const std::string later =
        successor.empty() ? "" : "A later job is writing to " + support::shell_word(successor) + ". ";
    switch (state) {
    case JobState::absent: return "No job is recording in " + directory + " yet.";
    case JobState::starting: return "The job in " + directory + " is starting.";
    case JobState::unpublished:
        return "The job in " + directory +
               " publishes nothing: it has --watch-interval off or an older mpirecord, or it ended in MPI_Init. For "
               "what it has recorded, run: " +
               command;
    case JobState::running: return {};
    case JobState::silent:
        return later +
               "No rank publishes: the job is suspended, has been killed, or cannot write. For what it has "
               "recorded, run: " +
               command;
    case JobState::ended: return later + "The job ended early. Read its trace with: " + command;
    case JobState::finished: return later + "The job has finished. Read its trace with: " + command;
    }
    return {};
}

}  // namespace analyzer::watch
