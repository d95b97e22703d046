#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "otf2writer/definition_log.hpp"
#include "pmpi/core/clock.hpp"
#include "pmpi/core/source.hpp"

namespace pmpi {

/// Ends the implicit tasks of a worker thread, and defines its location as a member of its teams.
///
/// libomp reports the end of a worker's implicit task only when it wakes the worker for the next parallel region. So
/// the team's master leaves the time here, and the `implicit_task_end` record is written by the worker or by a drain,
/// whichever comes first. The merger ignores the second.
class WorkerFeed final : public Feed {
public:
    explicit WorkerFeed(otf2writer::DefinitionLog& log) : log_(log) {}

    std::span<const otf2writer::Record> read(const otf2writer::TickScale& now, bool /*last*/) override {
        const Ticks ticks = task_end();
        if (ticks == 0 || ticks > now.ticks) return {};
        record_ = otf2writer::make_record<otf2writer::Type::implicit_task_end>(now(ticks), barrier_.load(),
                                                                               parallel_.load(), team_.load());
        // If it has changed, the worker has gone on meanwhile, and has written the record itself.
        return {&record_, task_end() == ticks ? 1U : 0U};
    }

    void assign(otf2writer::Location location) override {
        const std::lock_guard lock(mutex_);
        location_ = location;
        define_members();
    }

    /// Defines the location as a member, at once or when it has a number. Any thread may call this.
    void join_team(std::uint32_t team, std::uint32_t position) {
        const std::lock_guard lock(mutex_);
        undefined_.emplace(team, position);
        if (location_) define_members();
    }

    /// For the worker: it is in a barrier, which may be its team's last.
    void enter_barrier(std::uint32_t barrier, std::uint32_t parallel, std::uint32_t team) {
        barrier_.store(barrier, std::memory_order_relaxed);
        parallel_.store(parallel, std::memory_order_relaxed);
        team_.store(team, std::memory_order_relaxed);
    }
    /// The master gives the time at which the parallel region ended, and the worker 0 once it has written that.
    void set_task_end(Ticks time) { task_end_.store(time, std::memory_order_release); }
    Ticks task_end() const { return task_end_.load(std::memory_order_acquire); }

private:
    void define_members() {
        for (const auto& [team, position] : std::exchange(undefined_, {}))
            log_.intern({otf2writer::Kind::team_member, {team}, {position, location_->rank, location_->thread}});
    }

    otf2writer::DefinitionLog& log_;
    std::mutex mutex_;
    std::optional<otf2writer::Location> location_;
    std::set<std::pair<std::uint32_t, std::uint32_t>> undefined_;  // team and position

    std::atomic<Ticks> task_end_ = 0;
    std::atomic<std::uint32_t> barrier_ = otf2writer::no_id;
    std::atomic<std::uint32_t> parallel_ = otf2writer::no_id;
    std::atomic<std::uint32_t> team_ = otf2writer::no_id;
    otf2writer::Record record_{};
};

}  // namespace pmpi
