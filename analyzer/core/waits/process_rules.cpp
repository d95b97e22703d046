// A process depends on the fork that made it, and its parent's wait on its end.
#include <map>
#include <tuple>

#include "analyzer/core/match/channels.hpp"
#include "analyzer/core/waits/dependency.hpp"
#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

struct Child {
    std::uint64_t pid;
    CallStart first;
    CallStart last;
    Call finalize;  // of a rank of MPI
};

CallStart first_moment(const Thread& thread) {
    return {thread.id, 0, thread.extent().begin};
}

CallStart last_moment(const Thread& thread) {
    return {thread.id, static_cast<StepIndex>(thread.steps.size() - 1), thread.extent().end};
}

/// The main thread of each program that the process ran.
std::vector<const Thread*> programs_of(const Trace& trace, const Rank& rank) {
    std::vector<const Thread*> threads;
    for (const ThreadId id : main_threads(trace.definitions, rank.id)) {
        if (!rank.thread(id).steps.empty()) threads.push_back(&rank.thread(id));
    }
    return threads;
}

class Family {
public:
    Family(const Trace& trace, const Rank& parent, const Mail<Child>& mail, Matches& found)
        : trace_(trace), parent_(parent), found_(found) {
        mail.each(parent.id, [&](const Child& child) {
            if (child.finalize.exists()) finalizes_.push_back(child.finalize.start());
            unstarted_.emplace(std::pair(child.pid, child.last.enter), child);
            for (const std::uint64_t pid : {child.pid, std::uint64_t{0}})
                ends_.emplace(std::pair(pid, child.last.enter), child.last);
        });
    }

    void match(const std::vector<const Thread*>& programs) {
        if (ends_.empty() || programs.empty()) return;
        std::vector<Timeline> timelines = timelines_of(parent_);
        each_handover(parent_, [&](const Handover& one) {
            if (one.action == Action::fork) fork(use_of(one, timelines[one.thread]));
            if (one.action == Action::reap) reap(use_of(one, timelines[one.thread]));
        });
        // A launcher hears from its ranks through MPI's own sockets, whose calls are not recorded.
        for (const CallStart& finalize : finalizes_) {
            Timeline& timeline = timelines[trace_.definitions.index_in_rank(programs.back()->id)];
            const StepIndex step = timeline.step_at(finalize.enter);
            const Call call = timeline.call(step);
            if (trace_.region_of(timeline.path(step)).kind == RegionKind::blocking && call.enter < finalize.enter &&
                finalize.enter <= call.leave)
                found_.link(WaitKind::wait_for_child, call, finalize);
        }
        // vfork, system and popen do not tell which child they make.
        for (const auto& [key, child] : unstarted_) {
            const Thread* parent = programs[0];
            for (const Thread* program : programs) {
                if (program->extent().begin <= child.first.enter) parent = program;
            }
            const Time time = std::min(child.first.enter, parent->extent().end);
            Timeline& timeline = timelines[trace_.definitions.index_in_rank(parent->id)];
            const StepIndex step = timeline.step_at(time);
            const bool in_call = trace_.region_of(timeline.path(step)).is_call();
            found_.start(child.first, {parent->id, step, in_call ? timeline.begin_of(step) : time});
        }
    }

private:
    void fork(const ChannelUse& use) {
        const auto child = unstarted_.lower_bound({use.channel, use.call.enter});
        if (child == unstarted_.end() || child->first.first != use.channel) return;
        found_.start(child->second.first, use.call.start());
        unstarted_.erase(child);
    }

    void reap(const ChannelUse& use) {
        const auto after = ends_.upper_bound({use.channel, use.call.leave});
        if (after == ends_.begin() || std::prev(after)->first.first != use.channel) return;
        const CallStart& end = std::prev(after)->second;
        found_.link(WaitKind::wait_for_child, use.waiter_for(end.enter), end);
    }

    const Trace& trace_;
    const Rank& parent_;
    Matches& found_;
    std::vector<CallStart> finalizes_;
    // By pid and end, since pids recur. The pid 0 stands for any child.
    std::map<std::pair<std::uint64_t, Time>, Child> unstarted_;
    std::map<std::pair<std::uint64_t, Time>, CallStart> ends_;
};

}  // namespace

Matcher process_matcher(const Trace& trace) {
    const auto children = std::make_shared<Mail<Child>>(trace.team, trace.rank_count());
    send_from_each_rank(trace, *children, [&](const Rank& rank, auto& outbox) {
        const RankId parent = parent_of(trace.definitions, rank.id);
        if (parent == none<RankId> || parent == rank.id) return;
        if (const auto programs = programs_of(trace, rank); !programs.empty()) {
            outbox.post(parent, {pid_of(trace.definitions, rank.id).value_or(0), first_moment(*programs.front()),
                                 last_moment(*programs.back()), finalize_call(rank)});
        }
    });
    return [&trace, children](Rank& rank, Matches& found) {
        const std::vector<const Thread*> programs = programs_of(trace, rank);
        for (std::size_t at = 1; at < programs.size(); ++at)
            found.start(first_moment(*programs[at]), last_moment(*programs[at - 1]));
        Family(trace, rank, *children, found).match(programs);
    };
}

}  // namespace analyzer
