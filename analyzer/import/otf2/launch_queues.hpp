// Finds the launch of each kernel and copy in a trace that does not number them.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>

#include "analyzer/import/otf2/device_regions.hpp"
#include "analyzer/model/devices.hpp"

namespace analyzer {

/// How far a tracer's times of the device may be off from those of the host.
inline constexpr Duration device_clock_error = 50'000;

inline constexpr std::uint16_t any_stream = UINT16_MAX;

struct HostCall {
    Time enter;
    Time leave;
    StepPlace place;
    std::uint16_t stream;  // in Rank::threads, or any_stream
    DeviceCall does;
};

/// A stream runs its work in the order of the launches, so an operation belongs to the oldest launch of its kind that
/// is still open. A tracer may have lost operations, and their launches are passed over. They are known by a
/// synchronization that has returned since, or by a device that was idle since.
class LaunchQueues {
public:
    /// Of kernels, and of copies.
    using Counts = std::array<std::int64_t, 2>;

    /// `calls` are in the order of their enters.
    LaunchQueues(const Column<HostCall>& calls, bool has_one_stream, Counts operations)
        : calls_(calls), has_one_stream_(has_one_stream), lost_{-operations[0], -operations[1]} {
        for (const HostCall& call : calls) lost_.at(call.does == DeviceCall::launch ? 0 : 1) += launches(call) ? 1 : 0;
    }

    /// Operations must come in the order of their begins.
    std::optional<HostCall> take(std::uint16_t stream, bool is_copy, Interval operation) {
        const Time lately = operation.begin - 2 * device_clock_error;
        if (busy_until_ < lately) idle_at_ = lately;
        busy_until_ = std::max(busy_until_, operation.end);
        std::int64_t& lost = lost_.at(is_copy ? 1 : 0);
        const Time latest = operation.begin + (lost >= 0 ? worst_clock_error : device_clock_error);
        for (; next_ < calls_.size() && calls_[next_].enter <= latest; ++next_) add(calls_[next_]);
        for (; !syncs_.empty() && syncs_.front().leave + device_clock_error < operation.begin; syncs_.pop_front())
            done_before_[syncs_.front().stream] = syncs_.front().enter;
        const std::optional<HostCall> launch = take_open(stream, is_copy, lost);
        lost += launch ? 0 : 1;
        return launch;
    }

private:
    /// Far more than a driver queues. Only a trace that lacks its operations gets there.
    static constexpr std::size_t most_open = 1 << 16;
    /// Where each operation has a launch, that may seem to come this much after it.
    static constexpr Duration worst_clock_error = 10 * device_clock_error;

    std::optional<HostCall> take_open(std::uint16_t stream, bool is_copy, std::int64_t& lost) {
        const auto is_lost = [&](const HostCall& launch) {
            // A device that others share is idle with work to do, so this needs a trace that lacks operations.
            if (lost > 0 && launch.leave < idle_at_) return true;
            return std::ranges::any_of(std::array{stream, any_stream}, [&](std::uint16_t scope) {
                const auto found = done_before_.find(scope);
                return found != done_before_.end() && launch.enter < found->second;
            });
        };
        for (const std::uint16_t named : {stream, any_stream}) {
            std::deque<HostCall>& open = open_[{named, is_copy}];
            for (; open.size() > 1 && is_lost(open.front()); --lost) open.pop_front();
            if (open.empty()) continue;
            const HostCall launch = open.front();
            open.pop_front();
            return launch;
        }
        return std::nullopt;
    }

    static bool launches(const HostCall& call) {
        return call.does == DeviceCall::launch || call.does == DeviceCall::copy ||
               call.does == DeviceCall::blocking_copy;
    }

    void add(HostCall call) {
        using enum DeviceCall;
        const auto push = [&](std::deque<HostCall>& queue) {
            if (queue.size() == most_open) queue.pop_front();
            queue.push_back(call);
        };
        if (launches(call)) push(open_[{call.stream, call.does != launch}]);
        if (call.does == device_sync) call.stream = any_stream;
        if (call.does == device_sync || (call.does == stream_sync && (call.stream != any_stream || has_one_stream_)))
            push(syncs_);
    }

    Cursor<HostCall> calls_;
    bool has_one_stream_;
    Counts lost_;  // operations whose launches are yet to be passed over
    Time busy_until_ = earliest_time;
    Time idle_at_ = earliest_time;  // the latest time at which all streams were idle, and stayed so for a while
    std::uint64_t next_ = 0;
    std::map<std::pair<std::uint16_t, bool>, std::deque<HostCall>> open_;  // by stream, and whether they are copies
    std::deque<HostCall> syncs_;
    std::map<std::uint16_t, Time> done_before_;
};

}  // namespace analyzer
