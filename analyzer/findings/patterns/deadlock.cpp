// Ranks wait for something that no rank will ever do.
#include <fmt/core.h>

#include <optional>

#include "analyzer/findings/inquiry.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {

std::optional<Finding> find_deadlocked_ranks(const Inquiry& inquiry) {
    const Endings& endings = inquiry.results.endings;
    const double cost = inquiry.results.summary.wait(WaitKind::deadlock).sum.total();
    const bool window_ends_before = cost == 0 && inquiry.trace.window.end < inquiry.trace.extent.end;
    if (endings.deadlocked.empty() || window_ends_before) return std::nullopt;

    std::vector<RankId> ranks;
    ranks.reserve(endings.deadlock.size());
    for (const std::size_t place : endings.deadlock) ranks.push_back(endings.blockages[place].rank);
    std::sort(ranks.begin(), ranks.end());
    const bool has_cycle = !ranks.empty();
    if (!has_cycle) ranks = endings.deadlocked;
    const auto is_example = [&](const Blockage& blockage) { return blockage.rank == ranks[0] && blockage.holds(); };
    const auto example = std::find_if(endings.blockages.begin(), endings.blockages.end(), is_example);
    if (example == endings.blockages.end()) return std::nullopt;

    std::string message = ranks_do(ranks, "wait");
    message += !has_cycle          ? " for ranks that are blocked too or have reached MPI_Finalize."
               : ranks.size() == 1 ? " for itself."
                                   : " for each other in a cycle.";
    if (endings.deadlocked.size() > ranks.size())
        message += fmt::format(" In all, {} cannot go on.", count_text(endings.deadlocked.size(), "rank"));
    message += fmt::format(" The job would never have ended, and its ranks waited {} in all.", time_text(cost));
    Occurrence worst =
        inquiry.sufferers([](const WaitRow& row) { return row.kind == WaitKind::deadlock ? row.time : 0; }).worst;
    if (worst.rank == none<RankId>) worst = {ranks[0], inquiry.trace.window, 0};
    return Finding{
        .kind = "deadlock",
        .title = "Deadlock",
        .cost = cost,
        .ranks = ranks,
        .path = example->path,
        .where = example->where,
        .source = inquiry.symbols.locate(example->path),
        .message = std::move(message),
        .advice = example->operation == Awaited::Operation::collective
                      ? "Let every member call the same collectives in the same order, also on paths that "
                        "only some ranks take."
                      : "Check that each send has a receive with the same peer, tag and communicator. Where "
                        "ranks exchange messages, use MPI_Sendrecv, or post the receives first with MPI_Irecv.",
        .worst = worst};
}

}  // namespace analyzer
