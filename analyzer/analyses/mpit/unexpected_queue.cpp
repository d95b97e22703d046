// Senders that run ever further ahead of a receiver, whose library has to keep all that they send.
#include <fmt/core.h>

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/analyses/mpit/library.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

/// How often a sender should let its receiver catch up.
constexpr std::uint64_t calls_between_halts = 100;

/// The calls of the rank to collectives that some members can leave before others have entered.
std::uint64_t unsynchronized_collectives(const PatternSearch& search, RankId rank) {
    std::uint64_t calls = 0;
    for (const ProfileRow& row : search.profile.rows) {
        if (row.rank != rank) continue;
        const std::string& name = search.trace.region_of(row.path).name;
        for (const char* function : {"Bcast", "Reduce", "Gather", "Gatherv", "Scatter", "Scatterv", "Scan", "Exscan"})
            calls += name == std::string("MPI_") + function ? row.visits : 0;
    }
    return calls;
}

void advise_on_collectives(const MpiLibrary& library, Finding& finding) {
    finding.variant = "collectives";
    finding.message += " They come from broadcasts or reductions, which do not make all ranks wait.";
    finding.advice = fmt::format("Call MPI_Barrier after every {} of these collectives.", calls_between_halts);
    const std::string variable = "coll_sync_barrier_before";
    const std::optional<std::int64_t> now = integer_setting(library.settings, variable);
    if (!now || (*now > 0 && *now <= static_cast<std::int64_t>(calls_between_halts))) return;
    finding.settings = {open_mpi_setting(variable, calls_between_halts)};
    finding.advice = fmt::format("Have the library put a barrier before every {}th of them, {}.", calls_between_halts,
                                 how_to_pass(finding.settings, true));
}

void advise_on_messages(const PatternSearch& search, const MpiLibrary& library, const Flow& flow, Finding& finding) {
    const std::uint64_t bytes = flow.bytes / flow.messages;
    const std::optional<Route>& route = library.route(search.trace, flow.sender, flow.receiver);
    finding.variant = "messages";
    finding.message += fmt::format(" Rank {} sends it the most: {} of {} on average.", number(flow.sender),
                                   count_text(flow.messages, "message"), size_text(static_cast<double>(bytes)));
    finding.advice =
        fmt::format("Send every {}th message with MPI_Ssend, which lets the receiver catch up.", calls_between_halts);
    if (!route) return;
    finding.settings = route->settings_to_hold_back(bytes);
    if (!finding.settings.empty()) {
        finding.advice = fmt::format(
            "Lower the eager limit of {}, so that a send ends only once its receive is posted, {}. That deadlocks a "
            "program in which two ranks both send before they receive. Or else: {}",
            route->name, how_to_pass(finding.settings, route->under_open_mpi), finding.advice);
    } else if (bytes <= route->always_eager) {
        finding.advice += fmt::format(" No setting does that: {} sends up to {} B at once, whatever {} is.",
                                      route->name, route->always_eager, route->variable);
    }
}

/// A shorter queue costs neither memory nor time to speak of.
constexpr double least_peak = 100;
/// The climb to the peak is cut into this many parts, and each must take its time. A few bursts do not.
constexpr std::size_t parts = 8;

/// When the queue first reached each eighth of its peak, or, on its way down, was last there.
using Crossings = std::array<Time, parts>;

/// Whether most parts took a fair share of the whole, and that `share` of the run.
bool is_steady(const Crossings& crossings, Interval run, double share) {
    constexpr int fair_one_in = 50;
    const Duration whole = std::abs(crossings.back() - crossings.front());
    std::size_t slow = 0;
    for (std::size_t at = 1; at < parts; ++at)
        slow += std::abs(crossings[at] - crossings[at - 1]) * fair_one_in >= whole ? 1 : 0;
    return slow > parts / 2 && seconds(whole) >= share * seconds(run.length());
}

}  // namespace

/// It costs memory and may end the job, which no time in the trace measures.
void find_growing_queue(PatternSearch& search, const Traffic& traffic, const MpiLibrary& library) {
    const std::vector<QueueGrowth>& queues = library.growing_queues;
    if (queues.empty()) return;
    const QueueGrowth& worst = *std::ranges::max_element(queues, {}, [](const auto& one) { return one.peak; });
    Finding finding{
        .kind = "unexpected_queue",
        .title = "Growing queue of unexpected messages",
        .message = fmt::format(
            "On rank {}, the messages that arrived before their receives pile up to {}, and {}. A "
            "longer run would take ever more memory.",
            number(worst.rank), count_text(static_cast<std::uint64_t>(std::min(worst.peak, 1e18))),
            worst.last > majority * worst.peak ? "are still there at the end" : "are received only much later"),
        .advice = "",
        .worst = {worst.rank, worst.rise, 0}};
    for (const QueueGrowth& queue : queues) finding.ranks.push_back(queue.rank);

    const Flow* busiest = nullptr;
    std::uint64_t messages = 0;
    for (const Flow& flow : traffic.matrix) {
        if (flow.receiver != worst.rank) continue;
        messages += flow.messages;
        if (!busiest || flow.messages > busiest->messages) busiest = &flow;
    }
    const std::uint64_t collectives = unsynchronized_collectives(search, worst.rank);
    if (collectives > calls_between_halts &&
        (collectives > messages || static_cast<double>(messages) < majority * worst.peak)) {
        advise_on_collectives(library, finding);
    } else if (busiest) {
        advise_on_messages(search, library, *busiest, finding);
    } else {
        finding.advice = "Make the senders wait for this rank now and then, with MPI_Ssend or MPI_Barrier.";
    }
    search.risks.push_back(std::move(finding));
}

/// Tells a queue that senders keep filling from one that takes bursts and is emptied again.
std::optional<QueueGrowth> find_queue_growth(const Rank& rank, CounterId length, Interval run) {
    constexpr double least_rising_share = 0.2;
    constexpr int least_backlog = 1000;
    constexpr double least_draining_share = 0.5;
    const auto each_value = [&](auto visit) {
        for (const CounterValue& value : rank.threads[0].counter_values) {
            if (value.counter == length && value.time >= run.begin && value.time <= run.end) visit(value);
        }
    };
    double peak = 0;
    each_value([&](const CounterValue& value) { peak = std::max(peak, value.value); });
    if (peak < least_peak) return std::nullopt;

    Crossings up{}, down{};
    std::size_t reached = 0, humps = 0;
    bool low = true;
    double last = 0;
    each_value([&](const CounterValue& value) {
        const auto height = static_cast<std::size_t>(std::max(0.0, value.value) / peak * parts);
        for (; reached < height; ++reached) up[reached] = value.time;
        std::fill_n(down.begin(), height, value.time);
        humps += low && height >= parts / 2 ? 1 : 0;
        low = height == 0 || (low && height < parts / 2);
        last = value.value;
    });
    // Senders that are far faster than the receiver are done early, and leave it a backlog for most of the run.
    const bool backlog = peak >= least_backlog && is_steady(down, run, least_draining_share);
    if (humps > 1 || !(is_steady(up, run, least_rising_share) || backlog)) return std::nullopt;
    return QueueGrowth{rank.id, peak, last, {up.front(), up.back()}};
}

}  // namespace analyzer
