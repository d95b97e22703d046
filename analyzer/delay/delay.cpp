#include "analyzer/delay/delay.hpp"

#include <memory>

#include "analyzer/delay/activity.hpp"
#include "analyzer/delay/claims.hpp"
#include "analyzer/store/flat_map.hpp"
#include "analyzer/team/sweep.hpp"

namespace analyzer {
namespace {

/// How much longer the cause of a wait worked in one call path than the waiter did.
struct Excess {
    Duration time;
    NodeId node;
};

/// A claim, once its cause has looked at it.
struct Link {
    Time time;   // the end of the wait
    Time since;  // the cause's waits between the two are to blame too
    Duration amount;
    Duration cause_waiting;
    Duration whole;  // cause_waiting and all the excess
    std::uint64_t first_excess;
    ThreadId waiter;
    ThreadId cause;
    std::uint32_t excesses;
    Manner manner;
};

/// Waiting that was passed on to a link.
struct Consequence {
    Duration amount;
    Duration whole;
    std::uint64_t first_excess;
    ThreadId cause;
    std::uint32_t excesses;
    Manner manner;
};

/// What one rank has to remember from the short-term costs until the long-term ones are known.
struct Account {
    Column<Excess> excesses;
    std::vector<Table<NodeId, DelayDetail>> details;  // for each of Rank::threads
};

/// Shares out `amount` as `excess / whole`. The parts are rounded so that their errors do not add up.
/// `interval` is that of the claim, for a short-term cost.
template <class Excesses>
void charge(Thread& cause, Table<NodeId, DelayDetail>& details, const Interval* interval, const Consequence& bill,
            Excesses& excesses) {
    Duration excess_so_far = 0;
    Duration charged = 0;
    for (std::uint64_t at = bill.first_excess; at < bill.first_excess + bill.excesses; ++at) {
        const Excess excess = excesses[at];
        excess_so_far += excess.time;
        const Duration part = scaled(bill.amount, excess_so_far, bill.whole) - charged;
        charged += part;
        DelayCost& cost = cause.delay_costs[excess.node];
        (interval ? cost.short_term : cost.long_term) += part;
        if (bill.manner.at_collective) cost.at_collectives += part;
        DelayDetail& detail = details[excess.node];
        if (bill.manner.late_receiver) detail.at_late_receivers += part;
        if (bill.manner.wrong_order) detail.in_wrong_order += part;
        if (bill.manner.polling) detail.in_polling += part;
        if (bill.manner.idle) detail.of_idle_ranks += part;
        if (bill.manner.among_threads) detail.among_threads += part;
        if (bill.manner.at_thread_barrier) detail.at_thread_barriers += part;
        if (interval && part > detail.worst) {
            detail.worst = part;
            detail.worst_interval = *interval;
        }
    }
}

/// Compares one thread's work with that of those who waited for it.
///
/// Code that leads up to a send and code that leads up to a receive may be the same code. So the two threads first
/// compare each region as a whole, and only its excess is shared among the paths that lead up to calls from it.
class Comparison {
public:
    Comparison(const Trace& trace, Thread& thread, std::size_t buffer_size)
        : trace_(trace),
          activity_(thread, buffer_size),
          by_path_(thread.paths.size()),
          by_region_(thread.paths.size()),
          positive_(thread.paths.size()) {
        thread.delay_costs.resize(thread.paths.size());
        for (std::uint32_t node = 0; node < thread.paths.size(); ++node)
            nodes_[number(thread.paths[NodeId{node}])] = NodeId{node};
        if (thread.is_worker && trace.paths[thread.paths[NodeId{}]].region == idle_region) idle_ = NodeId{};
        for (const PathId path : thread.paths) whole_region_.add(*nodes_.find(number(region_path(path))));
    }

    /// Returns the thread's own waiting in the claim's interval.
    Duration compare(const Claim& claim, Mail<Effort>::Reader& efforts, std::vector<Excess>& excesses) {
        const Duration waiting = activity_.measure(claim.interval, by_path_);
        for (const NodeId node : by_path_.used()) by_region_.add(whole_region_[node], by_path_[node]);
        for (std::uint32_t count = 0; count < claim.efforts; ++count) {
            const Effort& effort = *efforts.next();
            if (const NodeId* node = nodes_.find(number(effort.path))) {
                by_path_.add(*node, -effort.time);
                by_region_.add(whole_region_[*node], -effort.time);
            } else if (const NodeId* region = nodes_.find(number(region_path(effort.path)))) {
                by_region_.add(*region, -effort.time);
            }
        }
        for (const NodeId node : by_path_.used()) {
            if (by_path_[node] > 0) positive_.add(whole_region_[node], by_path_[node]);
        }
        for (const NodeId node : by_path_.used()) {
            const NodeId region = whole_region_[node];
            if (by_path_[node] <= 0 || by_region_[region] <= 0 || positive_[region] <= 0) continue;
            const Duration excess = by_path_[node] == positive_[region]
                                        ? by_region_[region]
                                        : scaled(by_path_[node], by_region_[region], positive_[region]);
            if (excess > 0 && node != idle_) excesses.push_back({excess, node});
        }
        by_path_.clear();
        by_region_.clear();
        positive_.clear();
        return waiting;
    }

private:
    PathId region_path(PathId path) const {
        return trace_.paths[path].leads_to == none<RegionId> ? path : trace_.paths[path].parent;
    }

    const Trace& trace_;
    Activity activity_;
    FlatMap<std::uint64_t, NodeId> nodes_;
    Table<NodeId, NodeId> whole_region_;
    NodeId idle_ = none<NodeId>;  // is no work
    NodeTimes by_path_;
    NodeTimes by_region_;
    NodeTimes positive_;
};

/// Charges the short-term costs, and keeps the excesses for the long-term ones.
void answer_claims(const Trace& trace, Rank& rank, const Claims& mail, Account& account, BackwardSweep<Link>& sweep) {
    Column<Excess>& kept = account.excesses;
    account.details.resize(rank.threads.size());
    Outbox links(sweep.mail(), rank.id);
    Mail<Effort>::Reader efforts = mail.efforts.reader(rank.id);
    std::vector<std::unique_ptr<Comparison>> comparisons(rank.threads.size());
    std::vector<Excess> excesses;
    mail.claims.each(rank.id, [&](const Claim& claim) {
        Thread& cause = rank.thread(claim.cause);
        std::unique_ptr<Comparison>& comparison = comparisons[trace.definitions.index_in_rank(claim.cause)];
        if (!comparison)
            comparison = std::make_unique<Comparison>(
                trace, cause, std::max<std::size_t>(1024, store::block_size / 4 / rank.threads.size()));
        Table<NodeId, DelayDetail>& details = account.details[trace.definitions.index_in_rank(claim.cause)];
        details.resize(cause.paths.size());
        excesses.clear();
        const Duration waiting = comparison->compare(claim, efforts, excesses);
        Duration whole = waiting;
        for (const Excess& excess : excesses) whole += excess.time;
        if (whole <= 0) return;

        const auto count = static_cast<std::uint32_t>(excesses.size());
        charge(cause, details, &claim.interval, {claim.amount, whole, 0, claim.cause, count, claim.manner}, excesses);
        links.post(sweep.slice_of(claim.interval.end),
                   {claim.interval.end, claim.interval.begin, claim.amount, waiting, whole, kept.size(), claim.waiter,
                    claim.cause, count, claim.manner});
        kept.append(excesses);
    });
    links.close();
    kept.seal();
}

/// Passes waiting back from each wait to the earlier waits of its cause.
///
/// All of those get the same multiple of their length. So each thread has a running factor, which a link raises when
/// the sweep reaches its wait, and lowers again when the sweep leaves its interval. Factors are fixed-point numbers,
/// whose sums do not depend on the order.
class Propagation {
public:
    Propagation(const Definitions& definitions, Outbox<Consequence>& consequences)
        : definitions_(definitions),
          consequences_(consequences),
          blames_(definitions.threads.size() * (definitions.has_openmp ? 2 : 1)) {}

    void visit(std::span<const Link> simultaneous) {
        pass_on(simultaneous, false);
        if (definitions_.has_openmp) pass_on(simultaneous, true);
    }

    Bytes save() const {
        Bytes bytes;
        for (const Blame& blame : blames_) pack_vector(bytes, blame.raises);
        return bytes;
    }

    void restore(const Bytes& bytes) {
        Unpacker unpacker(bytes);
        for (Blame& blame : blames_) {
            blame = {};
            unpacker.append_vector(blame.raises);
            for (const Raise& raise : blame.raises) blame.factor += raise.factor;
        }
    }

private:
    using Factor = unsigned __int128;
    static constexpr int fraction_bits = 56;

    struct Raise {
        Factor factor;
        Time since;
        bool operator<(const Raise& other) const { return since < other.since; }
    };

    struct Blame {
        Factor factor = 0;
        std::vector<Raise> raises;  // a heap

        Factor factor_at(Time time) {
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

    /// Waiting that began among threads is kept apart from that of ranks, through waits of either kind.
    void pass_on(std::span<const Link> simultaneous, bool among_threads) {
        Blame* const blames = blames_.data() + (among_threads ? definitions_.threads.size() : 0);
        passed_on_.clear();
        for (const Link& link : simultaneous) {
            passed_on_.push_back(
                static_cast<Duration>(blames[number(link.waiter)].factor_at(link.time) * link.amount >> fraction_bits));
        }
        for (std::size_t at = 0; at < simultaneous.size(); ++at) {
            const Link& link = simultaneous[at];
            const bool is_of_that_kind = link.manner.among_threads == among_threads;
            if (passed_on_[at] > 0 && link.excesses > 0) {
                Manner manner = is_of_that_kind ? link.manner : Manner{};
                manner.among_threads = among_threads;
                consequences_.post(definitions_.rank_of(link.cause),
                                   {passed_on_[at], link.whole, link.first_excess, link.cause, link.excesses, manner});
            }
            const Duration amount = (is_of_that_kind ? link.amount : 0) + passed_on_[at];
            if (link.cause_waiting <= 0 || amount == 0) continue;
            const Factor weight = static_cast<Factor>(amount) << fraction_bits;
            blames[number(link.cause)].raise({(weight + link.whole - 1) / link.whole, link.since});
        }
    }

    const Definitions& definitions_;
    Outbox<Consequence>& consequences_;
    std::vector<Blame> blames_;  // by thread, and with OpenMP once more
    std::vector<Duration> passed_on_;
};

void add_details(const Trace& trace, const Thread& thread, const Table<NodeId, DelayDetail>& details,
                 std::vector<DelayDetail>& rows) {
    Timeline timeline(thread, 1024);
    for (std::uint32_t node = 0; node < details.size(); ++node) {
        if (thread.delay_costs[NodeId{node}].total() <= 0) continue;
        DelayDetail& detail = rows.emplace_back(details[NodeId{node}]);
        detail.thread = thread.id;
        detail.path = thread.paths[NodeId{node}];
        if (detail.worst == 0) continue;
        const PathId reached = timeline.path(timeline.step_at(detail.worst_interval.end));
        if (trace.region_of(reached).kind == RegionKind::mpi) detail.late_call = reached;
    }
}

}  // namespace

std::vector<DelayDetail> charge_delays(Trace& trace) {
    std::vector<Account> accounts(trace.ranks.size());
    BackwardSweep<Link> sweep(trace.team, trace.window, trace.wait_count());
    {
        const Claims claims(trace);
        trace.team.parallel(trace.ranks.size(), [&](std::size_t at) {
            answer_claims(trace, trace.ranks[at], claims, accounts[at], sweep);
        });
    }

    Mail<Consequence> consequences(trace.team, trace.rank_count());
    Outbox outbox(consequences, trace.team.process());
    Propagation propagation(trace.definitions, outbox);
    sweep.run(propagation);
    outbox.close();
    consequences.deliver();

    trace.team.parallel(trace.ranks.size(), [&](std::size_t at) {
        Rank& rank = trace.ranks[at];
        const auto as_kept = [](const Consequence& a, const Consequence& b) { return a.first_excess < b.first_excess; };
        Sorter<Consequence, decltype(as_kept)> sorter(as_kept);
        consequences.each(rank.id, [&](const Consequence& consequence) { sorter.add(consequence); });
        Cursor<Excess> kept(accounts[at].excesses);
        sorter.drain([&](const Consequence& bill) {
            charge(rank.thread(bill.cause), accounts[at].details[trace.definitions.index_in_rank(bill.cause)], nullptr,
                   bill, kept);
        });
    });
    return gather_rows<DelayDetail>(trace, [&](const Rank& rank, std::vector<DelayDetail>& rows) {
        const Account account = std::move(accounts[&rank - trace.ranks.data()]);
        for (std::size_t index = 0; index < rank.threads.size(); ++index)
            add_details(trace, rank.threads[index], account.details[index], rows);
    });
}

}  // namespace analyzer
