// The events of OpenMP teams and locks.
#pragma once

#include <map>
#include <vector>

#include "analyzer/import/otf2/timeline_builder.hpp"

namespace analyzer {

/// Takes the events of all threads of a rank in the order of time, and fills Rank::team_events.
///
/// A worker's call path goes on from where its master forked, so the threads of a team work in the same paths.
class TeamReader {
public:
    explicit TeamReader(Rank& rank) : rank_(rank) {}

    void note(TeamEvent::Kind kind, std::uint16_t thread, TimelineBuilder& timeline, Time time, std::uint32_t id = 0);
    void finish() { rank_.team_events.seal(); }

private:
    static constexpr std::uint32_t no_team = UINT32_MAX;

    struct Fork {
        const TimelineBuilder* timeline;
        NodeId node;
        Time time;
        std::uint16_t thread;
        std::uint32_t team = no_team;  // until its master has begun it
    };

    void begin_team(std::uint16_t thread, TimelineBuilder& timeline, Time time, std::uint32_t team);
    const Fork* fork_of(std::uint32_t team) const;

    Rank& rank_;
    std::vector<Fork> open_;                  // the earliest first
    std::map<std::uint32_t, Fork> last_;      // by team
    std::vector<std::vector<bool>> working_;  // by thread: for each team that it is in, whether as a worker
    FlatMap<std::uint64_t, NodeId> grafts_;   // by worker, master and the master's node
};

}  // namespace analyzer
