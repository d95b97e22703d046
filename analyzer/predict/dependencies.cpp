#include "analyzer/predict/dependencies.hpp"

#include <bit>

#include "analyzer/match/collectives.hpp"
#include "analyzer/match/messages.hpp"
#include "analyzer/match/teams.hpp"

namespace analyzer {
namespace {

using Role = Contact::Role;

/// Libraries send smaller messages at once, and larger ones only when the receive is posted. In between it varies.
constexpr std::uint64_t always_eager = 256;
constexpr std::uint64_t never_eager = 65'536;

class Gates {
public:
    Gates(const Trace& trace, const Rank& host, Mail<Contact>& mail)
        : trace_(trace), outbox_(mail, host.id), gate_(std::uint64_t{number(host.id)} << 40) {}

    void close() { outbox_.close(); }

    void message(const Message& message) {
        if (message.send.enter <= message.receive.leave) link(message.send, message.receive, Role::need, 1);
        const Call& sending = message.send_done;
        if (message.kind != Message::Kind::data || !sending.exists() || message.post.enter >= sending.leave) return;
        const bool did_wait = message.post.enter > sending.enter;
        const bool rendezvous = message.bytes > (did_wait ? always_eager : never_eager);
        const StepIndex send_step = message.send.thread == sending.thread ? message.send.step : sending.step;
        link(message.post, sending, rendezvous ? Role::need_unless_buffered : Role::need_if_synchronous, 0, send_step);
    }

    void collective(const Instance& instance) {
        const auto finished = std::find_if(instance.members.begin(), instance.members.end(),
                                           [](const Member& member) { return member.part.done != no_step; });
        if (!instance.consistent || finished == instance.members.end()) return;
        const Pattern pattern = finished->part.pattern;
        const auto depth = static_cast<std::uint8_t>(std::bit_width(instance.members.size() - 1));
        if (pattern == Pattern::scan) {
            scan(instance, depth);
        } else if (instance.first_group_size == 0) {
            meeting(pattern, instance.members, instance.members, depth);
        } else {
            const auto split =
                std::partition_point(instance.members.begin(), instance.members.end(),
                                     [&](const Member& m) { return m.position < instance.first_group_size; });
            meeting(pattern, {instance.members.begin(), split}, {split, instance.members.end()}, depth);
            meeting(pattern, {split, instance.members.end()}, {instance.members.begin(), split}, depth);
        }
    }

    void spawn(const Thread& parent, const Thread& child) {
        link({parent.id, no_step, child.start()}, {child.id, 0, child.start(), child.start()}, Role::need, 0);
    }

    void teams(const Rank& rank) {
        const auto hand_over = [&](const CallStart& from, const Call& to) { link(from, to, Role::need, 0); };
        const auto barrier = [&](std::span<const Arrival> arrivals, const Arrival& latest) {
            ++gate_;
            for (const Arrival& arrival : arrivals) {
                const Call& call = arrival.last;
                source(call.start());
                if (call.leave < latest.last.enter) continue;
                post({latest.last.enter, call.enter, gate_, call.thread, call.step, no_step,
                      static_cast<std::uint32_t>(arrivals.size()), 0, Role::need});
            }
        };
        match_teams(trace_, rank, {hand_over, barrier, hand_over, hand_over});
    }

private:
    void post(const Contact& contact) { outbox_.post(trace_.definitions.rank_of(contact.thread), contact); }
    void source(const CallStart& call) {
        post({call.enter, call.enter, gate_, call.thread, call.step, no_step, 0, 0, Role::source});
    }

    void link(const CallStart& from, const Call& to, Role role, std::uint8_t hops, StepIndex send_step = no_step) {
        ++gate_;
        source(from);
        post({from.enter, to.enter, gate_, to.thread, to.step, send_step, 1, hops, role});
    }

    static CallStart start_of(const Member& member) {
        return {member.start_thread(), member.part.start, member.part.begin};
    }
    static Call completion_of(const Member& member) {
        return {member.done_thread(), member.part.done, member.part.waiting_from, member.part.end};
    }

    void meeting(Pattern pattern, std::span<const Member> givers, std::span<const Member> takers, std::uint8_t depth) {
        const bool everyone =
            pattern == Pattern::barrier || pattern == Pattern::loose || pattern == Pattern::independent;
        const auto is_root = [](const Member& member) { return member.part.root == member.rank; };
        const auto gives = [&](const Member& member) {
            return pattern == Pattern::one_to_all ? is_root(member) : everyone || member.part.bytes_sent > 0;
        };
        const auto takes = [&](const Member& member) {
            if (pattern == Pattern::one_to_all || pattern == Pattern::all_to_one)
                return member.part.receives && is_root(member) == (pattern == Pattern::all_to_one);
            return everyone || member.part.receives;
        };
        Time opens = earliest_time;
        std::uint32_t sources = 0;
        for (const Member& member : givers) {
            if (!gives(member)) continue;
            opens = std::max(opens, member.part.begin);
            ++sources;
        }
        const auto left_early = [&](const Member& member) { return member.part.end < opens; };
        // Making a communicator, say, is taken to synchronize if nobody left before all had come.
        if (sources == 0 || (pattern == Pattern::independent && std::any_of(takers.begin(), takers.end(), left_early)))
            return;
        ++gate_;
        for (const Member& member : givers) {
            if (gives(member)) source(start_of(member));
        }
        for (const Member& member : takers) {
            const Call call = completion_of(member);
            if (call.exists() && takes(member) && !left_early(member))
                post({opens, call.enter, gate_, call.thread, call.step, no_step, sources, depth, Role::need});
        }
    }

    /// A gate for each prefix would take quadratic space, so a member needs its neighbour and the latest before it.
    void scan(const Instance& instance, std::uint8_t depth) {
        const auto depend = [&](const Member& member, const Member& lower) {
            if (member.part.done != no_step && member.part.bytes_sent + member.part.receives > 0 &&
                lower.part.begin <= member.part.end)
                link(start_of(lower), completion_of(member), Role::need, depth);
        };
        instance.each_dependency(depend);
        for (std::size_t at = 1; at < instance.members.size(); ++at)
            depend(instance.members[at], instance.members[at - 1]);
    }

    const Trace& trace_;
    Outbox<Contact> outbox_;
    std::uint64_t gate_;
};

}  // namespace

bool is_spawned(const Trace& trace, const Rank& rank, const Thread& thread) {
    const Thread& first = rank.threads[0];
    return &thread != &first && thread.takes_part(trace.definitions) && thread.after_init == no_step &&
           !first.steps.empty() && thread.start() > std::max(first.start(), trace.window.begin) &&
           thread.start() < (first.finalize == no_step ? first.extent().end : first.times.at(first.finalize));
}

void post_contacts(const Trace& trace, Mail<Contact>& contacts) {
    const MessageMatching messages(trace);
    const CollectiveMatching collectives(trace);
    each_rank(trace, [&](const Rank& rank) {
        Gates gates(trace, rank, contacts);
        messages.each_message(rank, [&](const Message& message) { gates.message(message); });
        collectives.each_instance(rank, [&](const Instance& instance) { gates.collective(instance); });
        for (const Thread& thread : rank.threads) {
            if (is_spawned(trace, rank, thread) && !thread.is_worker) gates.spawn(rank.threads[0], thread);
        }
        gates.teams(rank);
        gates.close();
    });
    contacts.deliver();
}

}  // namespace analyzer
