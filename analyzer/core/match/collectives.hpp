// Brings together the members of each collective operation.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "analyzer/model/trace.hpp"

namespace analyzer {

struct Member {
    Collective part;
    std::uint32_t ordinal;   // of the operation on its communicator
    std::uint32_t position;  // in the communicator; the other group of an intercommunicator follows the first
    RankId rank;
    ThreadId first_thread;

    ThreadId start_thread() const { return static_cast<ThreadId>(number(first_thread) + part.start_thread); }
    ThreadId done_thread() const { return static_cast<ThreadId>(number(first_thread) + part.done_thread); }
};

/// One collective operation.
struct Instance {
    std::span<const Member> members;  // by position; never empty
    std::uint32_t first_group_size;   // of an intercommunicator; otherwise 0
    bool complete;                    // no member is missing
    bool consistent;                  // the members agree on what operation it is
    const Trace& trace;
    std::optional<Pattern> pattern{};  // absent if they disagree, or none of them completed it

    /// Calls `visit(member, awaited)` for each member that completed and that needs others: `awaited` is the last of
    /// those to begin. Unless the pattern is loose or sparse, member.part.end cannot truly precede
    /// awaited.part.begin.
    void each_dependency(const std::function<void(const Member&, const Member&)>& visit) const;

    /// For a neighbourhood collective, calls `visit(member, neighbour)` for all that a completed member needed: its
    /// sources, and the destinations that arrived while it was holding a large message for them.
    void each_neighbour(const std::function<void(const Member&, const Member&)>& visit) const;
};

/// Collectives match by their ordinal on a communicator. Each instance is put together by one rank, its host, which is
/// one of the members. Like MessageMatching, this holds the times that the trace had at construction.
class CollectiveMatching {
public:
    /// Collective.
    explicit CollectiveMatching(const Trace& trace);

    /// Visits the instances that `host` puts together. Threads may do so for different ranks at once.
    void each_instance(const Rank& host, const std::function<void(const Instance&)>& visit) const;

private:
    const Trace& trace_;
    Mail<Member> mail_;
};

}  // namespace analyzer
