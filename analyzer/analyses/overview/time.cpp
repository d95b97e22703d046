// The time of all ranks, by what they did.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/contexts/context_profile.hpp"

namespace analyzer {
namespace {

/// Less of all time than this gets no line, and stays in that of computing.
constexpr double least_named_share = 0.01;

void write_time(Page& page, const Waits& waits, const Summary& summary, const ContextProfile& contexts) {
    const double whole = summary.computing + summary.communicating + summary.waiting + summary.starting_and_ending;
    double among_threads = 0;
    for (const WaitKind kind : {WaitKind::omp_barrier, WaitKind::omp_lock, WaitKind::omp_task})
        among_threads += summary.wait(kind).sum.total();
    page.heading(among_threads > 0 ? "Where the time went, summed over the threads"
                                   : "Where the time went, summed over the ranks");
    const NotComputing& lost = contexts.not_computing;
    std::vector<std::pair<double, const char*>> states{{lost.preempted, "preempted, outside MPI"},
                                                       {lost.asleep, "asleep, outside MPI"},
                                                       {lost.in_kernel, "in the kernel, outside MPI"},
                                                       {lost.spinning, "spinning in the OpenMP runtime"}};
    std::erase_if(states, [&](const auto& state) { return state.first <= least_named_share * whole; });
    double computing = summary.computing;
    for (const auto& [time, words] : states) computing -= time;
    page.line(time_and_percent(std::max(0.0, computing), whole), "computing");
    for (const auto& [time, words] : states) page.line(time_and_percent(time, whole), words);
    if (among_threads > 0) page.line(time_and_percent(among_threads, whole), "waiting in OpenMP for other threads");
    if (summary.calls.empty()) return;
    page.line(time_and_percent(std::max(0.0, summary.waiting - among_threads), whole),
              "waiting in MPI for other ranks");
    page.line(time_and_percent(summary.communicating, whole),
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
        json.key("waiting").value(summary.waiting);
        json.key("starting_and_ending").value(summary.starting_and_ending);
    });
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
