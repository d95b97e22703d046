#include "analyzer/analyses/fleet/fleet.hpp"

#include <pwd.h>
#include <sys/stat.h>

#include <atomic>
#include <cmath>
#include <filesystem>
#include <set>
#include <sstream>

#include "analyzer/analyses/efficiency/efficiency.hpp"
#include "analyzer/analyses/kernel/crowding.hpp"
#include "analyzer/analyses/summaries/summaries.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/recovery.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

namespace fs = std::filesystem;
namespace property = otf2writer::names::rank_property;

constexpr double seconds_per_hour = 3600;
constexpr const char* no_cause = "none";

struct Recording {
    std::string path;    // its directory, or its anchor if that has another name than the recorder gives
    std::string anchor;  // empty if it is unfinished
    std::shared_ptr<otf2writer::Scratch> scratch{};
    std::optional<FleetJob> job{};
    std::string failure{};
    bool needs_names = false;  // a summary whose losses may lie in code that formats or spins
};

/// Looking up functions takes a thousand times as long as reading a summary, so only the largest jobs get that.
constexpr std::size_t most_named_summaries = 200;

/// What the batch system gave the ranks, or else their busy threads, but no more than the CPUs that those ran on.
class CoreCount {
public:
    void add(std::string_view node, std::string_view given, std::uint64_t busy_threads,
             const std::vector<std::uint32_t>& cpus) {
        if (const auto number = support::parse_number<std::uint16_t>(given)) {
            given_ += std::max<std::uint64_t>(1, *number);
            return;
        }
        auto& [threads, used] = nodes_[node];
        threads += std::max<std::uint64_t>(1, busy_threads);
        used.insert(cpus.begin(), cpus.end());
    }

    std::uint64_t total() const {
        std::uint64_t cores = given_;
        for (const auto& [name, node] : nodes_)
            cores += node.second.empty() ? node.first : std::min<std::uint64_t>(node.first, node.second.size());
        return cores;
    }

private:
    std::uint64_t given_ = 0;
    std::map<std::string_view, std::pair<std::uint64_t, std::set<std::uint32_t>>> nodes_;
};

/// Adds the recordings in one folder, and returns the folders in it that are no part of one.
std::vector<fs::path> look_into(const fs::path& folder, std::vector<Recording>& recordings) {
    std::vector<fs::path> folders;
    std::set<fs::path> stems;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        const fs::path& path = entry.path();
        std::error_code ignored;
        const fs::path extension = path.extension();
        if (entry.is_directory(ignored)) {
            if (!entry.is_symlink(ignored)) folders.push_back(path);
        } else if (extension == ".otf2" || path.filename() == "trace.compact" || extension == ".summary") {
            recordings.push_back({path.stem() == "trace" || path.stem() == "traces" ? folder : path, path});
            // A file of something else may have such a name too, beside the folder of a job.
            if (extension != ".summary" || path.stem() == "trace") stems.insert(path.stem());
        }
    }
    const bool has_journals = std::erase(folders, folder / "trace.journal") > 0;
    if (has_journals && stems.insert("trace").second) recordings.push_back({folder, ""});
    std::erase_if(folders, [&](const fs::path& one) { return stems.contains(one.filename()); });
    return folders;
}

std::vector<Recording> find_recordings(const std::string& top) {
    std::vector<Recording> recordings;
    std::vector<fs::path> pending{fs::path(top).lexically_normal()};
    for (bool is_top = true; !pending.empty(); is_top = false) {
        const fs::path folder = std::move(pending.back());
        pending.pop_back();
        try {
            for (fs::path& inner : look_into(folder, recordings)) pending.push_back(std::move(inner));
        } catch (const fs::filesystem_error& error) {
            const std::string failure = "cannot read " + folder.string() + ": " + error.code().message();
            if (is_top) throw std::runtime_error(failure);
            recordings.push_back({.path = folder, .anchor = "", .failure = failure});
        }
    }
    std::ranges::stable_sort(recordings, {}, [](const Recording& one) { return std::tie(one.path, one.anchor); });
    return recordings;
}

/// Jobs that have only Python in common are told apart by their script or module.
std::string with_script(std::string_view program, std::string_view command) {
    std::istringstream words{std::string(program.starts_with("python") ? command : "")};
    std::string module;
    for (std::string word, before; words >> word; before = word) {
        if (word.ends_with(".py")) return std::string(program) + " " + support::base_name(word);
        if (before == "-m" && module.empty()) module = " -m " + word;
    }
    return std::string(program) + module;
}

/// Adds a part of the run, and takes its cause if it lost the most.
void add_part(FleetJob& job, double duration, double lost, std::string_view cause) {
    const double hours = static_cast<double>(job.cores) / seconds_per_hour;
    if (job.cause.empty() || lost * hours > job.lost_core_hours) job.cause = cause;
    job.duration += duration;
    job.core_hours += duration * hours;
    job.lost_core_hours += std::min(lost, duration) * hours;
}

void add_sums(FleetJob& job, const JobSummary& summary) {
    const JobTimes times = measure_times(summary);
    CoreCount count;
    for (std::size_t at = 0; at < times.ranks.size(); ++at) {
        std::vector<std::uint32_t> cpus;
        for (const otf2writer::RankSummary::Cpu& cpu : summary.ranks[at].cpus) cpus.push_back(cpu.number);
        count.add(times.ranks[at].node, summary.ranks[at].property(property::cores), times.ranks[at].busy_threads,
                  cpus);
    }
    const std::uint64_t cores = count.total();
    job.ranks = summary.rank_count();
    job.cores = cores * job.ranks / summary.ranks.size();
    if (!summary.has_mpi)
        job.cores = static_cast<std::uint64_t>(
            std::clamp(std::round(times.length / (times.duration + 1e-9)), 1.0, static_cast<double>(cores)));
    double lost = 0;
    for (const Loss& loss : times.losses) lost += loss.time;
    const std::vector<Loss> notable = times.notable_losses();
    add_part(job, times.duration, lost, notable.empty() ? no_cause : times.kind_of(notable[0]));
}

bool needs_names(const otf2writer::RankSummary& rank) {
    // Each of those may pass on a large buffer of formatted text.
    constexpr std::uint64_t many_calls = 20;
    std::uint64_t on_files = 0;
    for (const auto& call : rank.calls) on_files += class_of(rank, call) == CallClass::files ? call.count : 0;
    return on_files >= many_calls || times_of(rank, true).busy_threads > 1;
}

/// Takes what the job's own report finds.
void weigh_with_names(FleetJob& job, const std::string& anchor, const Team& team) {
    const std::unique_ptr<Results> results = begin_analysis(team, anchor, {});
    const std::vector<Finding>& findings = results->get<Findings>().list;
    double found = 0;
    for (const Finding& finding : findings) found += finding.gain;
    if (findings.empty() || job.duration <= 0) return;
    job.cause = findings[0].kind;
    job.lost_core_hours = std::max(job.lost_core_hours, std::min(1.0, found / job.duration) * job.core_hours);
}

void keep_largest_for_names(std::vector<Recording>& recordings) {
    std::vector<Recording*> wanting;
    for (Recording& recording : recordings) {
        if (recording.job && recording.needs_names) wanting.push_back(&recording);
    }
    std::ranges::stable_sort(wanting, std::greater(), [](const Recording* one) { return one->job->core_hours; });
    for (std::size_t at = most_named_summaries; at < wanting.size(); ++at) wanting[at]->needs_names = false;
}

FleetJob weigh_summary(Recording& recording) {
    const JobSummary summary = read_job_summary(recording.anchor, SummaryDetail::times_only);
    recording.needs_names = summary.has_mpi && std::ranges::any_of(summary.ranks, needs_names);
    const otf2writer::RankSummary& first = summary.ranks[0];
    FleetJob job{"", with_script(program_of(first), first.property(property::command)), "summary", "",
                 std::string(first.property(property::job))};
    job.complete =
        summary.ranks.size() == summary.rank_count() && std::ranges::all_of(summary.ranks, [](const auto& rank) {
            return rank.property(property::ending) == otf2writer::names::ending::finalized &&
                   rank.property(property::loss).empty();
        });
    add_sums(job, summary);
    return job;
}

FleetJob weigh_trace(const std::string& anchor, const Team& team) {
    const std::unique_ptr<Results> results = begin_analysis(team, anchor, {});
    const Findings& findings = results->get<Findings>();
    const Trace& trace = results->get<Trace>();
    const Definitions& definitions = trace.definitions;
    FleetJob job{
        "", with_script(definitions.regions[program_region].name, definitions.property(RankId{0}, property::command)),
        anchor.ends_with(".otf2") ? "trace" : "compact", "",
        std::string(definitions.property(RankId{0}, property::job))};
    job.complete = results->get<AnomalyReport>().complete;
    job.ranks = trace.rank_count();
    CoreCount count;
    for (const Rank& rank : trace.ranks) {
        const Crowding::OfRank& used = results->get<Crowding>().ranks[rank.id];
        count.add(
            definitions.nodes[definitions.ranks[rank.id].node], definitions.property(rank.id, property::cores),
            used.busy_threads > 0
                ? used.busy_threads
                : std::ranges::count_if(rank.threads, [&](const Thread& one) { return one.takes_part(definitions); }),
            used.cpus);
    }
    job.cores = count.total();
    // As in a summary, time in MPI and time without a core are lost. The findings also know of files and threads.
    const Efficiency& efficiency = results->get<Efficiency>();
    const auto ranks = static_cast<double>(job.ranks);
    double found = 0;
    for (const Finding& finding : findings.list) found += finding.gain > 0 ? finding.gain : finding.cost / ranks;
    const double length = seconds(efficiency.length);
    const double preempted = results->get<ContextProfile>().not_computing.preempted / static_cast<double>(job.cores);
    add_part(job, seconds(trace.extent.length()),
             std::min(length, std::max(found, (1 - efficiency.parallel) * length + preempted)),
             findings.list.empty() ? no_cause : findings.list[0].kind);
    try {
        if (const std::string rest = rest_of(anchor); !rest.empty())
            add_sums(job, read_job_summary(rest, SummaryDetail::times_only));
    } catch (const std::runtime_error&) {
        job.complete = false;
    }
    return job;
}

/// Recovery reads all but the events whole, and the folder is any user's.
void check_journals(const otf2writer::Directory& directory) {
    constexpr std::uintmax_t largest = 1 << 30;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory.journals())) {
        const fs::path extension = entry.path().extension();
        std::error_code gone;
        const fs::file_status status = entry.status(gone);
        if (gone || fs::is_directory(status)) continue;
        if (!fs::is_regular_file(status)) throw std::runtime_error(entry.path().string() + " is no file");
        if (extension != ".events" && extension != ".blocks" && entry.file_size(gone) > largest && !gone)
            throw std::runtime_error(entry.path().string() + " is larger than 1 GiB");
    }
}

/// Whatever is wrong with one recording concerns that one alone.
template <class Work>
void try_reading(Recording& recording, Work work) {
    if (recording.job || !recording.failure.empty()) return;
    try {
        work();
    } catch (const std::bad_alloc&) {
        recording.failure = "it needs more memory than there is";
    } catch (const std::exception& failure) {
        recording.failure = failure.what();
    }
}

std::string owner_of(const std::string& path, std::map<uid_t, std::string>& known) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return {};
    const auto [entry, is_new] = known.try_emplace(status.st_uid);
    if (is_new) {
        const passwd* user = getpwuid(status.st_uid);
        entry->second = user != nullptr ? user->pw_name : std::to_string(status.st_uid);
    }
    return entry->second;
}

std::vector<FleetProgram> total_programs(const std::vector<FleetJob>& jobs) {
    std::map<std::string_view, std::pair<FleetProgram, std::map<std::string_view, double>>> by_name;
    for (const FleetJob& job : jobs) {
        auto& [sum, causes] = by_name[job.program];
        sum = {job.program, sum.jobs + 1, sum.core_hours + job.core_hours, sum.lost_core_hours + job.lost_core_hours};
        causes[job.cause] += job.cause == no_cause ? -1 : job.lost_core_hours;
    }
    std::vector<FleetProgram> programs;
    for (auto& [name, entry] : by_name) {
        entry.first.cause =
            std::ranges::max_element(entry.second, {}, [](const auto& one) { return one.second; })->first;
        programs.push_back(std::move(entry.first));
    }
    sort_descending(programs, &FleetProgram::lost_core_hours);
    return programs;
}

}  // namespace

Fleet survey_fleet(const std::string& folder, const Team& team, const Settings& settings, const std::string& scratch) {
    settings.progress("looking for recordings", 0);
    std::vector<Recording> recordings = find_recordings(folder);
    std::atomic<std::size_t> done = 0;
    const auto weigh = [&](Recording& recording, bool takes_traces) {
        if (recording.anchor.empty() && !takes_traces) return;
        if (recording.anchor.empty()) {
            check_journals({recording.path});
            const otf2writer::RecoveredTrace recovered = otf2writer::recover_aside(recording.path, scratch);
            recording.anchor = recovered.anchor;
            recording.scratch = recovered.scratch;
        }
        if (!takes_traces && !is_summary(recording.anchor)) return;
        recording.job = is_summary(recording.anchor) ? weigh_summary(recording) : weigh_trace(recording.anchor, team);
        settings.progress("reading", static_cast<double>(++done) / static_cast<double>(recordings.size()));
    };
    // Finished summaries are read side by side. A trace takes all the threads, and all the memory.
    team.parallel(recordings.size(),
                  [&](std::size_t at) { try_reading(recordings[at], [&] { weigh(recordings[at], false); }); });
    keep_largest_for_names(recordings);
    Fleet fleet{folder};
    std::map<uid_t, std::string> users;
    for (Recording& recording : recordings) {
        try_reading(recording, [&] { weigh(recording, true); });
        if (recording.job && recording.needs_names) {
            std::optional<FleetJob> job = std::exchange(recording.job, std::nullopt);
            try_reading(recording, [&] { weigh_with_names(*job, recording.anchor, team); });
            recording.job = std::move(job);  // as its sums have it, if that has failed
        }
        recording.scratch.reset();
        if (!recording.job) {
            fleet.unread.push_back({recording.path, recording.failure});
            continue;
        }
        FleetJob& job = fleet.jobs.emplace_back(std::move(*recording.job));
        job.path = recording.path;
        job.user = owner_of(recording.path, users);
        fleet.core_hours += job.core_hours;
        fleet.lost_core_hours += job.lost_core_hours;
    }
    sort_descending(fleet.jobs, &FleetJob::lost_core_hours);
    fleet.programs = total_programs(fleet.jobs);
    return fleet;
}

}  // namespace analyzer
