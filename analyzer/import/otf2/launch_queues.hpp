// Finds the launch of each kernel and copy in a trace that does not number them.
#pragma once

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
/// is still open. A tracer may have lost operations. Their launches are known by a synchronization that has returned
/// since, and are passed over.
class LaunchQueues {
public:
    /// `calls` are in the order of their enters.
    LaunchQueues(const Column<HostCall>& calls, bool has_one_stream) : calls_(calls), has_one_stream_(has_one_stream) {}

    /// Operations must come in the order of their begins.
    std::optional<HostCall> take(std::uint16_t stream, bool is_copy, Time begin) {
        for (; next_ < calls_.size() && calls_[next_].enter <= begin + device_clock_error; ++next_) add(calls_[next_]);
        for (; !syncs_.empty() && syncs_.front().leave + device_clock_error < begin; syncs_.pop_front())
            done_before_[syncs_.front().stream] = syncs_.front().enter;
        const auto is_done = [&](const HostCall& launch) {
            return std::ranges::any_of(std::array{stream, any_stream}, [&](std::uint16_t scope) {
                const auto found = done_before_.find(scope);
                return found != done_before_.end() && launch.enter < found->second;
            });
        };
        for (const std::uint16_t named : {stream, any_stream}) {
            std::deque<HostCall>& open = open_[{named, is_copy}];
            while (open.size() > 1 && is_done(open.front())) open.pop_front();
            if (open.empty()) continue;
            const HostCall launch = open.front();
            open.pop_front();
            return launch;
        }
        return std::nullopt;
    }

private:
    /// Far more than a driver queues. Only a trace that lacks its operations gets there.
    static constexpr std::size_t most_open = 1 << 16;

    void add(HostCall call) {
        using enum DeviceCall;
        const auto push = [&](std::deque<HostCall>& queue) {
            if (queue.size() == most_open) queue.pop_front();
            queue.push_back(call);
        };
        if (call.does == launch || call.does == copy || call.does == blocking_copy)
            push(open_[{call.stream, call.does != launch}]);
        if (call.does == device_sync) call.stream = any_stream;
        if (call.does == device_sync || (call.does == stream_sync && (call.stream != any_stream || has_one_stream_)))
            push(syncs_);
    }

    Cursor<HostCall> calls_;
    bool has_one_stream_;
    std::uint64_t next_ = 0;
    std::map<std::pair<std::uint16_t, bool>, std::deque<HostCall>> open_;  // by stream, and whether they are copies
    std::deque<HostCall> syncs_;
    std::map<std::uint16_t, Time> done_before_;
};

}  // namespace analyzer
