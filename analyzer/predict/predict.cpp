// The replay. Only the end time is wanted, which is the longest path through the dependencies. That is found from the
// end backwards, in the order of the measured times: no scenario changes what depends on what.
#include "analyzer/predict/predict.hpp"

#include <cmath>
#include <tuple>

#include "analyzer/predict/dependencies.hpp"
#include "analyzer/predict/pace.hpp"
#include "analyzer/team/sweep.hpp"

namespace analyzer {
namespace {

/// A point of a thread, with the time at which the thread would reach it if it never waited.
struct Mark {
    enum class Kind : std::uint8_t { fixed_start, source, need, end };

    Time time;
    Time own_time;  // for a need, less the latency of its gate
    std::uint64_t gate;
    ThreadId thread;
    std::uint32_t sources;
    Kind kind;
};

/// Turns one thread's contacts, in the order of their steps, into marks.
class Rehearsal {
public:
    Rehearsal(const Trace& trace, const Changes& changes, const Thread& thread, Interval span, Duration latency,
              BackwardSweep<Mark>& sweep, Outbox<Mark>& marks)
        : trace_(trace),
          thread_(thread),
          span_(span),
          latency_(latency),
          pace_(trace, changes, thread, span),
          timeline_(thread),
          waits_(thread.waits),
          sweep_(sweep),
          marks_(marks) {}

    void add(const Contact& contact) {
        if (!needs_.empty() && needs_[0].step != contact.step) pass_gates();
        if (contact.role != Contact::Role::source) {
            if (applies(contact)) needs_.push_back(contact);
        } else if (contact.time <= span_.end) {
            pace_.work_until(contact.time);
            post({pace_.now(), pace_.own_time() + (contact.from - contact.time), contact.gate, thread_.id, 0,
                  Mark::Kind::source});
        }
    }

    const Pace& finish() {
        if (!needs_.empty()) pass_gates();
        pace_.work_until(span_.end);
        post({pace_.now(), pace_.own_time(), 0, thread_.id, 0, Mark::Kind::end});
        return pace_;
    }

    void post(const Mark& mark) { marks_.post(sweep_.slice_of(mark.time), mark); }

private:
    const Region& call_at(StepIndex step) { return trace_.region_of(timeline_.path(step)); }

    bool applies(const Contact& need) {
        if (need.role == Contact::Role::need) return true;
        const std::string& name = call_at(need.send_step).name;
        if (need.role == Contact::Role::need_if_synchronous)
            return name.starts_with("MPI_Ssend") || name.starts_with("MPI_Issend");
        return !name.starts_with("MPI_Bsend") && !name.starts_with("MPI_Ibsend");
    }

    /// A successful poll has been waiting since the first of the failed ones that spun for the same thing.
    Time start_of_waiting(const Contact& need) {
        const CallRole role = call_at(need.step).role;
        if (role != CallRole::test && role != CallRole::immediate_probe) return need.from;
        wait_hint_ = waits_.partition_point(wait_hint_, [&](const Wait& wait) { return wait.step < need.step; });
        Time from = need.from;
        for (std::uint64_t at = wait_hint_; at > 0; --at) {
            const Wait& wait = waits_[at - 1];
            if (wait.kind != WaitKind::polling || wait.cause == none<ThreadId> || wait.begin < pace_.now()) break;
            from = wait.begin;
        }
        return from;
    }

    /// The time from when the last gate opened to the end of the call is the call's own.
    void pass_gates() {
        Time opened = earliest_time;
        for (const Contact& need : needs_) opened = std::max(opened, need.time);
        const Time from = start_of_waiting(needs_[0]);
        pace_.work_until(std::min(from, span_.end));
        pace_.wait_until(std::min(opened, span_.end));
        for (const Contact& need : needs_) {
            if (need.time > pace_.now() || pace_.now() < span_.begin || from > span_.end) continue;
            post({pace_.now(), pace_.own_time() - need.hops * latency_, need.gate, thread_.id, need.sources,
                  Mark::Kind::need});
        }
        needs_.clear();
    }

    const Trace& trace_;
    const Thread& thread_;
    Interval span_;
    Duration latency_;
    Pace pace_;
    Timeline timeline_;
    Cursor<Wait> waits_;
    std::uint64_t wait_hint_ = 0;
    std::vector<Contact> needs_;  // of one call
    BackwardSweep<Mark>& sweep_;
    Outbox<Mark>& marks_;
};

/// For each thread: when the run would end at the earliest, if the thread had not waited up to the sweep's time.
/// For each gate that is open at that time: how long the run goes on at least, once it opens.
class LongestPath {
public:
    explicit LongestPath(std::size_t threads) : ends_(threads, never) {}

    /// Marks of one time may depend on each other. A source waits until all needs of its gate have been seen.
    void visit(std::span<const Mark> simultaneous) {
        runs_.clear();
        for (std::size_t at = 0; at < simultaneous.size(); ++at) {
            const Mark& mark = simultaneous[at];
            if (mark.kind == Mark::Kind::need) ++gates_.find_or_add(mark.gate, {never, mark.sources, 0}).unseen_needs;
            if (at == 0 || simultaneous[at - 1].thread != mark.thread) runs_.emplace_back(at, at);
            ++runs_.back().second;
        }
        // Only a damaged trace has a cycle. It is broken by force.
        for (bool force = false; !runs_.empty();) {
            bool moved = false;
            for (auto& [first, end] : runs_) {
                for (; end > first && take(simultaneous[end - 1], force); --end) moved = true;
            }
            std::erase_if(runs_, [](const auto& run) { return run.first == run.second; });
            std::reverse(runs_.begin(), runs_.end());
            force = !moved;
        }
    }

    Time end_of_run() const { return end_of_run_; }

    Bytes save() const {
        Bytes bytes;
        pack(bytes, end_of_run_);
        pack_vector(bytes, ends_);
        gates_.each([&](std::uint64_t key, const Gate& gate) {
            pack(bytes, key);
            pack(bytes, gate);
        });
        return bytes;
    }

    void restore(const Bytes& bytes) {
        Unpacker unpacker(bytes);
        end_of_run_ = unpacker.value<Time>();
        ends_.clear();
        unpacker.append_vector(ends_);
        for (gates_ = {}; !unpacker.done();) {
            const auto key = unpacker.value<std::uint64_t>();
            gates_[key] = unpacker.value<Gate>();
        }
    }

private:
    static constexpr Time never = earliest_time;

    struct Gate {
        Duration rest;
        std::uint32_t unseen_sources;
        std::uint32_t unseen_needs;  // among the marks of the current time
    };

    bool take(const Mark& mark, bool force) {
        Time& end = ends_[mark.thread];
        Gate* gate = gates_.find(mark.gate);
        switch (mark.kind) {
        case Mark::Kind::end: end = std::max(end, mark.own_time); break;
        case Mark::Kind::fixed_start: end_of_run_ = std::max(end_of_run_, end); break;
        case Mark::Kind::need:
            if (!gate) break;
            if (end != never) gate->rest = std::max(gate->rest, end - mark.own_time);
            --gate->unseen_needs;
            break;
        case Mark::Kind::source:
            if (!gate) break;
            if (gate->unseen_needs > 0 && !force) return false;
            if (gate->rest != never) end = std::max(end, mark.own_time + gate->rest);
            if (Gate closed; --gate->unseen_sources == 0) gates_.take(mark.gate, closed);
            break;
        }
        return true;
    }

    Table<ThreadId, Time> ends_;
    FlatMap<std::uint64_t, Gate> gates_;
    Time end_of_run_ = never;
    std::vector<std::pair<std::size_t, std::size_t>> runs_;  // of one thread's marks, which are taken from the back
};

struct Savings {
    double work = 0;
    double on_path = 0;
};

/// The rank's contacts by thread and step, each call's sources before its needs.
Column<Contact> sorted_contacts(const Trace& trace, const Rank& rank, const Mail<Contact>& contacts) {
    const auto in_order = [](const Contact& a, const Contact& b) {
        return std::tie(a.thread, a.step, a.role, a.time) < std::tie(b.thread, b.step, b.role, b.time);
    };
    Sorter<Contact, decltype(in_order)> sorter(in_order);
    std::vector<Timeline> timelines = timelines_of(rank);
    contacts.each(rank.id, [&](Contact contact) {
        if (contact.step == no_step) {
            // A thread that starts while its parent is in MPI was made before that call.
            Timeline& timeline = timelines[trace.definitions.index_in_rank(contact.thread)];
            contact.step = timeline.step_at(contact.time);
            if (trace.region_of(timeline.path(contact.step)).kind == RegionKind::mpi) {
                contact.from = contact.time;
                contact.time = timeline.begin_of(contact.step);
            }
        }
        sorter.add(contact);
    });
    Column<Contact> sorted;
    sorter.drain([&](const Contact& contact) { sorted.push_back(contact); });
    return sorted;
}

/// A worker that is idle until the end holds nobody up.
Time end_of_work(const Trace& trace, const Thread& thread, Time run_end) {
    const Time end = std::min(thread.extent().end, run_end);
    if (!thread.is_worker) return end;
    Timeline timeline(thread, 1024);
    const StepIndex last = timeline.step_at(end);
    const Region& region = trace.region_of(timeline.path(last));
    const bool rests = trace.paths[timeline.path(last)].region == idle_region || region.construct == Construct::barrier;
    return rests ? std::min(end, timeline.begin_of(last)) : end;
}

/// `run_end` is where the rank's part in the run ends.
Savings rehearse(const Trace& trace, const Rank& rank, Time run_end, const Changes& changes, Duration latency,
                 const Mail<Contact>& contacts, BackwardSweep<Mark>& sweep) {
    const Column<Contact> sorted = sorted_contacts(trace, rank, contacts);
    Cursor<Contact> cursor(sorted);
    Outbox marks(sweep.mail(), rank.id);
    Savings sum;
    for (const Thread& thread : rank.threads) {
        const Time end = end_of_work(trace, thread, run_end);
        if (!thread.takes_part(trace.definitions) || thread.extent().begin > end) continue;
        const Interval span{std::min(std::max(thread.start(), trace.window.begin), end), end};
        Rehearsal rehearsal(trace, changes, thread, span, latency, sweep, marks);
        if (!is_spawned(trace, rank, thread))
            rehearsal.post({trace.extent.begin, 0, 0, thread.id, 0, Mark::Kind::fixed_start});
        std::uint64_t next = cursor.partition_point(0, [&](const Contact& c) { return c.thread < thread.id; });
        for (; next < cursor.size() && cursor[next].thread == thread.id; ++next) rehearsal.add(cursor[next]);
        const Pace& pace = rehearsal.finish();
        sum.work += pace.saved();
        sum.on_path += pace.saved_on_path();
    }
    marks.close();
    return sum;
}

}  // namespace

Prediction predict(const Analysis& analysis, const Scenario& scenario) {
    const Trace& trace = analysis.trace;
    const Changes changes(analysis, scenario);
    Bytes packed;
    pack(packed, analysis.results.summary.critical_path.interval);
    packed = trace.team.broadcast(packed);
    const auto path = Unpacker(packed).value<Interval>();
    if (path.empty()) return {};

    std::uint64_t operations = 0;
    for (const Rank& rank : trace.ranks)
        operations += rank.sends.size() + rank.collectives.size() + rank.team_events.size();
    BackwardSweep<Mark> sweep(trace.team, trace.extent, 2 * operations);
    std::vector<Savings> savings;
    {
        Mail<Contact> contacts(trace.team, trace.rank_count());
        post_contacts(trace, contacts);
        const bool all_finalized = latest_finalize(trace).by_all_ranks;
        savings = per_rank(trace, [&](const Rank& rank) {
            const Time end = all_finalized ? std::min(path.end, finalize_call(rank).enter) : path.end;
            return rehearse(trace, rank, end, changes, scenario.latency, contacts, sweep);
        });
    }
    LongestPath longest(trace.definitions.threads.size());
    sweep.run(longest);

    Savings all;
    for (const Savings& part : savings) all = {all.work + part.work, all.on_path + part.on_path};
    return {path.length(), std::max(path.begin, longest.end_of_run()) - path.begin,
            std::llround(std::clamp(all.on_path, -1e18, 1e18)), all.work / 1e9};
}

}  // namespace analyzer
