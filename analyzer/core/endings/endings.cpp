#include "analyzer/core/endings/endings.hpp"

#include <map>
#include <set>
#include <tuple>

#include "analyzer/model/processes.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/summary.hpp"

namespace analyzer {
namespace {

namespace names = otf2writer::names;

constexpr AnomalyKind ended_early{"ended_early", Severity::loss, "The recording ends before MPI_Finalize does:"};
constexpr AnomalyKind process_ended_early{"ended_early", Severity::loss, "The recording ends before a process exits:"};
constexpr AnomalyKind child_signalled{"child_signalled", Severity::note,
                                      "A signal ended a child process, which lacks its last kernel events."};
constexpr AnomalyKind recorder_loss{"recorder_loss", Severity::loss, ""};
constexpr AnomalyKind cut_short{"cut_short", Severity::loss, "The events end early, because"};
constexpr AnomalyKind recorder_warning{"recorder_warning", Severity::note, ""};
constexpr AnomalyKind excluded_calls{"excluded_calls", Severity::note, "Some MPI calls were not recorded, as asked:"};

struct LastCall {
    PathId path = none<PathId>;
    bool unfinished = false;
    bool initialized = false;
    bool finalized = false;
    bool recording = true;
    bool all_in_calls = true;               // no thread that acts for the rank was outside MPI
    ThreadId in_finalize = none<ThreadId>;  // the thread that never left MPI_Finalize
};

/// An unfinished call on any thread says more than the first thread's last one.
LastCall last_call_of(const Trace& trace, const Rank& rank) {
    LastCall last;
    for (const Thread& thread : rank.threads) {
        last.initialized = last.initialized || thread.after_init != no_step;
        last.finalized = last.finalized || thread.finalize != no_step;
        if (thread.acts_for_rank(trace.definitions) && !thread.last_call_unfinished) last.all_in_calls = false;
        if (thread.last_call == no_step) continue;
        if (thread.last_call_unfinished && thread.last_call == thread.finalize) last.in_finalize = thread.id;
        const auto is_gap = [&](PathId path) { return trace.paths[path].region == unrecorded_region; };
        last.recording = last.recording && std::ranges::none_of(thread.paths, is_gap);
        if (last.path != none<PathId> && (last.unfinished || !thread.last_call_unfinished)) continue;
        last.path = thread.path_of(thread.last_call);
        last.unfinished = thread.last_call_unfinished;
    }
    return last;
}

/// That is how a pool ends its workers, and a pipeline its first stages.
bool is_signalled_child(const Definitions& definitions, RankId rank) {
    return !is_mpi_rank(definitions, rank) && parent_of(definitions, rank) != none<RankId> &&
           definitions.property(rank, names::rank_property::ending) == names::ending::killed;
}

/// Other tools do not say how a rank ended, and some record neither MPI_Init nor MPI_Finalize.
std::string_view ending_of(const Definitions& definitions, RankId rank, const LastCall& last) {
    if (is_signalled_child(definitions, rank)) return names::ending::finalized;
    const std::string_view stated = definitions.property(rank, names::rank_property::ending);
    if (!stated.empty()) return stated;
    const bool cut_off = last.recording && (last.unfinished || (last.initialized && !last.finalized));
    return cut_off ? "unknown" : names::ending::finalized;
}

void pass_on_properties(const Definitions& definitions, Rank& rank) {
    for (const auto& [name, kind] :
         {std::pair(names::rank_property::loss, &recorder_loss), std::pair(names::rank_property::cut_short, &cut_short),
          std::pair(names::rank_property::warning, &recorder_warning),
          std::pair(names::rank_property::excluded, &excluded_calls)}) {
        for (const std::string_view text : definitions.properties(rank.id, name))
            rank.anomalies.add(*kind, text.empty() ? 0 : 1, text);
    }
}

/// The threads whose calls could not have returned as things stood.
std::set<ThreadId> held_threads(const std::vector<PendingOperation>& blockages) {
    std::set<ThreadId> held;
    for (const PendingOperation& blockage : blockages) {
        if (blockage.holds()) held.insert(blockage.thread);
    }
    for (const PendingOperation& blockage : blockages) {
        if (blockage.one_of_several && !blockage.holds()) held.erase(blockage.thread);
    }
    return held;
}

IdVector<RankId, FinalState> final_states(const Trace& trace, const std::vector<LastCall>& last_calls,
                                          const Endings& endings, const std::set<ThreadId>& held) {
    const Definitions& definitions = trace.definitions;
    IdVector<RankId, FinalState> states;
    for (const LastCall& last : last_calls) {
        // A message that would have ended another's call may be missing from such a rank's events.
        const RankId rank = states.next_id();
        const bool has_gaps = !last.recording || !definitions.property(rank, names::rank_property::excluded).empty() ||
                              !definitions.property(rank, names::rank_property::loss).empty();
        const auto thread = held.lower_bound(definitions.ranks[rank].first_thread);
        const bool is_held = thread != held.end() && definitions.rank_of(*thread) == rank;
        states.add(has_gaps                       ? FinalState::active
                   : is_held && last.all_in_calls ? FinalState::blocked
                   : last.finalized && !is_held   ? FinalState::done
                                                  : FinalState::active);
    }
    for (const std::size_t place : endings.deadlock) states[endings.blockages[place].rank] = FinalState::blocked;
    return states;
}

struct LastWait {
    ThreadId thread;
    WaitKind kind;
};

/// Finds the deadlock, if there is one, and how the calls that never returned were waiting.
std::vector<LastWait> judge_blockages(const Trace& trace, const std::vector<LastCall>& last_calls, Endings& endings) {
    std::vector<LastWait> waits;
    const std::set<ThreadId> held = held_threads(endings.blockages);
    if (!held.empty()) {
        endings.deadlock = find_deadlock(endings.blockages, trace.rank_count());
        endings.deadlocked = find_deadlocked(endings.blockages, final_states(trace, last_calls, endings, held));
    }
    for (const ThreadId thread : held) {
        const bool for_ever = std::ranges::binary_search(endings.deadlocked, trace.definitions.rank_of(thread));
        waits.push_back({thread, for_ever ? WaitKind::deadlock : WaitKind::unfinished});
    }
    if (std::ranges::all_of(last_calls, [](const LastCall& last) { return last.finalized; })) return waits;
    for (const LastCall& last : last_calls) {
        if (last.in_finalize != none<ThreadId>)
            waits.push_back({last.in_finalize, endings.deadlocked.empty() ? WaitKind::unfinished : WaitKind::deadlock});
    }
    return waits;
}

}  // namespace

Endings examine_endings(Trace& trace, Symbols& symbols) {
    const std::vector<LastCall> last_calls = per_rank(trace, [&](Rank& rank) {
        const LastCall last = last_call_of(trace, rank);
        const std::string_view how = ending_of(trace.definitions, rank.id, last);
        if (how != names::ending::finalized)
            rank.anomalies.add(is_mpi_rank(trace.definitions, rank.id) ? ended_early : process_ended_early, 1,
                               std::string(how == "unknown" ? "cause unknown" : how) + ".");
        if (is_signalled_child(trace.definitions, rank.id)) rank.anomalies.add(child_signalled);
        pass_on_properties(trace.definitions, rank);
        return last;
    });
    Endings endings;
    endings.blockages = find_blockages(trace, symbols);
    std::vector<LastWait> waits;
    if (trace.team.leads()) waits = judge_blockages(trace, last_calls, endings);
    for (const auto& [thread, kind] : trace.team.all_gather(std::move(waits))) {
        const std::size_t at = number(trace.definitions.rank_of(thread)) - trace.team.share(trace.rank_count()).first;
        if (at < trace.ranks.size()) trace.ranks[at].thread(thread).last_wait = kind;
    }
    if (!trace.team.leads()) return endings;

    std::map<std::tuple<std::string_view, bool, PathId>, std::size_t> places;
    bool all_finalized = true;
    for (std::uint32_t rank = 0; rank < last_calls.size(); ++rank) {
        LastCall last = last_calls[rank];
        const std::string_view how = ending_of(trace.definitions, RankId{rank}, last);
        if (how == names::ending::finalized) last = {};
        all_finalized = all_finalized && how == names::ending::finalized;
        const auto [place, is_new] = places.try_emplace({how, last.unfinished, last.path}, endings.groups.size());
        if (is_new)
            endings.groups.push_back(
                {{}, std::string(how), last.unfinished, last.path == none<PathId> ? "" : symbols.describe(last.path)});
        endings.groups[place->second].ranks.push_back(RankId{rank});
    }
    if (all_finalized) endings.groups.clear();
    return endings;
}

}  // namespace analyzer
