// A rank was ready to run and did not: another rank, another process or interrupts had its core.
#include <fmt/core.h>

#include <map>
#include <set>

#include "analyzer/analyses/kernel/stall.hpp"

namespace analyzer {
namespace {

/// The part of each rank's preempted time in which the job itself had the core. It is known from the critical path,
/// and a rank that is hardly on it is taken to be like the rest.
IdVector<RankId, double> own_doing(const PatternSearch& search, const KernelResult& kernel) {
    constexpr int hardly_one_in = 100;
    IdVector<RankId, double> preempted(search.trace.rank_count());
    IdVector<RankId, double> shared(search.trace.rank_count());
    double all_preempted = 0;
    double all_shared = 0;
    for (const KernelRow& row : kernel.rows) {
        if (row.state != KernelState::preempted) continue;
        preempted[row.rank] += seconds(row.on_path);
        all_preempted += seconds(row.on_path);
    }
    for (const SharedCore& row : kernel.shared_cores) {
        shared[row.delayed] += seconds(row.time);
        all_shared += seconds(row.time);
    }
    for (std::uint32_t id = 0; id < shared.size() && all_preempted > 0; ++id) {
        const RankId rank{id};
        const bool is_known = preempted[rank] * hardly_one_in * static_cast<double>(shared.size()) > all_preempted;
        shared[rank] = std::min(1.0, is_known ? shared[rank] / preempted[rank] : all_shared / all_preempted);
    }
    return shared;
}

/// Joins "make (pid 7)" and "make (pid 9)" as "make (pid 7 and 1 more)".
Shares by_program(const Shares& processes) {
    std::map<std::string, Shares> programs;
    for (const Share& process : processes)
        programs[process.name.substr(0, process.name.rfind(" (pid "))].push_back(process);
    std::map<std::string, Duration> named;
    for (const auto& [program, members] : programs) {
        std::string name = members[0].name;
        if (members.size() > 1) name.insert(name.size() - 1, fmt::format(" and {} more", members.size() - 1));
        for (const Share& member : members) named[name] += member.time;
    }
    return largest_first(named);
}

/// Who ran instead of these ranks on the critical path, without the job's own processes if they are known to have.
Shares culprits(const PatternSearch& search, const KernelResult& kernel, const std::vector<RankId>& ranks) {
    constexpr std::size_t longest_process_name = 15;
    const Definitions& definitions = search.trace.definitions;
    const std::string& program = definitions.regions[program_region].name;
    const std::string own = program.substr(program.rfind('/') + 1, longest_process_name) + " (pid ";
    std::map<std::string, Duration> named;
    std::map<std::string, Duration> of_the_job;
    for (const NoteRow& row : kernel.notes) {
        if (row.kind != NoteKind::ran_instead || !std::ranges::binary_search(ranks, row.rank)) continue;
        const std::string& name = definitions.strings[row.name];
        (name.starts_with(own) ? of_the_job : named)[name] += row.on_path;
    }
    Duration unexplained = 0;
    for (const auto& [name, time] : of_the_job) unexplained += time;
    const Duration all_own = unexplained;
    for (const SharedCore& row : kernel.shared_cores) {
        if (std::ranges::binary_search(ranks, row.delayed)) unexplained -= row.time;
    }
    // The rest is threads that were not recorded, or another run of the same program.
    for (const auto& [name, time] : of_the_job) named[name] = unexplained > 0 ? scaled(time, unexplained, all_own) : 0;
    return by_program(largest_first(named));
}

/// " on core 3 of node17", for one rank that lost its time mostly there.
std::string core_text(const PatternSearch& search, const KernelResult& kernel, const std::vector<RankId>& ranks) {
    constexpr int elsewhere_one_in = 5;
    if (ranks.size() != 1) return {};
    const PreemptedCore* most = nullptr;
    Duration all = 0;
    for (const PreemptedCore& row : kernel.preempted_cores) {
        if (row.rank != ranks[0]) continue;
        all += row.time;
        if (most == nullptr || row.time > most->time) most = &row;
    }
    const Definitions& definitions = search.trace.definitions;
    const std::string& node = definitions.nodes[definitions.ranks[ranks[0]].node];
    return most != nullptr && most->time >= all - all / elsewhere_one_in
               ? fmt::format(" on core {} of {}", most->cpu, node)
               : " on " + node;
}

/// A call spins while its partner is off the CPU inside a call of its own, and no rule takes that for waiting. So the
/// calls' time is put down to preemption, up to the time that ranks were preempted in calls, of which `part(rank)`
/// counts.
std::vector<LostTime> spinning_in_calls(const PatternSearch& search, const KernelResult& kernel,
                                        const std::function<double(RankId)>& part) {
    const auto communicates = [&](PathId path) { return search.trace.region_of(path).does == Does::communicate; };
    double preempted = 0;
    double own = 0;
    for (const KernelRow& row : kernel.rows)
        preempted += row.state == KernelState::preempted ? part(row.rank) * seconds(row.while_waiting) : 0;
    FlatMap<std::uint64_t, Duration> claimed;
    for (const KernelLoss& loss : kernel.losses) {
        if (loss.state != KernelState::preempted || !communicates(loss.path)) continue;
        preempted += part(loss.rank) * seconds(loss.time);
        claimed[joined(number(loss.rank), number(loss.path))] += loss.time;
    }
    std::vector<LostTime> spins;
    for (const ProfileRow& row : search.profile.rows) {
        if (!communicates(row.path)) continue;
        const Duration running = row.time - row.waiting - claimed[joined(number(row.rank), number(row.path))];
        if (running > 0) spins.push_back({row.rank, row.path, running});
        own += seconds(std::max<Duration>(0, running));
    }
    for (LostTime& spin : spins)
        spin.time = static_cast<Duration>(static_cast<double>(spin.time) * std::min(1.0, preempted / own));
    return spins;
}

/// The ranks that use any core of one rank, on its node.
struct Crowd {
    std::size_t ranks = 0;
    std::size_t threads = 0;
    std::size_t cores = 0;
    const Library* owner = nullptr;
};

Crowd crowd_around(const Definitions& definitions, const Crowding& crowding, RankId center) {
    const std::vector<std::uint32_t>& its_cpus = crowding.ranks[center].cpus;
    Crowd crowd{.owner = crowding.ranks[center].owner};
    std::set<std::uint32_t> cpus;
    for (RankId rank{}; number(rank) < crowding.ranks.size(); rank = RankId{number(rank) + 1}) {
        const Crowding::OfRank& other = crowding.ranks[rank];
        if (definitions.ranks[rank].node != definitions.ranks[center].node ||
            std::ranges::find_first_of(other.cpus, its_cpus) == other.cpus.end())
            continue;
        ++crowd.ranks;
        crowd.threads += other.busy_threads;
        cpus.insert(other.cpus.begin(), other.cpus.end());
    }
    crowd.cores = cpus.size();
    return crowd;
}

/// Rewrites the finding for ranks that have a core each, and more threads than that.
void blame_threads(const Crowd& crowd, Finding& finding) {
    finding.title = "Threads share a core";
    finding.message = fmt::format(
        "{} {} {} on {}{}. {}", count_text(crowd.ranks, "rank"), crowd.ranks == 1 ? "runs" : "run",
        count_text(crowd.threads, "busy thread"), count_text(crowd.cores, "core"),
        crowd.owner ? fmt::format(", and {} started the extra ones", crowd.owner->name) : "", finding.message);
    const std::size_t each = crowd.cores / crowd.ranks;
    finding.advice = fmt::format(
        "Use {} a rank{}. Or give each rank a core for each of its threads, with mpirun --map-by slot:PE=N or srun "
        "--cpus-per-task.",
        count_text(each, "thread"),
        crowd.owner ? fmt::format(": set {}={}, or the program's own option for that", crowd.owner->threads, each)
                    : "");
}

}  // namespace

void find_shared_core(PatternSearch& search, const KernelResult& kernel, const Crowding& crowding) {
    constexpr int involved_one_in = 4;
    const std::vector<SharedCore>& rows = kernel.shared_cores;
    if (rows.empty()) return;
    const IdVector<RankId, double> shared = own_doing(search, kernel);
    std::vector<LostTime> spins = spinning_in_calls(search, kernel, [&](RankId rank) { return shared[rank]; });
    double in_openmp = 0;
    for (const LostTime& spin : crowding.spinning) {
        if (shared[spin.rank] > 0) spins.push_back(spin);
        in_openmp += shared[spin.rank] > 0 ? seconds(spin.time) : 0;
    }
    const auto is_shared = [&](const KernelLoss& loss) {
        return loss.state == KernelState::preempted ? shared[loss.rank] : 0;
    };
    const KernelStall stall(search, kernel, is_shared, spins);
    if (!stall.stands_out()) return;

    const SharedCore& most = *std::ranges::max_element(rows, {}, &SharedCore::time);
    std::set<RankId> ranks(stall.blame.ranks.begin(), stall.blame.ranks.end());
    for (const SharedCore& row : rows) {
        if (row.time >= most.time / involved_one_in) ranks.insert({row.delayed, row.by});
    }
    const Definitions& definitions = search.trace.definitions;
    const std::string core = fmt::format("core {} of {}", most.cpu, definitions.nodes[definitions.ranks[most.by].node]);
    const std::string sharers = most.by == most.delayed
                                    ? fmt::format("threads of rank {}", number(most.by))
                                    : fmt::format("ranks {} and {}", number(std::min(most.by, most.delayed)),
                                                  number(std::max(most.by, most.delayed)));
    Finding finding{
        .kind = "shared_core",
        .title = most.by == most.delayed ? "Threads share a core" : "Ranks share a core",
        .ranks = {ranks.begin(), ranks.end()},
        .where = core,
        .message = fmt::format("{} Above all, {} took turns on {}.",
                               stall.sentence("waiting for a core that the job itself was using"), sharers, core),
        .advice =
            most.by == most.delayed
                ? "Give each rank a core for each of its threads, with mpirun --map-by "
                  "slot:PE=N or srun --cpus-per-task, and bind the threads with OMP_PROC_BIND=true."
                : "Start no more ranks and threads than there are cores, and bind each to its own: mpirun --bind-to "
                  "core, or srun --cpu-bind=cores."};
    if (search.matters(in_openmp))
        finding.message += fmt::format(" They lost another {} spinning in the OpenMP runtime.", time_text(in_openmp));
    if (const Crowd crowd = crowd_around(definitions, crowding, most.delayed);
        crowd.ranks > 0 && crowd.ranks <= crowd.cores && crowd.threads > crowd.cores)
        blame_threads(crowd, finding);
    stall.report(search, std::move(finding));
}

void find_os_noise(PatternSearch& search, const KernelResult& kernel) {
    if (kernel.losses.empty()) return;
    const IdVector<RankId, double> shared = own_doing(search, kernel);
    const auto interrupted = [](const KernelLoss& loss) { return loss.state == KernelState::interrupts ? 1.0 : 0.0; };
    const auto is_noise = [&](const KernelLoss& loss) {
        return loss.state == KernelState::preempted ? 1 - shared[loss.rank] : interrupted(loss);
    };
    // The bound on spinning is too loose for the little noise that any machine has.
    constexpr int heavy_one_in = 4;
    KernelStall stall(search, kernel, is_noise);
    if (stall.on_path > stall.path_length / heavy_one_in)
        stall = {search, kernel, is_noise,
                 spinning_in_calls(search, kernel, [&](RankId rank) { return 1 - shared[rank]; })};
    if (!stall.stands_out()) return;

    const KernelStall interrupts(search, kernel, interrupted);
    const std::string names = leaders_text(culprits(search, kernel, stall.blame.ranks));
    std::string culprit = names.empty() ? "other processes" : names;
    std::string advice =
        "Stop that process or move it to another core, or ask for nodes of your own (srun --exclusive). If it belongs "
        "to the system, leave one core of each node free.";
    if (interrupts.on_path > majority * stall.on_path) {
        culprit = "the interrupts " + leaders_text(interrupts.details);
        advice =
            "Leave a core of each node free, and ask the administrator to steer interrupts to it "
            "(/proc/irq/*/smp_affinity).";
    } else if (names.empty()) {
        advice =
            "Look for other work on the node, or ask for nodes of your own (srun --exclusive). Record with --kernel "
            "all to have the process named; mpirecord --check says whether you may.";
    }
    const std::string core = core_text(search, kernel, stall.blame.ranks);
    stall.report(search, {.kind = "os_noise",
                          .title = "Operating system noise",
                          .where = culprit + core,
                          .message = stall.sentence("to " + culprit + core),
                          .advice = advice});
}

/// What is lost with the caches does not show in a trace, so the cost is only the time off the CPU. Noise that drives
/// a rank from its core has claimed that already.
void find_migrations(PatternSearch& search, const KernelResult& kernel) {
    constexpr std::int64_t least_count = 10;
    std::vector<LostTime> losses;
    std::uint64_t count = 0;
    Duration on_path = 0;
    for (const NoteRow& row : kernel.notes) {
        if (row.kind != NoteKind::migration || row.count_on_path < least_count) continue;
        losses.push_back({row.rank, none<PathId>, row.on_path});
        count += row.count;
        on_path += row.on_path;
    }
    if (losses.empty() || search.has_reported("os_noise") || search.has_reported("shared_core")) return;
    const Blame blame = search.behind(losses);
    if (blame.ranks.empty()) return;
    search.report(
        {.kind = "migrations",
         .title = "Ranks move between cores",
         .where = "the scheduler",
         .message = fmt::format("{} from core to core, {} in all. The moves take {} of the critical path, "
                                "and each leaves warm caches behind.",
                                ranks_do(blame.ranks, "move"), count_text(count, "time"), time_text(seconds(on_path))),
         .advice = "Bind each rank to a core: mpirun --bind-to core, or srun --cpu-bind=cores."},
        blame);
}

}  // namespace analyzer
