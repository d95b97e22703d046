// Writes kernels and copies to the locations of their streams.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "pmpi/core/source.hpp"
#include "pmpi/gpu/order.hpp"

namespace pmpi::gpu {

struct Operation {
    Launch launch;
    std::uint32_t stream;  // from Streams::named
    std::uint32_t region;
    std::uint64_t begin;  // nanoseconds of the host's clock
    std::uint64_t end;
    std::uint64_t bytes = 0;
};

/// A driver tells of operations late and in any order, and a location takes them only in the order of time. So one is
/// held back while an earlier launch is outstanding, but not for long, since that may never come. An operation that
/// still does not fit behind the last of its stream, as in a queue that runs several at once, goes to a further lane
/// of that stream. Each lane is a location. What is written is in a journal, and so outlives a kill.
///
/// Any thread may call these, under `guarded`.
class Streams {
public:
    explicit Streams(Recorder& recorder) : recorder_(recorder) {}

    std::uint32_t named(const std::string& name);

    /// Before the driver sees the launch. Its operations will not begin before `time`.
    void expect(Launch launch, std::uint64_t time);
    /// The launch has failed, or has no operation.
    void cancel(Launch launch);
    void deliver(std::span<const Operation> operations);
    void count_dropped(std::uint64_t count);

    /// Writes what has been held for long enough, or with `all` everything.
    void release(bool all);

private:
    static constexpr std::size_t most_streams = 64;
    static constexpr std::size_t most_lanes = 16;
    static constexpr std::size_t most_waiting = 1 << 16;
    static constexpr std::uint64_t longest_hold = 400'000'000;
    /// By this much, the mapping of a device's clock may move an operation into the one before it.
    static constexpr std::uint64_t clock_jitter = 5'000;

    struct Lane {
        Thread* location;
        std::uint64_t end = 0;
    };
    struct DeviceStream {
        std::string name;
        std::vector<Lane> lanes{};
    };
    struct Held {
        Operation operation;
        std::uint64_t since;
    };

    void write_released(std::uint64_t held_before);
    void write(Operation operation, const otf2writer::TickScale& scale);
    Lane* lane_for(const Operation& operation);
    void write_dropped(const otf2writer::TickScale& scale);

    Recorder& recorder_;
    std::mutex mutex_;
    std::vector<DeviceStream> streams_;
    std::map<Launch, std::uint64_t> expected_;  // with their times
    std::multimap<Launch, Held> held_;
    Launch given_up_ = 0;  // nothing is held for launches up to this one
    std::uint64_t dropped_ = 0;
    std::uint32_t launch_attribute_ = otf2writer::no_id;
    std::uint32_t bytes_attribute_ = otf2writer::no_id;
};

}  // namespace pmpi::gpu
