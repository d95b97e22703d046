#include "analyzer/core/replay/dependencies.hpp"

#include <bit>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/core/match/collectives.hpp"
#include "analyzer/core/match/messages.hpp"
#include "analyzer/core/match/teams.hpp"

namespace analyzer {
namespace {

using Role = Endpoint::Role;

/// Libraries send a larger message only when its receive is posted. Between `always_eager` and this, it varies.
constexpr std::uint64_t never_eager = 65'536;

/// Recognizes the calls of one rank that see a message which their thread has already found with a probe.
///
/// The first probe waits for the send, so the later probes and the receive never do. They need no dependency, which
/// matters because a program may probe for one message millions of times.
class ProbedMessages {
public:
    ProbedMessages(const Trace& trace, const Rank& rank) : trace_(trace), rank_(rank) {}

    /// Messages must come in the order of posting.
    bool is_known(const Message& message) {
        const Call& call = message.receive;
        // Nothing changes before the window, so there it is as good as known.
        if (call.leave < trace_.window.begin) return true;
        const WideKey key{joined(number(message.send.thread), message.send.step), number(call.thread)};
        const Thread& thread = rank_.thread(call.thread);
        Probe last{};
        const bool known = probes_.take(key, last) && last.step < call.step;
        if (message.kind != Message::Kind::probed && !known) return false;

        // The replay counts failed polls as waiting for the next target, so a call that follows some must stay one.
        Cursor<Wait> waits(thread.waits, 1024);
        const std::uint64_t next_wait =
            waits.partition_point(last.next_wait, [&](const Wait& wait) { return wait.step < call.step; });
        const bool follows_polls = next_wait > last.next_wait && waits[next_wait - 1].kind == WaitKind::polling;
        if (message.kind == Message::Kind::probed && call.enter >= std::max(thread.start(), trace_.window.begin))
            probes_[key] = {call.step, next_wait};
        return known && !follows_polls;
    }

private:
    struct Probe {
        StepIndex step;
        std::uint64_t next_wait;  // the first of Thread::waits from that step on
    };

    const Trace& trace_;
    const Rank& rank_;
    FlatMap<WideKey, Probe> probes_;  // the latest, by send and probing thread
};

/// Posts the dependencies that one rank matches.
class DependencyWriter {
public:
    DependencyWriter(const Trace& trace, const Rank& host, Mail<Endpoint>& mail)
        : trace_(trace),
          probed_(trace, host),
          outbox_(mail, host.id),
          dependency_(std::uint64_t{number(host.id)} << 40) {}

    void close() { outbox_.close(); }

    void message(const Message& message) {
        if (message.send.enter <= message.receive.leave && !probed_.is_known(message))
            link(message.send, message.receive, Role::target, 1);
        const Call& sending = message.send_done;
        if (message.kind != Message::Kind::data || !sending.exists() || message.post.enter >= sending.leave) return;
        const bool rendezvous = is_rendezvous(message);
        const StepIndex send_step = message.send.thread == sending.thread ? message.send.step : sending.step;
        link(message.post, sending, rendezvous ? Role::target_unless_buffered : Role::target_if_synchronous, 0,
             send_step);
    }

    void collective(const Instance& instance) {
        if (!instance.pattern) return;
        const Pattern pattern = *instance.pattern;
        const auto depth = static_cast<std::uint8_t>(std::bit_width(instance.members.size() - 1));
        if (pattern == Pattern::scan) {
            scan(instance, depth);
        } else if (is_among_neighbours(pattern)) {
            instance.each_neighbour([&](const Member& member, const Member& neighbour) {
                if (neighbour.part.begin <= member.part.end)
                    link(start_of(neighbour), completion_of(member), Role::target, 1);
            });
        } else if (instance.first_group_size == 0) {
            between_groups(pattern, instance.members, instance.members, depth);
        } else {
            const auto split = std::ranges::partition_point(
                instance.members, [&](const Member& m) { return m.position < instance.first_group_size; });
            between_groups(pattern, {instance.members.begin(), split}, {split, instance.members.end()}, depth);
            between_groups(pattern, {split, instance.members.end()}, {instance.members.begin(), split}, depth);
        }
    }

    void spawn(const Thread& parent, const Thread& child) {
        link({parent.id, no_step, child.start()}, {child.id, 0, child.start(), child.start()}, Role::target, 0);
    }

    void links(const Thread& thread) {
        for (const Link& one : thread.links) {
            ++dependency_;
            source({one.cause, one.cause_step, one.time});
            target({thread.id, one.step, one.from}, one.time, 1, 0, one.starts ? Role::start : Role::target);
        }
        // Idle time that a timer ended sets no pace, unless the critical path shows that the run waited for it.
        Overlaps<Interval> path(thread.critical_path);
        for (const Wait& wait : thread.waits) {
            if (wait.kind == WaitKind::idle && wait.cause == none<ThreadId> && !path.covers(wait.end))
                target({thread.id, wait.step, wait.begin}, wait.end, 0, 0);
        }
    }

    void teams(const Rank& rank) {
        const auto hand_over = [&](const CallStart& from, const Call& to) { link(from, to, Role::target, 0); };
        const auto barrier = [&](std::span<const Arrival> arrivals, const Arrival& latest) {
            ++dependency_;
            for (const Arrival& arrival : arrivals) {
                const Call& call = arrival.last;
                source(call.start());
                if (call.leave >= latest.last.enter) target(call, latest.last.enter, arrivals.size(), 0);
            }
        };
        match_teams(trace_, rank, {hand_over, barrier, hand_over, hand_over});
    }

private:
    void post(const Endpoint& endpoint) { outbox_.post(trace_.definitions.rank_of(endpoint.thread), endpoint); }
    void source(const CallStart& call) {
        post({call.enter, call.enter, dependency_, call.thread, call.step, {0}, 0, Role::source});
    }

    /// `count` is Endpoint::sources, or Endpoint::send_step for a conditional role.
    void target(const Call& call, Time met, std::uint32_t count, std::uint8_t hops, Role role = Role::target) {
        post({met, call.enter, dependency_, call.thread, call.step, {count}, hops, role});
    }

    void link(const CallStart& from, const Call& to, Role role, std::uint8_t hops, StepIndex send_step = no_step) {
        ++dependency_;
        source(from);
        target(to, from.enter, role == Role::target ? 1 : send_step, hops, role);
    }

    static CallStart start_of(const Member& member) {
        return {member.start_thread(), member.part.start, member.part.begin};
    }
    static Call completion_of(const Member& member) {
        return {member.done_thread(), member.part.done, member.part.waiting_from, member.part.end};
    }

    void between_groups(Pattern pattern, std::span<const Member> givers, std::span<const Member> takers,
                        std::uint8_t depth) {
        Time opens = earliest_time;
        std::uint32_t sources = 0;
        for (const Member& member : givers) {
            if (!member.is_needed(pattern)) continue;
            opens = std::max(opens, member.part.begin);
            ++sources;
        }
        const auto left_early = [&](const Member& member) { return member.part.end < opens; };
        // A call of unknown pattern, such as MPI_Comm_dup, counts as a barrier if no member left before all had
        // entered.
        if (sources == 0 || (pattern == Pattern::independent && std::ranges::any_of(takers, left_early))) return;
        ++dependency_;
        for (const Member& member : givers) {
            if (member.is_needed(pattern)) source(start_of(member));
        }
        for (const Member& member : takers) {
            const Call call = completion_of(member);
            if (call.exists() && member.needs_others(pattern) && !left_early(member))
                target(call, opens, sources, depth);
        }
    }

    /// A dependency on each prefix would take quadratic space. So a member depends only on its lower neighbour, and on
    /// the lower member that entered last.
    void scan(const Instance& instance, std::uint8_t depth) {
        const auto depend = [&](const Member& member, const Member& lower) {
            if (member.part.done != no_step && member.needs_others(Pattern::scan) &&
                lower.part.begin <= member.part.end)
                link(start_of(lower), completion_of(member), Role::target, depth);
        };
        instance.each_dependency(depend);
        for (std::size_t at = 1; at < instance.members.size(); ++at)
            depend(instance.members[at], instance.members[at - 1]);
    }

    const Trace& trace_;
    ProbedMessages probed_;
    Outbox<Endpoint> outbox_;
    std::uint64_t dependency_;
};

}  // namespace

bool is_rendezvous(const Message& message) {
    const Call& sending = message.send_done;
    if (!sending.exists() || message.post.enter >= sending.leave) return false;
    const bool did_wait = message.post.enter > sending.enter;
    return message.bytes > (did_wait ? always_eager : never_eager);
}

bool is_spawned(const Trace& trace, const Rank& rank, const Thread& thread) {
    if (thread.has_starter) return thread.start() > trace.window.begin;
    const Thread& first = rank.threads[0];
    return &thread != &first && thread.takes_part(trace.definitions) && thread.after_init == no_step &&
           first.takes_part(trace.definitions) && thread.start() > std::max(first.start(), trace.window.begin) &&
           thread.start() < (first.finalize == no_step ? first.extent().end : first.times.at(first.finalize));
}

void post_endpoints(const Trace& trace, Mail<Endpoint>& endpoints) {
    const MessageMatching messages(trace);
    const CollectiveMatching collectives(trace);
    each_rank(trace, [&](const Rank& rank) {
        DependencyWriter writer(trace, rank, endpoints);
        messages.each_message(rank, [&](const Message& message) { writer.message(message); });
        collectives.each_instance(rank, [&](const Instance& instance) { writer.collective(instance); });
        for (const Thread& thread : rank.threads) {
            if (is_spawned(trace, rank, thread) && !thread.is_worker && !thread.has_starter)
                writer.spawn(rank.threads[0], thread);
            writer.links(thread);
        }
        writer.teams(rank);
        writer.close();
    });
    endpoints.deliver();
}

}  // namespace analyzer
