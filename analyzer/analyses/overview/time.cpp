// The time of all ranks, by what they did.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

/// Less of all time than this gets no line, and stays in that of computing.
constexpr double least_named_share = 0.01;

/// The lines for the blocking calls of the C library. Returns their parts of Summary::waiting and communicating.
std::pair<double, double> write_blocking_calls(Page& page, const Trace& trace, const Profile& profile,
                                               const Summary& summary, double whole) {
    double waiting = 0;
    for (std::size_t kind = 0; kind < wait_kind_count; ++kind) {
        if (is_outside_mpi(static_cast<WaitKind>(kind)) && static_cast<WaitKind>(kind) != WaitKind::idle)
            waiting += summary.waits[kind].sum.total();
    }
    double asleep = 0;
    double passing = 0;
    for (const ProfileRow& row : profile.rows) {
        const Region& call = trace.region_of(row.path);
        if (row.takes_part && call.does == Does::synchronize)
            (sleeps(call) ? asleep : passing) += seconds(row.time - row.waiting);
    }
    for (const auto& [time, words] : {std::pair{waiting, "waiting for threads, children, pipes and sockets"},
                                      {passing, "passing data through pipes and sockets, and waking up"},
                                      {asleep, "in calls of sleep"}}) {
        if (time > least_named_share * whole) page.line(time_and_percent(time, whole), words);
    }
    return {waiting, asleep + passing};
}

void write_time(Page& page, const Trace& trace, const Waits& waits, const Profile& profile, const Summary& summary,
                const ContextProfile& contexts) {
    const double whole =
        summary.computing + summary.communicating + summary.file_io + summary.waiting + summary.starting_and_ending;
    double among_threads = 0;
    for (const WaitKind kind : {WaitKind::omp_barrier, WaitKind::omp_lock, WaitKind::omp_task})
        among_threads += summary.wait(kind).sum.total();
    const bool has_helpers =
        summary.wait(WaitKind::idle).sum.total() + summary.wait(WaitKind::wait_for_thread).sum.total() > 0;
    page.heading(among_threads > 0 || has_helpers ? "Where the time went, summed over the threads"
                                                  : "Where the time went, summed over the ranks");
    const NotComputing& lost = contexts.not_computing;
    const bool has_mpi = has_mpi_ranks(trace.definitions);
    std::vector<std::pair<double, const char*>> states{
        {lost.preempted, has_mpi ? "preempted, outside MPI" : "preempted"},
        {lost.asleep, has_mpi ? "asleep, outside MPI" : "asleep"},
        {lost.in_kernel, has_mpi ? "in the kernel, outside MPI" : "in the kernel"},
        {lost.spinning, "spinning in the OpenMP runtime"}};
    std::erase_if(states, [&](const auto& state) { return state.first <= least_named_share * whole; });
    double computing = summary.computing + (summary.file_io > least_named_share * whole ? 0 : summary.file_io);
    for (const auto& [time, words] : states) computing -= time;
    page.line(time_and_percent(std::max(0.0, computing), whole), "computing");
    for (const auto& [time, words] : states) page.line(time_and_percent(time, whole), words);
    if (summary.file_io > least_named_share * whole) page.line(time_and_percent(summary.file_io, whole), "in file I/O");
    if (among_threads > 0) page.line(time_and_percent(among_threads, whole), "waiting in OpenMP for other threads");
    const auto [blocked, passing] = write_blocking_calls(page, trace, profile, summary, whole);
    const double for_devices = summary.wait(WaitKind::gpu_wait).sum.total();
    if (for_devices > 0) page.line(time_and_percent(for_devices, whole), "waiting for the GPU");
    if (summary.calls.empty() || !has_mpi_ranks(trace.definitions)) return;
    page.line(time_and_percent(std::max(0.0, summary.waiting - for_devices - among_threads - blocked), whole),
              "waiting in MPI for other ranks");
    page.line(time_and_percent(std::max(0.0, summary.communicating - passing), whole),
              fmt::format("communicating ({}, {})", count_text(waits.messages.matched, "message"),
                          size_text(static_cast<double>(waits.messages.bytes))));
    if (summary.starting_and_ending > 0)
        page.line(time_and_percent(summary.starting_and_ending, whole),
                  "starting and ending MPI, and pauses of the recording");
}

void write_time(JsonWriter& json, const Summary& summary, const ContextProfile& contexts) {
    json.key("time").object([&] {
        json.key("computing").value(summary.computing);
        json.key("communicating").value(summary.communicating);
        json.key("file_io").value(summary.file_io);
        json.key("waiting").value(summary.waiting);
        json.key("starting_and_ending").value(summary.starting_and_ending);
    });
    json.key("idle").object([&] { write_sum(json, summary.wait(WaitKind::idle).sum); });
    json.key("not_computing").object([&] {
        json.key("preempted").value(contexts.not_computing.preempted);
        json.key("asleep").value(contexts.not_computing.asleep);
        json.key("in_kernel").value(contexts.not_computing.in_kernel);
        json.key("spinning").value(contexts.not_computing.spinning);
    });
}

}  // namespace

void add_time(Catalogue& all) {
    all.add_text(write_time);
    all.add_json(write_time);
}

}  // namespace analyzer
