// Brings together the members of each collective operation.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "analyzer/model/trace.hpp"

namespace analyzer {

/// No library holds back a message of this size until its receive is posted.
inline constexpr std::uint64_t always_eager = 256;

/// Whether the members meet whatever data they have, if they meet at all.
inline bool needs_all_members(Pattern pattern) {
    return pattern == Pattern::barrier || pattern == Pattern::loose || pattern == Pattern::independent;
}

struct Member {
    Collective part;
    std::uint32_t ordinal;   // of the operation on its communicator
    std::uint32_t position;  // in the communicator; the other group of an intercommunicator follows the first
    RankId rank;
    ThreadId first_thread;

    ThreadId start_thread() const { return static_cast<ThreadId>(number(first_thread) + part.start_thread); }
    ThreadId done_thread() const { return static_cast<ThreadId>(number(first_thread) + part.done_thread); }
    bool is_root() const { return part.root == rank; }

    // Who depends on whom, for the waits, the clocks and the replay. Neighbourhood collectives have `each_neighbour`.

    /// Whether it cannot complete before the members that are needed have begun.
    bool needs_others(Pattern pattern) const {
        if (pattern == Pattern::scan) return part.receives || part.bytes_sent > 0;
        if (pattern == Pattern::one_to_all) return part.receives && !is_root();
        if (pattern == Pattern::all_to_one) return part.receives && is_root();
        return part.receives || needs_all_members(pattern);
    }
    bool is_needed(Pattern pattern) const {
        if (pattern == Pattern::scan) return needs_others(pattern);
        return pattern == Pattern::one_to_all ? is_root() : part.bytes_sent > 0 || needs_all_members(pattern);
    }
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
