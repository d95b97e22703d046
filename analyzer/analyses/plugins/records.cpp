#include "analyzer/analyses/plugins/reader.hpp"

#include <mpianalyze/plugin.h>

#include "analyzer/core/waits/waits.hpp"

namespace analyzer::plugins {
namespace {

struct WaitRecord {
    mpianalyze_wait wait;  // first, since the plugin is given the record's address
    WaitKind kind;
};

/// `none` becomes -1.
template <class Id>
std::int32_t id_of(Id id) {
    return static_cast<std::int32_t>(number(id));
}

class Records {
public:
    Records(const Trace& trace, const Rank& rank, const Emit& emit) : trace_(trace), rank_(rank), emit_(emit) {}

    void steps(const Thread& thread) const {
        Timeline timeline(thread);
        add_pieces(thread, timeline, trace_.window);
    }

    void critical_steps(const Thread& thread) const {
        Timeline timeline(thread);
        for (const Interval& segment : thread.critical_path) add_pieces(thread, timeline, segment);
    }

    void calls(const Thread& thread) const {
        Timeline timeline(thread);
        ByStep<Poll> polls(thread.polls);
        for (StepIndex step = 0; step < timeline.size(); ++step) {
            const PathId path = timeline.path(step);
            if (trace_.region_of(path).kind != RegionKind::mpi) continue;
            const Interval whole{timeline.begin_of(step), timeline.end_of(step)};
            const Interval part = whole.within(trace_.window);
            const bool begins = timeline.step(step).entered && trace_.window.contains(whole.begin);
            if (!begins && part.empty()) continue;
            mpianalyze_call call{since_start(part.begin), since_start(part.end), part.length(), begins ? 1U : 0U,
                                 id_of(rank_.id),         index_of(thread),      id_of(path),   region_of(path)};
            if (const Poll* poll = polls.find(step)) {
                call.count *= poll->calls;
                const Duration between = std::min(poll->between_calls, whole.length());
                if (!whole.empty()) call.time -= scaled(between, part.length(), whole.length());
            }
            emit_(&call);
        }
    }

    void waits(const Thread& thread) const {
        for (const Wait& wait : thread.waits) {
            const RankId cause = wait.cause == none<ThreadId> ? none<RankId> : trace_.definitions.rank_of(wait.cause);
            WaitRecord record{{since_start(wait.begin), since_start(wait.end), wait.amount, nullptr, id_of(rank_.id),
                               index_of(thread), id_of(thread.paths[wait.node]), id_of(cause)},
                              wait.kind};
            emit_(&record);
        }
    }

    void messages(const MessageMatching& matching) const {
        std::vector<Timeline> timelines = timelines_of(rank_);
        matching.each_message(rank_, [&](const Message& m) {
            if (m.kind != Message::Kind::data || !trace_.window.contains(m.send.enter)) return;
            const PathId path = timelines[trace_.definitions.index_in_rank(m.receive.thread)].path(m.receive.step);
            mpianalyze_message message{since_start(m.send.enter),
                                       since_start(m.post.enter),
                                       since_start(m.receive.enter),
                                       since_start(m.receive.leave),
                                       m.bytes,
                                       id_of(m.sender),
                                       id_of(m.receiver),
                                       id_of(m.communicator),
                                       static_cast<std::int32_t>(m.tag),
                                       id_of(path)};
            emit_(&message);
        });
    }

    void collectives() const {
        std::vector<Timeline> timelines = timelines_of(rank_);
        for (const Collective& c : rank_.collectives) {
            if (c.done == no_step || !trace_.window.contains(c.begin)) continue;
            const PathId path = timelines[c.start_thread].path(c.start);
            mpianalyze_collective collective{since_start(c.begin), since_start(c.end),    c.bytes_sent,
                                             id_of(rank_.id),      c.start_thread,        id_of(path),
                                             region_of(path),      id_of(c.communicator), id_of(c.root)};
            emit_(&collective);
        }
    }

private:
    Time since_start(Time time) const { return time - trace_.extent.begin; }
    std::int32_t region_of(PathId path) const { return id_of(trace_.paths[path].region); }
    std::int32_t index_of(const Thread& thread) const {
        return static_cast<std::int32_t>(trace_.definitions.index_in_rank(thread.id));
    }

    void add_pieces(const Thread& thread, Timeline& timeline, Interval interval) const {
        timeline.each_piece(interval, [&](StepIndex at, Interval piece) {
            const PathId path = timeline.path(at);
            mpianalyze_step step{
                since_start(piece.begin), since_start(piece.end), id_of(rank_.id), index_of(thread), id_of(path),
                region_of(path)};
            emit_(&step);
        });
    }

    const Trace& trace_;
    const Rank& rank_;
    const Emit& emit_;
};

}  // namespace

std::size_t size_of(RecordKind kind) {
    switch (kind) {
    case RecordKind::call: return sizeof(mpianalyze_call);
    case RecordKind::message: return sizeof(mpianalyze_message);
    case RecordKind::collective: return sizeof(mpianalyze_collective);
    case RecordKind::wait: return sizeof(WaitRecord);
    default: return sizeof(mpianalyze_step);
    }
}

void emit_records(const Trace& trace, const MessageMatching* matching, const Rank& rank, RecordKind kind,
                  const Emit& emit) {
    const Records records(trace, rank, emit);
    if (kind == RecordKind::message) return records.messages(*matching);
    if (kind == RecordKind::collective) return records.collectives();
    for (const Thread& thread : rank.threads) {
        if (kind == RecordKind::step) records.steps(thread);
        if (kind == RecordKind::call) records.calls(thread);
        if (kind == RecordKind::wait) records.waits(thread);
        if (kind == RecordKind::critical_step) records.critical_steps(thread);
    }
}

void complete_record(RecordKind kind, void* record) {
    if (kind != RecordKind::wait) return;
    WaitRecord& wait = *static_cast<WaitRecord*>(record);
    wait.wait.kind = describe(wait.kind).key.data();  // of a literal, and so terminated
}

}  // namespace analyzer::plugins
