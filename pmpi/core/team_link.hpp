#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/merger.hpp"
#include "pmpi/core/clock.hpp"

namespace pmpi {

/// Ties a location to the OpenMP teams that it works in.
///
/// A worker does not learn that its parallel region has ended until it is woken for the next. So the team's master
/// leaves the time here, and the worker's `dismissal` is written by the worker or by a drain, whichever comes first.
/// The merger ignores the second.
class TeamLink {
public:
    explicit TeamLink(otf2writer::DefinitionLog& log) : log_(log) {}

    /// Defines the location as a member, at once or when it has a number. Any thread may call these two.
    void enrol(std::uint32_t team, std::uint32_t position);
    void assign(otf2writer::Location location);

    /// For the worker: it is in a barrier, which may be its team's last.
    void await_dismissal(std::uint32_t barrier, std::uint32_t parallel, std::uint32_t team) {
        barrier_.store(barrier, std::memory_order_relaxed);
        parallel_.store(parallel, std::memory_order_relaxed);
        team_.store(team, std::memory_order_relaxed);
    }
    /// For the master.
    void dismiss(Ticks time) { dismissed_.store(time, std::memory_order_release); }
    /// 0 until then.
    Ticks dismissed() const { return dismissed_.load(std::memory_order_acquire); }
    /// For the worker, once the dismissal is in its ring.
    void forget_dismissal() { dismissed_.store(0, std::memory_order_release); }

    /// For a drain: the kernel's records, and among them a dismissal that is due. They last until the next call.
    std::span<const otf2writer::Record> with_dismissal(std::span<const otf2writer::Record> kernel,
                                                       const otf2writer::TickScale& now);

private:
    void define_members();

    otf2writer::DefinitionLog& log_;
    std::mutex mutex_;
    std::optional<otf2writer::Location> location_;
    std::set<std::pair<std::uint32_t, std::uint32_t>> undefined_;  // team and position

    std::atomic<Ticks> dismissed_ = 0;
    std::atomic<std::uint32_t> barrier_ = otf2writer::no_id;
    std::atomic<std::uint32_t> parallel_ = otf2writer::no_id;
    std::atomic<std::uint32_t> team_ = otf2writer::no_id;
    std::vector<otf2writer::Record> merged_;
};

}  // namespace pmpi
