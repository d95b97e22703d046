#include "pmpi/core/team_link.hpp"

#include <algorithm>

namespace pmpi {

using otf2writer::Record;

void TeamLink::enrol(std::uint32_t team, std::uint32_t position) {
    const std::lock_guard lock(mutex_);
    undefined_.emplace(team, position);
    if (location_) define_members();
}

void TeamLink::assign(otf2writer::Location location) {
    const std::lock_guard lock(mutex_);
    location_ = location;
    define_members();
}

void TeamLink::define_members() {
    for (const auto& [team, position] : std::exchange(undefined_, {}))
        log_.intern({otf2writer::Kind::team_member, {team}, {position, location_->rank, location_->thread}});
}

std::span<const Record> TeamLink::with_dismissal(std::span<const Record> kernel, const otf2writer::TickScale& now) {
    const Ticks ticks = dismissed();
    if (ticks == 0 || ticks > now.ticks) return kernel;
    const Record dismissal = otf2writer::make_record<otf2writer::Type::dismissal>(now(ticks), barrier_.load(),
                                                                                  parallel_.load(), team_.load());
    // The worker has gone on meanwhile, and has written it itself.
    if (dismissed() != ticks) return kernel;
    merged_.assign(kernel.begin(), kernel.end());
    const auto is_later = [&](const Record& record) { return record.time > dismissal.time; };
    merged_.insert(std::find_if(merged_.begin(), merged_.end(), is_later), dismissal);
    return merged_;
}

}  // namespace pmpi
