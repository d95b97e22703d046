#include "analyzer/core/replay/transfers.hpp"

#include <bit>
#include <cmath>
#include <map>

#include "analyzer/base/ranking.hpp"
#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/core/match/collectives.hpp"
#include "analyzer/core/replay/dependencies.hpp"
#include "otf2writer/names.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

/// Up to this size, copying is a negligible part of a call.
constexpr std::uint64_t small_transfer = 1024;
/// Stands in for the time of a small message on a rank that has none.
constexpr Duration default_fixed_time = 1'000;
constexpr std::size_t calls_for_fixed_time = 1024;
/// Bytes per nanosecond. The data of a call that is faster than this has moved while the rank was elsewhere.
constexpr double fastest_copy = 50;

/// One call's part in moving some bytes.
struct Load {
    enum class Role : std::uint8_t { starts, sends, receives, collective };

    Time ready;  // when the partners were
    std::uint64_t bytes;
    std::uint64_t bytes_on_node;
    ThreadId thread;
    StepIndex step;
    StepIndex start;        // of the operation, if that was on this thread; else `step`
    std::uint32_t members;  // 2 for a message
    Role role;
    bool rendezvous;
};

/// Posts the loads of the operations that one rank matches.
class LoadWriter {
public:
    LoadWriter(const Definitions& definitions, Outbox<Load>& outbox) : definitions_(definitions), outbox_(outbox) {}

    void message(const Message& message) {
        if (message.kind != Message::Kind::data) return;
        Load load{.ready = message.send.enter,
                  .bytes = message.bytes,
                  .bytes_on_node = share_node(message.sender, message.receiver) ? message.bytes : 0,
                  .thread = {},
                  .step = 0,
                  .start = 0,
                  .members = 2,
                  .role = Load::Role::receives,
                  .rendezvous = is_rendezvous(message)};
        post(load, message.post, message.receive);
        load.role = Load::Role::sends;
        load.ready = load.rendezvous ? message.post.enter : earliest_time;
        post(load, message.send, message.send_done);
    }

    void collective(const Instance& instance) {
        if (!instance.pattern || instance.members.size() < 2) return;
        const Pattern pattern = *instance.pattern;
        if (needs_all_members(pattern)) return;
        std::uint64_t all_sent = 0;
        for (const Member& member : instance.members) all_sent += member.part.bytes_sent;
        std::map<const Member*, Partners> partners;
        const auto add_partner = [&](const Member& member, const Member& other) {
            Partners& its = partners[&member];
            its = {std::max(its.ready, other.part.begin), its.count + 1,
                   its.on_node + (share_node(member.rank, other.rank) ? 1 : 0)};
        };
        const bool is_halo = is_among_neighbours(pattern);
        is_halo ? instance.each_neighbour(add_partner) : instance.each_dependency(add_partner);
        for (const Member& member : instance.members) {
            const Collective& part = member.part;
            const Partners its = partners[&member];
            const bool takes_all =
                pattern == Pattern::one_to_all || (pattern == Pattern::all_to_one && member.is_root());
            const std::uint64_t bytes = takes_all ? all_sent : part.bytes_sent;
            const bool is_spread = !is_halo && (takes_all || pattern != Pattern::all_to_one);
            post({its.ready,
                  bytes,
                  is_halo && its.count > 0 ? bytes * its.on_node / its.count : 0,
                  {},
                  0,
                  0,
                  is_spread ? static_cast<std::uint32_t>(instance.members.size()) : 1,
                  Load::Role::collective,
                  true},
                 {member.start_thread(), part.start, part.begin},
                 {member.done_thread(), part.done, part.waiting_from, part.end});
        }
    }

private:
    struct Partners {
        Time ready = earliest_time;
        std::uint32_t count = 0;
        std::uint32_t on_node = 0;
    };

    bool share_node(RankId one, RankId other) const {
        return definitions_.ranks[one].node == definitions_.ranks[other].node;
    }

    void post(Load load, const CallStart& start, const Call& done) {
        const RankId rank = definitions_.rank_of(start.thread);
        load.thread = done.thread;
        load.step = done.step;
        load.start = start.thread == done.thread ? start.step : done.step;
        if (done.exists()) outbox_.post(rank, load);
        if ((start.thread == done.thread && start.step == done.step) || load.bytes <= small_transfer) return;
        load.ready = earliest_time;
        load.thread = start.thread;
        load.step = load.start = start.step;
        load.role = Load::Role::starts;
        outbox_.post(rank, load);
    }

    const Definitions& definitions_;
    Outbox<Load>& outbox_;
};

/// What passes over a member's link. A trace counts a collective's bytes once for each member, also where all get the
/// same ones, and libraries pass those on in pieces.
double collective_bytes(std::string_view call, const Load& load) {
    const auto bytes = static_cast<double>(load.bytes);
    if (load.members < 2) return bytes;
    const double share = bytes / load.members;
    const std::string name = support::lower_case(call);
    const auto is = [&](std::string_view word) { return name.find(word) != std::string::npos; };
    if (is("allreduce")) return 2 * share * (load.members - 1) / load.members;
    const bool is_same_for_all = is("bcast") || is("scan") || (is("reduce") && !is("scatter"));
    return is_same_for_all ? share : bytes - share;
}

/// One direction of a call's traffic over the link.
struct Flight {
    double bytes = 0;
    StepIndex start = 0;  // of the last operation that could not begin without this rank
};

/// The sum of one call's loads.
struct LoadedCall {
    ThreadId thread = none<ThreadId>;
    StepIndex step = no_step;
    Time ready = earliest_time;
    Duration work = 0;
    Duration preempted = 0;  // of the work, in which nothing was copied
    std::uint64_t bytes = 0;
    std::uint64_t changed_bytes = 0;
    std::uint64_t shared_bytes = 0;
    std::uint64_t shared_bytes_received = 0;
    double largest = 0;  // of those that pass over the link
    Flight in{}, out{};
    std::uint32_t hops = 1;
    bool receives_message = false;
};

/// Follows the link of one thread through its calls.
class NetworkLink {
public:
    NetworkLink(const Thread& thread, double bytes_per_second) : timeline_(thread), rate_(bytes_per_second / 1e9) {}

    Duration time_for(double bytes) const {
        constexpr double longest = 1e17;
        return bytes > 0 ? std::llround(std::min(bytes / rate_, longest)) : 0;
    }

    /// The time that the call spends on what has not been carried before it.
    Duration carry(const LoadedCall& call) {
        const Duration time = std::max(rest(call, call.in, in_, out_), rest(call, call.out, out_, in_));
        if (call.in.bytes > 0) in_ = {call.step, time};
        if (call.out.bytes > 0) out_ = {call.step, time};
        return time;
    }

private:
    /// The last call that had traffic in one direction.
    struct Use {
        StepIndex step = 0;
        Duration time = 0;
    };

    Duration rest(const LoadedCall& call, const Flight& flight, const Use& same_way, const Use& other_way) {
        if (flight.bytes <= 0) return 0;
        const StepIndex since = std::max(flight.start, same_way.step);
        Duration carried = other_way.step > since ? other_way.time : 0;
        const bool moved_meanwhile = flight.start == 0 || static_cast<double>(call.work) * fastest_copy < flight.bytes;
        if (moved_meanwhile && since < call.step) carried += timeline_.begin_of(call.step) - timeline_.end_of(since);
        return std::max<Duration>(0, time_for(flight.bytes) - carried);
    }

    Timeline timeline_;
    double rate_;
    Use in_, out_;
};

struct CopiesOfPath {
    PathId path{};
    Duration time = 0;
    std::uint64_t bytes = 0;
};

/// Works out the changes of one rank.
class RankTransfers {
public:
    RankTransfers(const Trace& trace, const Scenario& scenario, const Rank& rank, const Mail<Load>& loads)
        : trace_(trace), scenario_(scenario), rank_(rank), timelines_(timelines_of(rank)) {
        const auto by_call = [](const Load& load) { return joined(number(load.thread), load.step); };
        loads.each_sorted(rank.id, by_call, [&](const Load& load) { add(load); });
        close_call();
    }

    void write(IdVector<ThreadId, Column<TransferChange>>& changes, std::vector<CopiesOfPath>& copies) {
        const Duration fixed = fixed_time();
        std::map<PathId, CopiesOfPath> by_path;
        std::optional<NetworkLink> link;
        ThreadId followed = none<ThreadId>;
        for (const LoadedCall& call : calls_) {
            if (std::exchange(followed, call.thread) != call.thread)
                link.emplace(rank_.thread(call.thread), scenario_.bandwidth);
            const Duration copying =
                call.bytes > small_transfer ? std::max<Duration>(0, call.work - call.preempted - call.hops * fixed) : 0;
            const auto part = [&](std::uint64_t bytes) { return copying > 0 ? scaled(copying, bytes, call.bytes) : 0; };
            const Duration whole = call.work - (scenario_.without_noise ? call.preempted : 0);
            const double kept = copying > 0 ? 1 - seconds(part(call.changed_bytes)) / seconds(whole) : 1;
            changes[call.thread].push_back(
                {call.step, static_cast<float>(kept), link->carry(call), link->time_for(call.largest)});

            Timeline& timeline = timeline_of(call.thread);
            if (call.shared_bytes == 0 || !trace_.window.contains(timeline.begin_of(call.step))) continue;
            CopiesOfPath& sum = by_path[timeline.path(call.step)];
            sum = {timeline.path(call.step), sum.time + part(call.shared_bytes),
                   sum.bytes + call.shared_bytes_received};
        }
        for (const Thread& thread : rank_.threads) changes[thread.id].seal();
        for (const auto& [path, sum] : by_path) copies.push_back(sum);
    }

private:
    Timeline& timeline_of(ThreadId thread) { return timelines_[trace_.definitions.index_in_rank(thread)]; }

    void add(const Load& load) {
        if (load.thread != call_.thread || load.step != call_.step) {
            close_call();
            if (load.thread != call_.thread) {
                kernel_.emplace(rank_.thread(load.thread).kernel_spans);
                next_kernel_ = 0;
            }
            call_ = {.thread = load.thread, .step = load.step};
        }
        const std::uint64_t shared = scenario_.shared_memory ? load.bytes_on_node : 0;
        const bool is_collective = load.role == Load::Role::collective;
        const bool is_received = is_collective || load.role == Load::Role::receives;
        call_.ready = std::max(call_.ready, load.ready);
        call_.bytes += load.bytes;
        call_.changed_bytes += scenario_.bandwidth > 0 ? load.bytes : shared;
        call_.shared_bytes += shared;
        call_.shared_bytes_received += is_received ? shared : 0;
        call_.receives_message |= load.role == Load::Role::receives;
        if (is_collective) call_.hops = std::max<std::uint32_t>(call_.hops, std::bit_width(load.members - 1));
        // An eager send leaves its data with the library, so only its receiver waits for the link.
        if (scenario_.bandwidth <= 0 || load.role == Load::Role::starts || (!is_received && !load.rendezvous)) return;

        auto bytes = static_cast<double>(load.bytes - shared);
        if (is_collective && load.members > 1)
            bytes = collective_bytes(trace_.region_of(timeline_of(load.thread).path(load.start)).name, load);
        call_.largest = std::max(call_.largest, bytes);
        const auto fly = [&](Flight& flight) {
            flight = {flight.bytes + bytes, std::max(flight.start, load.rendezvous ? load.start : 0)};
        };
        if (is_received) fly(call_.in);
        if (load.role != Load::Role::receives) fly(call_.out);
    }

    void close_call() {
        if (call_.step == no_step) return;
        const Call call = timeline_of(call_.thread).call(call_.step);
        call_.work = call.leave - std::min(call.leave, std::max(call.enter, call_.ready));
        call_.preempted = std::min(call_.work, preempted_in({call.leave - call_.work, call.leave}));
        if (call_.receives_message && call_.bytes <= small_transfer && small_calls_.size() < calls_for_fixed_time)
            small_calls_.push_back(call_.work - call_.preempted);
        calls_.push_back(call_);
    }

    /// The intervals of a thread are asked for in order.
    Duration preempted_in(Interval work) {
        Duration sum = 0;
        for (; next_kernel_ < kernel_->size() && (*kernel_)[next_kernel_].begin < work.end; ++next_kernel_) {
            const KernelSpan span = (*kernel_)[next_kernel_];
            if (trace_.definitions.regions[span.region].name == otf2writer::names::kernel_region::preempted)
                sum += Interval{span.begin, span.end}.within(work).length();
        }
        return sum;
    }

    Duration fixed_time() {
        if (small_calls_.empty()) return default_fixed_time;
        const auto middle = small_calls_.begin() + static_cast<std::ptrdiff_t>((small_calls_.size() - 1) / 2);
        std::nth_element(small_calls_.begin(), middle, small_calls_.end());
        return *middle;
    }

    const Trace& trace_;
    const Scenario& scenario_;
    const Rank& rank_;
    std::vector<Timeline> timelines_;
    LoadedCall call_;
    std::optional<Cursor<KernelSpan>> kernel_;  // of that call's thread
    std::uint64_t next_kernel_ = 0;
    Column<LoadedCall> calls_;
    std::vector<Duration> small_calls_;
};

std::vector<SavedCopies> by_call_site(const std::vector<CopiesOfPath>& copies, Symbols& symbols) {
    std::map<std::string, SavedCopies> sums;
    for (const CopiesOfPath& part : copies) {
        const std::string site = symbols.call_site(part.path);
        SavedCopies& sum = sums[site];
        sum = {site, sum.time + part.time, sum.bytes + part.bytes};
    }
    std::vector<SavedCopies> list;
    for (const auto& [site, sum] : sums) {
        if (sum.time > 0) list.push_back(sum);
    }
    sort_descending(list, &SavedCopies::time);
    return list;
}

}  // namespace

TransferChanges::TransferChanges(const Trace& trace, Symbols& symbols, const Scenario& scenario) {
    if (!scenario.shared_memory && scenario.bandwidth <= 0) return;
    Mail<Load> loads(trace.team, trace.rank_count());
    {
        const MessageMatching messages(trace);
        const CollectiveMatching collectives(trace);
        send_from_each_rank(trace, loads, [&](const Rank& rank, Outbox<Load>& outbox) {
            LoadWriter writer(trace.definitions, outbox);
            messages.each_message(rank, [&](const Message& message) { writer.message(message); });
            collectives.each_instance(rank, [&](const Instance& instance) { writer.collective(instance); });
        });
    }
    changes_.resize(trace.definitions.threads.size());
    const auto change_rank = [&](const Rank& rank, std::vector<CopiesOfPath>& copies) {
        RankTransfers(trace, scenario, rank, loads).write(changes_, copies);
    };
    saved_copies_ = by_call_site(gather_rows<CopiesOfPath>(trace, change_rank), symbols);
}

}  // namespace analyzer
