#include "analyzer/core/delay/delay.hpp"

#include <cmath>
#include <map>
#include <memory>
#include <tuple>

#include "analyzer/base/team/sweep.hpp"
#include "analyzer/core/delay/costs.hpp"
#include "analyzer/core/delay/devices.hpp"

namespace analyzer {
namespace {

/// A wait state whose delays are known.
struct ExplainedWait {
    Time time;   // the end of the wait
    Time since;  // the begin of its synchronization interval
    Duration amount;
    Duration cause_waiting;  // the cause's own waits in that interval
    Duration whole;          // cause_waiting and all delays
    std::uint64_t first_delay;
    ThreadId waiter;
    ThreadId cause;
    std::uint32_t delays;
    WaitTraits traits;
};

/// What a thread keeps from the short-term costs until the long-term ones are known.
struct ThreadDelays {
    /// The delays of each wait state that the thread caused; if `incremental`, those that differ from the state before.
    Column<Delay> delays;
    bool incremental = false;
    IdVector<NodeId, DelayDetail> details;
};

using RankDelays = std::vector<ThreadDelays>;  // for each of Rank::threads

/// Finds the delays of the wait states that one rank caused, and charges their short-term costs.
///
/// Usually each state is compared and charged on its own. That costs the number of states times the call paths in their
/// intervals, which is too much when many ranks wait for the same long stretch of work. The states of such a thread are
/// sorted so that neighbours have similar intervals, and only the differences between neighbours are worked out.
class ShortTermPass {
public:
    ShortTermPass(const Trace& trace, Rank& rank, RankDelays& kept, BackwardSweep<ExplainedWait>& sweep)
        : trace_(trace), rank_(rank), kept_(kept), sweep_(sweep), explained_(sweep.mail(), rank.id) {
        kept.resize(rank.threads.size());
    }

    void run(const WaitStates& mail) {
        std::vector<Timeline> timelines = timelines_of(rank_);
        const std::vector<StepIndex> bucket_sizes = choose_methods(mail.states, timelines);
        std::vector<std::unique_ptr<DelayFinder>> finders(rank_.threads.size());
        Mail<PathTime>::Reader profiles = mail.profiles.reader(rank_.id);
        Sorter<Queued> queue;
        Column<PathTime> queued_profiles;
        std::uint64_t arrivals = 0;
        mail.states.each(rank_.id, [&](const WaitState& state) {
            const std::size_t index = index_of(state);
            profile_.clear();
            while (profile_.size() < state.profile_size) profile_.push_back(*profiles.next());
            if (kept_[index].incremental) {
                const StepIndex bucket = timelines[index].step_at(state.interval.begin) / bucket_sizes[index];
                queue.add({state, queued_profiles.size(), arrivals++, bucket});
                queued_profiles.append(profile_);
                return;
            }
            if (!finders[index]) finders[index] = make_finder(index);
            const Cost cost = explain(state, finders[index]->find(state.interval, profile_, delays_));
            CostSums(rank_.threads[index], kept_[index].details, Term::short_term)
                .charge(cost, delays_, state.interval);
        });
        charge_incrementally(queue, queued_profiles);
        explained_.close();
        for (ThreadDelays& thread : kept_) thread.delays.seal();
    }

private:
    /// Sorted as in Mo's algorithm for range queries, which keeps the total movement of both ends small.
    struct Queued {
        WaitState state;
        std::uint64_t first_path_time;
        std::uint64_t arrival;
        StepIndex bucket;  // of the step in which its interval begins

        bool operator<(const Queued& other) const {
            return std::tie(state.cause, bucket, state.interval.end, state.interval.begin) <
                   std::tie(other.state.cause, other.bucket, other.state.interval.end, other.state.interval.begin);
        }
    };

    std::size_t index_of(const WaitState& state) const { return trace_.definitions.index_in_rank(state.cause); }

    /// Sets ThreadDelays::incremental, and returns the number of steps in a bucket of each thread.
    std::vector<StepIndex> choose_methods(const Mail<WaitState>& states, std::vector<Timeline>& timelines) {
        constexpr std::uint64_t affordable_delays = 16;  // for each step and wait state
        std::vector<std::uint64_t> counts(timelines.size());
        std::vector<std::uint64_t> most_delays(timelines.size());
        states.each(rank_.id, [&](const WaitState& state) {
            const std::size_t index = index_of(state);
            const std::uint64_t paths = rank_.threads[index].paths.size();
            Timeline& timeline = timelines[index];
            ++counts[index];
            if (paths <= affordable_delays || timeline.size() == 0) return;
            const StepIndex first = timeline.step_at(state.interval.begin);
            most_delays[index] += std::min<std::uint64_t>(paths, timeline.step_at(state.interval.end) - first);
        });
        std::vector<StepIndex> bucket_sizes;
        for (std::size_t index = 0; index < timelines.size(); ++index) {
            const StepIndex steps = timelines[index].size();
            kept_[index].incremental = most_delays[index] > affordable_delays * (steps + counts[index]);
            bucket_sizes.push_back(1 + static_cast<StepIndex>(steps / std::sqrt(counts[index] + 2)));
        }
        return bucket_sizes;
    }

    std::unique_ptr<DelayFinder> make_finder(std::size_t index) {
        Thread& thread = rank_.threads[index];
        thread.delay_costs.resize(thread.paths.size());
        kept_[index].details.resize(thread.paths.size());
        return std::make_unique<DelayFinder>(trace_, thread,
                                             std::max<std::size_t>(1024, store::block_size / 4 / kept_.size()));
    }

    void charge_incrementally(Sorter<Queued>& queue, const Column<PathTime>& queued_profiles) {
        Cursor<PathTime> profiles(queued_profiles, 1024);
        std::size_t index = kept_.size();
        std::unique_ptr<DelayFinder> finder;
        std::optional<IncrementalCosts> costs;
        queue.drain([&](const Queued& queued) {
            const WaitState& state = queued.state;
            if (std::exchange(index, index_of(state)) != index_of(state)) {
                if (costs) costs->finish();
                finder = make_finder(index);
                costs.emplace(CostSums(rank_.threads[index], kept_[index].details, Term::short_term));
            }
            profile_.clear();
            while (profile_.size() < state.profile_size)
                profile_.push_back(profiles[queued.first_path_time + profile_.size()]);
            const Cost cost = explain(state, finder->find_changes(state.interval, profile_, delays_));
            for (const Delay& delay : delays_) costs->set(delay);
            costs->charge(cost, state.interval, queued.arrival);
        });
        if (costs) costs->finish();
    }

    /// Keeps `delays_` for the long-term costs, and returns the state's short-term cost.
    Cost explain(const WaitState& state, DelayFinder::Totals totals) {
        Column<Delay>& kept = kept_[index_of(state)].delays;
        const auto count = static_cast<std::uint32_t>(delays_.size());
        const Duration whole = totals.waiting + totals.delay;
        if (whole > 0) {
            explained_.post(sweep_.slice_of(state.interval.end),
                            {state.interval.end, state.interval.begin, state.amount, totals.waiting, whole, kept.size(),
                             state.waiter, state.cause, count, state.traits});
        }
        kept.append(delays_);
        return {state.traits.is_free ? 0 : state.amount, whole, 0, state.cause, count, state.traits};
    }

    const Trace& trace_;
    Rank& rank_;
    RankDelays& kept_;
    BackwardSweep<ExplainedWait>& sweep_;
    Outbox<ExplainedWait> explained_;
    std::vector<PathTime> profile_;  // of the current state
    std::vector<Delay> delays_;      // likewise
};

/// Propagates waiting time backwards, from each wait state to the waits of its cause in the synchronization interval.
///
/// All of those get the same multiple of their length. So each thread has a propagation factor, which rises when the
/// sweep reaches a wait state that the thread caused, and falls again when the sweep leaves that state's interval.
/// Factors are fixed-point numbers, whose sums do not depend on the order.
class Propagation {
public:
    explicit Propagation(const Definitions& definitions)
        : definitions_(definitions),
          has_waits_among_threads_(definitions.has_openmp || definitions.has_blocking_calls),
          threads_(definitions.threads.size() * (has_waits_among_threads_ ? 2 : 1)) {}

    void visit(std::span<const ExplainedWait> simultaneous, Column<Cost>& costs) {
        time_ = simultaneous[0].time;
        propagate(simultaneous, false, costs);
        if (has_waits_among_threads_) propagate(simultaneous, true, costs);
    }

    /// The raises that still hold, in order, and those with one `since` as one.
    Bytes save() const {
        Bytes bytes;
        for (std::size_t thread = 0; thread < threads_.size(); ++thread) {
            std::map<Time, FixedPoint> factors;
            for (const Raise& raise : threads_[thread].raises) {
                if (raise.since < time_) factors[raise.since] += raise.factor;
            }
            for (const auto& [since, factor] : factors) {
                pack(bytes, thread);
                pack(bytes, factor);
                pack(bytes, since);
            }
        }
        return bytes;
    }

    /// Only before the first visit.
    void restore(const Bytes& bytes) {
        for (Unpacker saved(bytes); !saved.done();) {
            ThreadFactor& thread = threads_[saved.value<std::size_t>()];
            thread.raise({saved.value<FixedPoint>(), saved.value<Time>()});
        }
    }

private:
    struct Raise {
        FixedPoint factor;
        Time since;
        bool operator<(const Raise& other) const { return since < other.since; }
    };

    struct ThreadFactor {
        FixedPoint factor = 0;
        std::vector<Raise> raises;  // a heap

        FixedPoint factor_at(Time time) {
            while (!raises.empty() && raises.front().since >= time) {
                factor -= raises.front().factor;
                std::pop_heap(raises.begin(), raises.end());
                raises.pop_back();
            }
            return factor;
        }

        void raise(const Raise& raise) {
            factor += raise.factor;
            if (!raises.empty() && raises.front().since == raise.since) {
                raises.front().factor += raise.factor;
                return;
            }
            raises.push_back(raise);
            std::push_heap(raises.begin(), raises.end());
        }
    };

    /// Waiting for threads and waiting for ranks propagate separately, each through wait states of both kinds.
    void propagate(std::span<const ExplainedWait> simultaneous, bool among_threads, Column<Cost>& costs) {
        ThreadFactor* const threads = threads_.data() + (among_threads ? definitions_.threads.size() : 0);
        propagated_.clear();
        for (const ExplainedWait& wait : simultaneous) {
            propagated_.push_back(static_cast<Duration>(
                threads[number(wait.waiter)].factor_at(wait.time) * wait.amount >> fraction_bits));
        }
        for (std::size_t at = 0; at < simultaneous.size(); ++at) {
            const ExplainedWait& wait = simultaneous[at];
            const bool is_of_that_kind = wait.traits.among_threads == among_threads;
            if (propagated_[at] > 0 && wait.whole > wait.cause_waiting) {
                WaitTraits traits = is_of_that_kind ? wait.traits : WaitTraits{};
                traits.among_threads = among_threads;
                costs.push_back({propagated_[at], wait.whole, wait.first_delay, wait.cause, wait.delays, traits});
            }
            const Duration amount = (is_of_that_kind && !wait.traits.is_free ? wait.amount : 0) + propagated_[at];
            if (wait.cause_waiting <= 0 || amount == 0) continue;
            const FixedPoint weight = static_cast<FixedPoint>(amount) << fraction_bits;
            threads[number(wait.cause)].raise({(weight + wait.whole - 1) / wait.whole, wait.since});
        }
    }

    const Definitions& definitions_;
    bool has_waits_among_threads_;
    Time time_ = latest_time;
    std::vector<ThreadFactor> threads_;  // by thread, and once more for the waits among threads
    std::vector<Duration> propagated_;
};

void charge_long_term(const Trace& trace, Rank& rank, const Mail<Cost>& costs, RankDelays& kept) {
    const auto as_kept = [](const Cost& a) { return std::pair(a.cause, a.first_delay + a.delays); };
    ThreadId cause = none<ThreadId>;
    std::optional<Cursor<Delay>> delays;
    std::optional<IncrementalCosts> incremental;
    std::uint64_t next = 0;
    costs.each_sorted(rank.id, as_kept, [&](const Cost& cost) {
        ThreadDelays& thread = kept[trace.definitions.index_in_rank(cost.cause)];
        CostSums sums(rank.thread(cost.cause), thread.details, Term::long_term);
        if (std::exchange(cause, cost.cause) != cost.cause) {
            if (incremental) incremental->finish();
            incremental.reset();
            if (thread.incremental) incremental.emplace(sums);
            delays.emplace(thread.delays);
            next = 0;
        }
        if (!incremental) return sums.charge(cost, *delays);
        for (; next < cost.first_delay + cost.delays; ++next) incremental->set((*delays)[next]);
        incremental->charge(cost);
    });
    if (incremental) incremental->finish();
}

void add_details(const Trace& trace, const Thread& thread, const IdVector<NodeId, DelayDetail>& details,
                 std::vector<DelayDetail>& rows) {
    Timeline timeline(thread, 1024);
    for (std::uint32_t node = 0; node < details.size(); ++node) {
        if (thread.delay_costs[NodeId{node}].total() <= 0) continue;
        DelayDetail& detail = rows.emplace_back(details[NodeId{node}]);
        detail.thread = thread.id;
        detail.path = thread.paths[NodeId{node}];
        if (detail.worst == 0) continue;
        const PathId reached = timeline.path(timeline.step_at(detail.worst_interval.end));
        if (trace.region_of(reached).is_call()) detail.late_call = reached;
    }
}

}  // namespace

DelayCosts charge_delays(Trace& trace, const CriticalPath&) {
    std::vector<RankDelays> kept(trace.ranks.size());
    BackwardSweep<ExplainedWait> sweep(trace.team, trace.window, trace.wait_count());
    {
        const WaitStates states(trace);
        trace.team.parallel(
            kept.size(), [&](std::size_t at) { ShortTermPass(trace, trace.ranks[at], kept[at], sweep).run(states); });
    }

    Mail<Cost> costs(trace.team, trace.rank_count());
    sweep.run_side_by_side<Cost>(Propagation(trace.definitions), costs, [&](const Cost& cost, Outbox<Cost>& outbox) {
        outbox.post(trace.definitions.rank_of(cost.cause), cost);
    });

    trace.team.parallel(kept.size(),
                        [&](std::size_t at) { charge_long_term(trace, trace.ranks[at], costs, kept[at]); });
    DelayCosts result{gather_rows<DelayDetail>(trace, [&](const Rank& rank, std::vector<DelayDetail>& rows) {
        const RankDelays threads = std::move(kept[&rank - trace.ranks.data()]);
        for (std::size_t index = 0; index < threads.size(); ++index)
            add_details(trace, rank.threads[index], threads[index].details, rows);
    })};
    charge_devices(trace, result);
    return result;
}

}  // namespace analyzer
