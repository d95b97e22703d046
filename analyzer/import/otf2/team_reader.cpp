#include "analyzer/import/otf2/team_reader.hpp"

namespace analyzer {

void TeamReader::note(TeamEvent::Kind kind, std::uint16_t thread, TimelineBuilder& timeline, Time time,
                      std::uint32_t id) {
    using enum TeamEvent::Kind;
    working_.resize(rank_.threads.size());
    rank_.team_events.push_back({time, timeline.step(), id, thread, kind});
    if (kind == fork) {
        // Only a damaged trace has more, and each search of them would take long.
        if (open_.size() == most_threads_per_rank) open_.erase(open_.begin());
        open_.push_back({&timeline, timeline.node(), time, thread});
    } else if (kind == join) {
        const auto own = std::find_if(open_.rbegin(), open_.rend(), [&](const Fork& f) { return f.thread == thread; });
        if (own != open_.rend()) open_.erase(std::next(own).base());
    } else if (kind == begin) {
        begin_team(thread, timeline, time, id);
    } else if (kind == end && !working_[thread].empty()) {
        if (working_[thread].back()) timeline.end_work(time);
        working_[thread].pop_back();
    } else if (kind == acquire && !timeline.in_call()) {
        timeline.split(time);
    }
}

void TeamReader::begin_team(std::uint16_t thread, TimelineBuilder& timeline, Time time, std::uint32_t team) {
    const auto own = std::find_if(open_.rbegin(), open_.rend(), [&](const Fork& f) { return f.thread == thread; });
    const bool is_master = own != open_.rend() && own->team == no_team;
    const Fork* fork = is_master ? nullptr : fork_of(team);
    const bool works = fork != nullptr && fork->thread != thread && !timeline.in_call();
    working_[thread].push_back(works);
    if (is_master) {
        own->team = team;
        last_.insert_or_assign(team, *own);
        timeline.note_fork(own->time, time);
    }
    if (!works) return;

    NodeId& graft =
        grafts_.find_or_add(joined(std::uint32_t{thread} << 16 | fork->thread, number(fork->node)), none<NodeId>);
    if (graft == none<NodeId>) graft = timeline.copy_path(*fork->timeline, fork->node);
    const bool is_open = fork >= open_.data() && fork < open_.data() + open_.size();
    timeline.begin_work(is_open ? fork->time : time, time, graft);
}

/// A worker may begin before its master has said which team the fork was for.
const TeamReader::Fork* TeamReader::fork_of(std::uint32_t team) const {
    const auto last = last_.find(team);
    const Fork* guess = nullptr;
    for (const Fork& fork : open_) {
        if (fork.team == team) return &fork;
        if (fork.team == no_team && !guess && (last == last_.end() || last->second.thread == fork.thread))
            guess = &fork;
    }
    return guess || last == last_.end() ? guess : &last->second;
}

}  // namespace analyzer
