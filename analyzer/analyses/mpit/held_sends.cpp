// Holds each wait for a late receiver against the sizes of the messages that the call completed.
#include <map>
#include <tuple>

#include "analyzer/analyses/mpit/library.hpp"
#include "analyzer/model/timeline.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

/// A send that cannot finish without its receiver.
struct SlowSend {
    std::uint32_t thread;
    StepIndex done;
    RankId peer;
    bool curable;
    std::uint64_t bytes;
};

struct ByCall {
    bool operator()(const SlowSend& a, const SlowSend& b) const {
        return std::tie(a.thread, a.done) < std::tie(b.thread, b.done);
    }
};

/// By region, whether a send that starts there waits for its receive at any size. MPI_Start does not tell what it
/// starts, so it counts as synchronous in a program that has such requests.
std::vector<bool> synchronous_regions(const Definitions& definitions) {
    std::vector<std::string> names;
    for (const Region& region : definitions.regions)
        names.push_back(region.kind == RegionKind::mpi ? support::lower_case(region.name) : "");
    const bool persistent =
        std::ranges::any_of(names, [](const std::string& name) { return name.starts_with("mpi_ssend_init"); });
    std::vector<bool> synchronous;
    synchronous.reserve(names.size());
    for (const std::string& name : names) {
        synchronous.push_back(name.starts_with("mpi_ssend") || name.starts_with("mpi_issend") ||
                              (persistent && name.starts_with("mpi_start")));
    }
    return synchronous;
}

/// How long the thread computes after that call, before one in which it may have to wait for a message.
Duration work_after(const Trace& trace, Timeline& timeline, StepIndex call) {
    constexpr StepIndex furthest = 32;
    Duration work = 0;
    for (StepIndex step = call + 1; step < timeline.size() && step - call <= furthest; ++step) {
        const Region& region = trace.region_of(timeline.path(step));
        if (!region.is_call()) {
            work += timeline.end_of(step) - timeline.begin_of(step);
        } else if (region.role != CallRole::blocking_send && !region.name.starts_with("MPI_I")) {
            break;
        }
    }
    return work;
}

/// The slow sends that one waiting call completed to the rank that it waited for.
struct Held {
    Wait wait;
    std::uint32_t thread;
    bool curable = true;
    std::uint64_t largest = 0;
};

}  // namespace

void find_held_sends(const Trace& trace, const Rank& rank, const MpiLibrary& library, std::vector<HeldSends>& rows) {
    const Definitions& definitions = trace.definitions;
    std::map<RankId, HeldSends> by_receiver;
    for (const Thread& thread : rank.threads) {
        for (const Wait& wait : thread.waits) {
            if (wait.kind != WaitKind::late_receiver || wait.cause == none<ThreadId>) continue;
            const RankId receiver = definitions.rank_of(wait.cause);
            by_receiver.try_emplace(receiver, HeldSends{rank.id, receiver}).first->second.waiting += wait.amount;
        }
    }
    if (by_receiver.empty()) return;

    const std::vector<bool> synchronous = synchronous_regions(definitions);
    std::vector<Timeline> timelines = timelines_of(rank);
    Sorter<SlowSend, ByCall> sends;
    for (const Transfer& send : rank.sends) {
        if (send.state != Transfer::message || send.done == no_step || send.peer == rank.id ||
            !by_receiver.contains(send.peer))
            continue;
        const std::optional<Route>& route = library.route(trace, rank.id, send.peer);
        if (!route) continue;
        const bool always_waits =
            synchronous[number(trace.paths[timelines[send.start_thread].path(send.start)].region)];
        if (!always_waits && send.bytes <= route->most_without_waiting()) continue;
        sends.add({static_cast<std::uint32_t>(send.done_thread), send.done, send.peer,
                   !always_waits && send.bytes <= route->most_worth_sending_at_once(), send.bytes});
    }

    std::map<RankId, Duration> longest;
    std::optional<Held> held;
    const auto count_held = [&] {
        if (!held || !held->curable) return;
        const Wait& wait = held->wait;
        HeldSends& row = by_receiver.at(definitions.rank_of(wait.cause));
        row.avoidable += wait.amount;
        row.before_work += std::min(wait.amount, work_after(trace, timelines[held->thread], wait.step));
        ++row.calls;
        row.smallest = std::min(row.smallest, held->largest);
        row.largest = std::max(row.largest, held->largest);
        if (wait.amount < longest[row.receiver]) return;
        longest[row.receiver] = wait.amount;
        row.path = rank.threads[held->thread].paths[wait.node];
    };
    std::optional<Cursor<Wait>> waits;
    std::uint32_t thread = UINT32_MAX;
    std::uint64_t next = 0;
    sends.drain([&](const SlowSend& send) {
        if (std::exchange(thread, send.thread) != send.thread) {
            waits.emplace(rank.threads[thread].waits);
            next = 0;
        }
        while (next < waits->size() && (*waits)[next].step < send.done) ++next;
        if (next == waits->size()) return;
        const Wait wait = (*waits)[next];
        if (wait.step != send.done || wait.kind != WaitKind::late_receiver || wait.cause == none<ThreadId> ||
            definitions.rank_of(wait.cause) != send.peer)
            return;
        if (!held || held->thread != thread || held->wait.step != wait.step) {
            count_held();
            held = {wait, thread};
        }
        held->curable &= send.curable;
        held->largest = std::max(held->largest, send.bytes);
    });
    count_held();
    for (const auto& [receiver, row] : by_receiver) rows.push_back(row);
}

}  // namespace analyzer
