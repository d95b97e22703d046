// A summary as a whole: its title, its time, its series, and what it lacks.
#include <fmt/core.h>

#include <numeric>

#include "analyzer/analyses/contexts/hot_spots.hpp"
#include "analyzer/analyses/summaries/summaries.hpp"

namespace analyzer {
namespace {

using otf2writer::RankSummary;

constexpr int summary_schema = 1;
/// Less of all time than this gets no line.
constexpr double least_named_state = 0.01;

double total_of(const JobTimes& times, double RankTimes::*measure) {
    return std::accumulate(times.ranks.begin(), times.ranks.end(), 0.0,
                           [&](double sum, const RankTimes& rank) { return sum + rank.*measure; });
}

std::uint64_t thread_count(const JobSummary& job) {
    std::uint64_t threads = 0;
    for (const RankSummary& rank : job.ranks) threads += rank.threads.size();
    return threads;
}

std::uint64_t call_count(const JobSummary& job) {
    std::uint64_t calls = 0;
    for (const RankSummary& rank : job.ranks) {
        for (const RankSummary::Call& call : rank.calls) calls += call.count;
    }
    return calls;
}

void write_summary_title(Page& page, const JobSummary& job, const Trace& trace, const JobTimes& times,
                         const AnomalyReport& anomalies) {
    const std::uint64_t threads = thread_count(job);
    page.heading(fmt::format("{}: {}{} on {}, {}, a summary of {}", trace.definitions.regions[program_region].name,
                             job.has_mpi ? count_text(job.rank_count(), "rank") : processes_text(job.rank_count()),
                             threads > job.rank_count() ? " with " + count_text(threads, "thread") : "",
                             count_text(trace.definitions.nodes.size(), "node"), time_text(times.duration),
                             count_text(call_count(job), "call")));
    if (!anomalies.complete)
        page.line("", "This summary is INCOMPLETE, and so are the figures. The last section says what is missing.");
}

void write_summary_title(JsonWriter& json, const JobSummary& job, const Trace& trace, const JobTimes& times,
                         const AnomalyReport& anomalies) {
    json.key("schema").value(summary_schema);
    json.key("mode").value("summary");
    json.key("program").value(trace.definitions.regions[program_region].name);
    json.key("ranks").value(job.rank_count());
    json.key("threads").value(thread_count(job));
    json.key("nodes").value(trace.definitions.nodes.size());
    json.key("events").value(0);
    json.key("duration").value(times.duration);
    json.key("window").values(std::vector{0.0, times.duration});
    json.key("complete").value(anomalies.complete);
}

HotSpots find_summed_hot_spots(const JobSummary& job, const SummaryCode& code, const JobTimes& times,
                               const ContextProfile& contexts, const FileProfile& files) {
    const std::vector<Branch> branches = hot_branches(contexts, times.length);
    return describe_hot_spots(code.trace, files, contexts, branches,
                              summed_time_by_rank(job, code, contexts, branches));
}

void write_summed_hot_spots(Page& page, const JobSummary& job, const JobTimes& times, const ContextProfile& contexts,
                            const HotSpots& spots) {
    const double outside = contexts.on_path[CallTree::root];
    list_hot_spots(
        page,
        !job.has_mpi
            ? fmt::format(
                  "Where the time goes: the {} that all processes spend outside blocking calls, callees included",
                  time_text(times.length))
            : fmt::format("Where the time goes: the mean rank's {} outside MPI, in a run of {}, callees included",
                          time_text(outside), time_text(times.length)),
        spots, times.length, outside);
}

void write_summed_time(Page& page, const JobSummary& job, const JobTimes& times, const ContextProfile& contexts) {
    if (!job.has_mpi) return;
    const double starting = total_of(times, &RankTimes::starting),
                 whole = total_of(times, &RankTimes::length) + starting;
    const double in_mpi = total_of(times, &RankTimes::communicating);
    const NotComputing& lost = contexts.not_computing;
    std::vector<std::pair<double, const char*>> states{
        {lost.preempted, "preempted, outside MPI"},
        {lost.asleep, "asleep, outside MPI"},
        {lost.in_kernel, "in the kernel, outside MPI"},
        {lost.spinning, "spinning in the OpenMP runtime"},
        {total_of(times, &RankTimes::in_files), "in calls on files"},
        {total_of(times, &RankTimes::blocking), "in blocking calls, such as on threads, locks, pipes and children"},
        {total_of(times, &RankTimes::in_gpu_calls), "in calls for a GPU, waiting for it included"}};
    std::erase_if(states, [&](const auto& state) { return state.first <= least_named_state * whole; });
    double computing = whole - starting - in_mpi;
    for (const auto& [time, words] : states) computing -= time;
    page.heading("Where the time went, summed over the ranks");
    page.line(time_and_percent(std::max(0.0, computing), whole), "computing");
    for (const auto& [time, words] : states) page.line(time_and_percent(time, whole), words);
    page.line(time_and_percent(in_mpi, whole), "in MPI, communicating or waiting for other ranks");
    page.line(time_and_percent(starting, whole), "starting and ending MPI, and pauses of the recording");
    if (times.length <= 0 || job.ranks.size() < job.rank_count()) return;
    page.line("  ", fmt::format("Parallel efficiency {} = load balance {} x communication {}",
                                percent_text(times.parallel, 1), percent_text(times.load_balance, 1),
                                percent_text(times.communication, 1)));
}

const Table<JobTimes> summed_efficiency_table(
    "efficiency", "The run, in one row. Useful time is time outside MPI.",
    {{"parallel", &JobTimes::parallel, Unit::fraction, "Mean useful time over the length of the run"},
     {"load_balance", &JobTimes::load_balance, Unit::fraction, "Mean over largest useful time"},
     {"communication", &JobTimes::communication, Unit::fraction, "Largest useful time over the length of the run"}});

const Table<RankTimes> rank_times_table(
    "rank_times", "Each rank, by the thread that stands for it.",
    {{"rank", &RankTimes::rank, Unit::id, rank_meaning},
     {"node", &RankTimes::node, Unit::text, "Its host"},
     {"cores", &RankTimes::cores, Unit::count, "The CPUs that Slurm gave it, or else its busy threads"},
     {"length", &RankTimes::length, Unit::seconds, "From the start of MPI to its end, without pauses"},
     {"communicating", &RankTimes::communicating, Unit::seconds, "The part in MPI, waiting included and files aside"},
     {"in_files", &RankTimes::in_files, Unit::seconds, "The part in calls on files"},
     {"blocking", &RankTimes::blocking, Unit::seconds, "The part in calls that wait for threads, pipes and the like"},
     {"in_gpu_calls", &RankTimes::in_gpu_calls, Unit::seconds, "The part in calls for a GPU"},
     {"preempted", &RankTimes::preempted, Unit::seconds, "The part outside calls in which it had no core"},
     {"asleep", &RankTimes::asleep, Unit::seconds, "The part outside calls in which it slept"},
     {"preempted_in_calls", &RankTimes::preempted_in_calls, Unit::seconds,
      "The part in calls in which it had no core"}});

const Table<SeriesRow> series_table(
    "series", "Each of 32 equal parts of the run.",
    {{"begin", &SeriesRow::begin, Unit::seconds, "When it begins"},
     {"end", &SeriesRow::end, Unit::seconds, "When it ends"},
     {"working", &SeriesRow::working, Unit::seconds, "The mean rank's time outside calls, and not preempted"},
     {"in_calls", &SeriesRow::in_calls, Unit::seconds, "Its time in MPI and the other recorded calls"},
     {"in_files", &SeriesRow::in_files, Unit::seconds, "The part of that in calls on files"},
     {"preempted", &SeriesRow::preempted, Unit::seconds, "Its time outside calls without a core"},
     {"imbalance", &SeriesRow::imbalance, Unit::seconds, "The most that a rank works, less the mean"},
     {"calls", &SeriesRow::calls, Unit::count, "Calls of all ranks"},
     {"bytes", &SeriesRow::bytes, Unit::bytes, "What they send point to point"}});

void write_summed_time(JsonWriter& json, const JobSummary& job, const JobTimes& times, const ContextProfile& contexts) {
    const double in_mpi = total_of(times, &RankTimes::communicating), in_files = total_of(times, &RankTimes::in_files);
    json.key("time").object([&] {
        json.key("computing").value(total_of(times, &RankTimes::length) - in_mpi - in_files);
        json.key("communicating").value(in_mpi);
        json.key("file_io").value(in_files);
        json.key("starting_and_ending").value(total_of(times, &RankTimes::starting));
    });
    json.key("not_computing").object([&] {
        json.key("preempted").value(contexts.not_computing.preempted);
        json.key("asleep").value(contexts.not_computing.asleep);
        json.key("in_kernel").value(contexts.not_computing.in_kernel);
        json.key("spinning").value(contexts.not_computing.spinning);
    });
    if (job.has_mpi) json.key("efficiency").object([&] { json.members(summed_efficiency_table, times); });
    json.key("inclusive").shares(largest_first(contexts.inclusive));
    json.key("rank_times").rows(rank_times_table, times.ranks);
    json.key("series").rows(series_table, times.series);
}

void write_summed_time(TableSink& sink, const JobSummary& job, const JobTimes& times) {
    if (job.has_mpi) sink.write(summed_efficiency_table, {times});
    sink.write(rank_times_table, times.ranks);
    sink.write(series_table, times.series);
}

void write_series(Page& page, const JobTimes& times) {
    constexpr std::size_t columns = 8;
    constexpr double least_shown = 0.05;
    if (times.series.empty()) return;
    const std::size_t width = times.series.size() / columns;
    const double length = times.duration / columns;
    page.heading(fmt::format("The mean rank over time, in {} parts of {}", columns, time_text(length)));
    for (const auto& [label, measure] :
         {std::pair("working", &SeriesRow::working), std::pair("in calls", &SeriesRow::in_calls),
          std::pair("on files", &SeriesRow::in_files), std::pair("preempted", &SeriesRow::preempted)}) {
        std::string line = fmt::format("  {:<10}", label);
        double most = 0;
        for (std::size_t column = 0; column < columns; ++column) {
            double sum = 0;
            for (std::size_t at = 0; at < width; ++at) sum += times.series[column * width + at].*measure;
            line += fmt::format("{:5.0f}%", 100 * sum / length);
            most = std::max(most, sum);
        }
        if (most >= least_shown * length) page.line(line);
    }
}

constexpr std::array only_in_a_trace{
    "which rank each call waits for, and which code makes that rank late",
    "the critical path, and what a change would gain (predict)",
    "imbalance that moves from step to step, single stalls, and deadlocks",
    "who ends a wait for a lock, a pipe or a GPU, and the time of threads beside a rank's main one"};

void write_limits(Page& page, const JobTimes&) {
    page.heading("What only a trace could tell");
    for (const char* line : only_in_a_trace) page.line("  - ", line);
    page.line("  ", "To get one, record a short run with mpirecord --mode compact.");
}

void write_limits(JsonWriter& json, const JobTimes&) {
    json.key("needs_trace").values(std::vector<std::string_view>(only_in_a_trace.begin(), only_in_a_trace.end()));
}

}  // namespace

void add_summary_run(Catalogue& all) {
    all.stages.add(find_summed_hot_spots);
    all.add_text(write_summary_title, Position::opening);
    all.add_json(write_summary_title);
    all.add_text(write_summed_hot_spots);
}

void add_summary_time(Catalogue& all) {
    all.add_text(write_summed_time);
    all.add_text(write_series);
    all.add_json(write_summed_time);
    all.add_tables({&summed_efficiency_table, &rank_times_table, &series_table}, write_summed_time);
    all.add_text(write_limits, Position::closing);
    all.add_json(write_limits);
}

}  // namespace analyzer
