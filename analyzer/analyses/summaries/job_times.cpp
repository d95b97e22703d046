#include "analyzer/analyses/summaries/job_times.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/base/ranking.hpp"
#include "otf2writer/names.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

using otf2writer::RankSummary;

constexpr std::size_t series_length = 32;
/// A thread is busy if it runs, or is ready to, for this part of the run.
constexpr double least_busy_share = 0.25;
constexpr std::uint32_t most_cores_of_rank = 1 << 16;

double in_seconds(std::uint64_t nanoseconds) {
    return static_cast<double>(nanoseconds) / 1e9;
}

}  // namespace

RankTimes times_of(const RankSummary& rank, bool has_mpi) {
    namespace names = otf2writer::names;
    RankTimes times{static_cast<RankId>(rank.head.rank), rank.text(rank.head.host)};
    times.starting = in_seconds(rank.head.paused) + in_seconds(rank.head.in_recorder);
    for (const RankSummary::Call& call : rank.calls) {
        const CallClass of = class_of(rank, call);
        const bool is_mpi = rank.text(call.library) == names::source_file::mpi;
        if (call.leads == 0) continue;
        if (is_mpi && of == CallClass::files) times.in_mpi_files += in_seconds(call.time);
        (of == CallClass::communication ? times.communicating
         : of == CallClass::files       ? times.in_files
         : of == CallClass::blocking    ? times.blocking
         : of == CallClass::gpu         ? times.in_gpu_calls
                                        : times.starting) += in_seconds(call.time);
    }
    times.length = std::max(0.0, in_seconds(rank.head.length) - times.starting);
    if (!has_mpi) times.length = std::max(0.0, times.length - times.blocking);
    for (const RankSummary::Kernel& state : rank.kernel) {
        if (rank.text(state.name) == names::kernel_region::preempted)
            (state.in_call != 0 ? times.preempted_in_calls : times.preempted) += in_seconds(state.time);
        if (rank.text(state.name) == names::kernel_region::blocked && state.in_call == 0)
            times.asleep += in_seconds(state.time);
    }
    // Some of it may have fallen on the start and the end of MPI.
    times.preempted_in_calls =
        std::min(times.preempted_in_calls, times.communicating + times.in_files + times.blocking + times.in_gpu_calls);
    for (const RankSummary::Thread& thread : rank.threads) {
        const double busy = static_cast<double>(thread.samples) * sample_period_of(rank) + in_seconds(thread.preempted);
        times.busy_threads += thread.leads != 0 || busy > least_busy_share * times.length ? 1 : 0;
    }
    const auto given = support::parse_number<std::uint32_t>(rank.property(names::rank_property::cores));
    times.cores = std::clamp(given.value_or(times.busy_threads), 1U, most_cores_of_rank);
    return times;
}

namespace {

CrowdedNode find_crowded_node(const JobSummary& job, const std::vector<RankTimes>& ranks) {
    std::map<std::string_view, std::pair<CrowdedNode, std::set<std::uint64_t>>> nodes;
    for (std::size_t at = 0; at < ranks.size(); ++at) {
        if (job.ranks[at].cpus.empty()) continue;
        auto& [node, cpus] = nodes[ranks[at].node];
        for (const RankSummary::Cpu& cpu : job.ranks[at].cpus) cpus.insert(cpu.number);
        node = {ranks[at].node, node.ranks + 1, node.threads + ranks[at].busy_threads, cpus.size()};
    }
    CrowdedNode worst;
    for (const auto& [name, entry] : nodes) {
        const CrowdedNode& node = entry.first;
        if (node.threads > node.cores && node.threads - node.cores > worst.threads - worst.cores) worst = node;
    }
    return worst;
}

/// Ranks have slots of their own, which are laid side by side by the time of day and shared out evenly.
std::vector<SeriesRow> make_series(const JobSummary& job, std::uint64_t start, double duration) {
    if (duration <= 0) return {};
    const double step = duration / series_length;
    const double count = job.divisor();
    std::vector<SeriesRow> series(series_length);
    for (const RankSummary& rank : job.ranks) {
        const double length = in_seconds(rank.head.length), slot_length = in_seconds(rank.head.slot_length);
        // A node whose time of day is wrong still ends with the others.
        const double offset = std::min(in_seconds(rank.head.utc - start), duration - length);
        std::array<double, series_length> working{};
        double begin = offset;
        for (const RankSummary::Slot& slot : rank.series) {
            const double end = std::min(begin + slot_length, offset + length);
            if (end <= begin) break;
            const double work = std::max(0.0, end - begin - in_seconds(slot.in_calls) - in_seconds(slot.preempted));
            for (auto part = static_cast<std::size_t>(begin / step); part < series_length; ++part) {
                const double from = step * static_cast<double>(part);
                if (from >= end) break;
                const double share = (std::min(end, from + step) - std::max(begin, from)) / (end - begin);
                SeriesRow& row = series[part];
                working.at(part) += share * work;
                row.in_calls += share * in_seconds(slot.in_calls) / count;
                row.in_files += share * in_seconds(slot.in_files) / count;
                row.preempted += share * in_seconds(slot.preempted) / count;
                row.calls += share * static_cast<double>(slot.calls);
                row.bytes += share * static_cast<double>(slot.bytes);
            }
            begin = end;
        }
        for (std::size_t part = 0; part < series_length; ++part) {
            series[part].working += working.at(part) / count;
            series[part].imbalance = std::max(series[part].imbalance, working.at(part));
        }
    }
    for (std::size_t part = 0; part < series_length; ++part) {
        series[part].begin = step * static_cast<double>(part);
        series[part].end = series[part].begin + step;
        series[part].imbalance = std::max(0.0, series[part].imbalance - series[part].working);
    }
    return series;
}

void share_out_losses(JobTimes& times) {
    const RankTimes& pace = times.ranks[times.pace_setter];
    double rest = std::max(0.0, times.length - times.mean_work);
    const auto claim = [&](Loss::Cause cause, double time) {
        time = std::clamp(time, 0.0, rest);
        times.losses.push_back({cause, time});
        rest -= time;
    };
    // While another rank is preempted in its work, this one waits for it; if they share a core, also in its calls.
    double elsewhere = 0;
    for (const RankTimes& other : times.ranks) {
        if (&other != &pace)
            elsewhere = std::max(elsewhere, other.preempted + (times.crowded.ranks > 0 ? other.preempted_in_calls : 0));
    }
    // Preemption is no fault of a file's, and is taken to fall on all calls alike.
    const double in_calls = pace.communicating + pace.in_files + pace.blocking + pace.in_gpu_calls;
    const double preempted_in_files = in_calls > 0 ? pace.preempted_in_calls * pace.in_files / in_calls : 0;
    claim(Loss::files, pace.in_files - preempted_in_files);
    const double uneven = times.ranks[times.hardest_worker].work() - times.mean_work;
    claim(Loss::imbalance, uneven);
    claim(Loss::preemption, pace.preempted + preempted_in_files +
                                std::min(pace.communicating, pace.preempted_in_calls - preempted_in_files + elsewhere));
    double in_parts = 0;
    for (const SeriesRow& row : times.series) in_parts += row.imbalance;
    // Slots that do not line up make a little of this in any run.
    constexpr double least_moving_share = 0.1;
    const double moving = std::min(rest, in_parts - uneven);
    claim(Loss::moving_imbalance, moving >= least_moving_share * times.length ? moving : 0);
    claim(Loss::communication, rest);
    sort_descending(times.losses, &Loss::time);
}

}  // namespace

double sample_period_of(const RankSummary& rank) {
    const std::string_view stated = rank.property(otf2writer::names::rank_property::sample_period);
    return in_seconds(support::parse_number<std::uint32_t>(stated).value_or(0));
}

std::string_view JobTimes::kind_of(const Loss& loss) const {
    constexpr std::array kinds{"os_noise", "file_io", "load_imbalance", "load_imbalance", "communication"};
    return loss.cause == Loss::preemption && crowded.ranks > 0 ? "shared_core" : kinds.at(loss.cause);
}

std::vector<Loss> JobTimes::notable_losses(double formatting) const {
    constexpr double least_share = 0.02, small_share = 0.05, healthy_efficiency = 0.9;
    std::vector<Loss> notable;
    for (Loss loss : losses) {
        loss.time += loss.cause == Loss::files ? formatting : 0;
        if (loss.time > (loss.cause == Loss::communication ? small_share : least_share) * length)
            notable.push_back(loss);
    }
    sort_descending(notable, &Loss::time);
    if (!notable.empty() && parallel >= healthy_efficiency && notable[0].time < small_share * length) notable.clear();
    return notable;
}

JobTimes measure_times(const JobSummary& job) {
    JobTimes times;
    std::uint64_t start = UINT64_MAX;
    for (const RankSummary& rank : job.ranks) start = std::min(start, rank.head.utc);
    for (const RankSummary& rank : job.ranks) {
        times.ranks.push_back(times_of(rank, job.has_mpi));
        const double begin = job.has_mpi ? 0 : in_seconds(rank.head.utc - start);
        times.duration = std::max(times.duration, begin + in_seconds(rank.head.length));
    }
    if (!job.has_mpi) {
        for (const RankTimes& process : times.ranks) times.length += process.length;
        return times;
    }

    double useful = 0, most_useful = 0;
    const auto count = static_cast<double>(times.ranks.size());
    const auto outside_mpi = [&](std::size_t at) { return times.ranks[at].length - times.ranks[at].communicating; };
    for (std::size_t at = 0; at < times.ranks.size(); ++at) {
        const RankTimes& rank = times.ranks[at];
        times.length = std::max(times.length, rank.length);
        useful += rank.useful() / count;
        most_useful = std::max(most_useful, rank.useful());
        times.mean_work += rank.work() / count;
        if (outside_mpi(at) > outside_mpi(times.pace_setter)) times.pace_setter = at;
        if (rank.work() > times.ranks[times.hardest_worker].work()) times.hardest_worker = at;
    }
    if (times.length > 0) {
        times.parallel = useful / times.length;
        times.load_balance = most_useful > 0 ? useful / most_useful : 1;
        times.communication = most_useful / times.length;
    }
    times.crowded = find_crowded_node(job, times.ranks);
    times.series = make_series(job, start, times.duration);
    share_out_losses(times);
    return times;
}

}  // namespace analyzer
