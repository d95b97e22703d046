// How the job ended, and the deadlock: ranks wait for something that no rank will ever do.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/core/endings/endings.hpp"
#include "analyzer/model/processes.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

void find_deadlocked_ranks(PatternSearch& search, const Endings& endings) {
    const double cost = search.summary.wait(WaitKind::deadlock).sum.total();
    const bool window_ends_before = cost == 0 && search.trace.window.end < search.trace.extent.end;
    if (endings.deadlocked.empty() || window_ends_before) return;

    std::vector<RankId> ranks;
    ranks.reserve(endings.deadlock.size());
    for (const std::size_t place : endings.deadlock) ranks.push_back(endings.blockages[place].rank);
    std::sort(ranks.begin(), ranks.end());
    const bool has_cycle = !ranks.empty();
    if (!has_cycle) ranks = endings.deadlocked;
    const auto is_example = [&](const PendingOperation& blockage) {
        return blockage.rank == ranks[0] && blockage.holds();
    };
    const auto example = std::ranges::find_if(endings.blockages, is_example);
    if (example == endings.blockages.end()) return;

    std::string message = ranks_do(ranks, "wait");
    message += !has_cycle          ? " for ranks that are blocked too or have reached MPI_Finalize."
               : ranks.size() == 1 ? " for itself."
                                   : " for each other in a cycle.";
    if (endings.deadlocked.size() > ranks.size())
        message += fmt::format(" In all, {} cannot go on.", count_text(endings.deadlocked.size(), "rank"));
    message += fmt::format(" The job would never have ended, and its ranks waited {} in all.", time_text(cost));
    Occurrence worst =
        search.waiting_ranks([](const WaitRow& row) { return row.kind == WaitKind::deadlock ? row.time : 0; }).worst;
    if (worst.rank == none<RankId>) worst = {ranks[0], search.trace.window, 0};
    const bool in_collective = std::ranges::any_of(endings.blockages, [&](const auto& blockage) {
        return blockage.operation == Awaited::Operation::collective && std::ranges::count(ranks, blockage.rank) > 0;
    });
    search.failure =
        Finding{.kind = "deadlock",
                .title = "Deadlock",
                .cost = cost,
                .ranks = ranks,
                .path = example->path,
                .where = example->where,
                .source = search.symbols.locate(example->path),
                .message = std::move(message),
                .advice = in_collective
                              ? "Let every member call the same collectives in the same order, also on paths that "
                                "only some ranks take."
                              : "Check that each send has a receive with the same peer, tag and communicator. Where "
                                "ranks exchange messages, use MPI_Sendrecv, or post the receives first with MPI_Irecv.",
                .worst = worst};
}

std::string ending_text(const Definitions& definitions, const EndingGroup& group) {
    namespace ending = otf2writer::names::ending;
    if (group.how == ending::finalized) return "finished normally";
    if (group.how == ending::missing) return "left no recording";
    const char* how = group.how == ending::aborted   ? "aborted"
                      : group.how == ending::exited  ? "exited without MPI_Finalize"
                      : group.how == ending::killed  ? "killed or crashed"
                      : group.how == ending::running ? "still running"
                                                     : "last seen";
    if (group.where.empty() && !is_mpi_rank(definitions, group.ranks.back())) return how;
    if (group.where.empty()) return fmt::format("{}, before any MPI call", how);
    return fmt::format("{}, {} {}", how, group.inside_call ? "in" : "after", group.where);
}

std::string blockage_text(const PendingOperation& blockage) {
    using enum Awaited::Operation;
    std::string peers = blockage.waits_for.empty() ? "any rank" : name_ranks(blockage.waits_for);
    if (blockage.missing > blockage.waits_for.size())
        peers += fmt::format(" and {} others", blockage.missing - blockage.waits_for.size());
    if (blockage.operation == collective) {
        return blockage.waits_for.empty() ? "is in " + blockage.where
                                          : fmt::format("waits for {} to join {}", peers, blockage.where);
    }
    return fmt::format("waits for {} to {} a message{}, in {}", peers, blockage.operation == send ? "receive" : "send",
                       blockage.tag == UINT32_MAX ? "" : fmt::format(" with tag {}", blockage.tag), blockage.where);
}

void write_endings(Page& page, const Trace& trace, const Endings& endings) {
    constexpr std::size_t longest = 8;

    if (!endings.groups.empty()) page.heading("How the job ended");
    page.list(endings.groups, longest, [&](const EndingGroup& group) {
        page.line("  " + name_ranks(trace.definitions, group.ranks) + ": ", ending_text(trace.definitions, group));
    });

    std::vector<bool> in_cycle(endings.blockages.size());
    for (const std::size_t place : endings.deadlock) in_cycle[place] = true;
    if (!endings.deadlock.empty()) page.heading("Deadlock: these ranks wait for each other in a cycle");
    page.list(endings.deadlock, longest, [&](std::size_t at) {
        const PendingOperation& blockage = endings.blockages[at];
        page.line("  " + name_ranks({blockage.rank}) + " ", blockage_text(blockage));
    });

    // Ranks that follow each other and wait for the same thing share a line.
    std::vector<std::pair<std::vector<RankId>, std::string>> lines;
    for (std::size_t at = 0; at < endings.blockages.size(); ++at) {
        if (in_cycle[at] || endings.blockages[at].under_way) continue;
        std::string text = blockage_text(endings.blockages[at]);
        if (lines.empty() || lines.back().second != text) lines.emplace_back(std::vector<RankId>(), std::move(text));
        std::vector<RankId>& ranks = lines.back().first;
        if (ranks.empty() || ranks.back() != endings.blockages[at].rank) ranks.push_back(endings.blockages[at].rank);
    }
    if (!lines.empty()) page.heading("Who was waiting for whom");
    page.list(lines, longest, [&](const auto& line) {
        page.line(fmt::format("  {}{} ", line.first.size() > 1 ? "each of " : "", name_ranks(line.first)), line.second);
    });
}

void write_blockage(JsonWriter& json, const PendingOperation& blockage) {
    constexpr std::array operations{"send", "receive", "collective"};
    json.key("rank").value(blockage.rank);
    json.key("where").value(blockage.where);
    json.key("operation").value(operations.at(static_cast<std::size_t>(blockage.operation)));
    json.key("waits_for").values(blockage.waits_for);
    json.key("missing").value(blockage.missing);
    json.key("under_way").value(blockage.under_way);
    json.key("communicator").value(blockage.communicator);
    if (blockage.tag != UINT32_MAX) json.key("tag").value(blockage.tag);
}

void write_endings(JsonWriter& json, const Endings& endings) {
    json.key("endings").objects(endings.groups, [&](const EndingGroup& group) {
        json.key("ranks").values(group.ranks);
        json.key("how").value(group.how);
        json.key("inside_call").value(group.inside_call);
        json.key("where").value(group.where);
    });
    json.key("blocked").objects(endings.blockages, [&](const PendingOperation& one) { write_blockage(json, one); });
    json.key("deadlock").objects(endings.deadlock, [&](std::size_t at) {
        write_blockage(json, endings.blockages[at]);
    });
}

}  // namespace

void add_endings(Catalogue& all) {
    all.add_pattern(Cause::failure, find_deadlocked_ranks);
    all.add_text(write_endings, Position::opening);
    all.add_json(write_endings);
}

}  // namespace analyzer
