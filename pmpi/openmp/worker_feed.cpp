#include "pmpi/openmp/worker_feed.hpp"

#include <utility>

namespace pmpi {

using otf2writer::Record;

void WorkerFeed::join_team(std::uint32_t team, std::uint32_t position) {
    const std::lock_guard lock(mutex_);
    undefined_.emplace(team, position);
    if (location_) define_members();
}

void WorkerFeed::assign(otf2writer::Location location) {
    const std::lock_guard lock(mutex_);
    location_ = location;
    define_members();
}

void WorkerFeed::define_members() {
    for (const auto& [team, position] : std::exchange(undefined_, {}))
        log_.intern({otf2writer::Kind::team_member, {team}, {position, location_->rank, location_->thread}});
}

std::span<const Record> WorkerFeed::read(const otf2writer::TickScale& now, bool /*last*/) {
    const Ticks ticks = task_end();
    if (ticks == 0 || ticks > now.ticks) return {};
    record_ = otf2writer::make_record<otf2writer::Type::implicit_task_end>(now(ticks), barrier_.load(),
                                                                           parallel_.load(), team_.load());
    // If it has changed, the worker has gone on meanwhile, and has written the record itself.
    return {&record_, task_end() == ticks ? 1U : 0U};
}

}  // namespace pmpi
