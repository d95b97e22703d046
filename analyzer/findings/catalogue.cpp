// The patterns. To add one, write a file in patterns/ and name its function here.
#include <fmt/core.h>

#include <array>

#include "analyzer/findings/inquiry.hpp"
#include "analyzer/findings/samples.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {

using Search = void(Inquiry&);

Search find_shared_core;
Search find_os_noise;
Search find_migrations;
Search find_page_faults;
Search find_slow_io;
Search find_system_calls;
Search find_retransmits;
Search find_slow_node;
Search find_lock_contention;
Search find_thread_imbalance;
Search find_serial_time;
Search find_polling;
Search find_tiny_messages;
Search find_wrong_order;
Search find_late_receivers;
Search find_serialization;
Search find_load_imbalance;
Search find_slow_calls;

std::optional<Finding> find_deadlocked_ranks(const Inquiry& inquiry);
std::optional<Finding> find_growing_queue(const Inquiry& inquiry);

namespace {

/// The first to claim some lost time keeps it, so deeper causes and narrower patterns come first.
constexpr std::array catalogue{
    find_shared_core,       //
    find_os_noise,          //
    find_migrations,        //
    find_page_faults,       //
    find_slow_io,           //
    find_system_calls,      //
    find_retransmits,       //
    find_slow_node,         //
    find_lock_contention,   //
    find_thread_imbalance,  //
    find_polling,           //
    find_tiny_messages,     //
    find_wrong_order,       //
    find_late_receivers,    //
    find_serialization,     //
    find_load_imbalance,    //
    find_slow_calls,        //
    find_serial_time,
};

/// A finding is in doubt if the clocks' errors could make up its worst instance, and half of its cost.
void doubt_if_within_clock_error(Finding& finding, const Clocks& clocks) {
    const std::optional<Duration> bound = clocks.bound();
    if (2 * seconds(clocks.uncertain_waiting) < finding.cost || (bound && finding.worst.lost > 2 * *bound)) return;
    if (!finding.caveat.empty()) finding.caveat += ' ';
    finding.caveat += bound ? fmt::format("This is within the uncertainty of the clocks, each up to {} off.",
                                          time_text(seconds(*bound)))
                            : "This may come from the clocks, whose error has no bound.";
}

/// Gives a verdict on a run that has no findings, or is efficient and has only small ones.
void judge(const Inquiry& inquiry, Findings& findings) {
    constexpr double healthy_efficiency = 0.9;
    constexpr double small_share = 0.05;
    const Results& results = inquiry.results;
    const Efficiency& efficiency = results.efficiency;
    if (!findings.list.empty() &&
        (efficiency.parallel < healthy_efficiency || findings.list[0].cost >= small_share * inquiry.rank_time()))
        return;
    findings.list.clear();
    const std::string computing = percent_text(efficiency.parallel, 1);
    if (efficiency.length <= 0) {
        findings.verdict = "There is nothing to judge: no time was recorded between the start and the end of MPI.";
    } else if (results.summary.calls.empty()) {
        findings.verdict = "There are no MPI calls to judge. The critical path shows where the time goes.";
    } else if (efficiency.parallel >= healthy_efficiency) {
        findings.healthy = true;
        findings.verdict = fmt::format(
            "This run is healthy: its ranks compute for {} of the time, and nothing holds them up for long. To make it "
            "faster, speed up the code on the critical path.",
            computing);
    } else if (efficiency.length * 10 < inquiry.recorded_length()) {
        findings.verdict = fmt::format("This run is too short to judge: {} lie between the start and the end of MPI.",
                                       time_text(seconds(efficiency.length)));
    } else {
        findings.verdict = fmt::format(
            "No single cause stands out, though the ranks compute for only {} of the time. The lists below show where "
            "the rest goes.",
            computing);
    }
}

}  // namespace

Findings find_problems(const Trace& trace, const Results& results, Symbols& symbols) {
    Findings findings;
    if (trace.team.leads()) {
        Inquiry inquiry(trace, results, symbols);
        if (results.efficiency.length > 0) {
            for (Search* search : catalogue) search(inquiry);
        }
        findings.list = inquiry.take_findings();
        for (Finding& finding : findings.list) doubt_if_within_clock_error(finding, results.clocks);
        std::stable_sort(findings.list.begin(), findings.list.end(),
                         [](const Finding& a, const Finding& b) { return a.cost > b.cost; });
        judge(inquiry, findings);
        if (std::optional<Finding> risk = find_growing_queue(inquiry)) {
            findings.list.push_back(std::move(*risk));
        }
        // Whatever it cost until the job was stopped, nothing else matters as much.
        if (std::optional<Finding> deadlock = find_deadlocked_ranks(inquiry))
            findings.list.insert(findings.list.begin(), std::move(*deadlock));
        if (!findings.list.empty()) {
            findings.verdict.clear();
            findings.healthy = false;
        }
    }
    name_sampled_code(trace, findings.list, symbols);
    return findings;
}

}  // namespace analyzer
