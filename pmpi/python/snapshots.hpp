#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "pmpi/kernel/sample_follower.hpp"
#include "pmpi/python/stack_reader.hpp"

namespace pmpi::python {

/// One thread's Python stacks, from the moment of each of its samples until the drain asks for them.
///
/// On a crowded CPU a snapshot can come late. It still shows a line on which the thread spends its time, but perhaps
/// not the one that called the sample's native frames. Those are then kept as far as they have been seen below it.
class Snapshots final : public SampleObserver {
public:
    Snapshots(const Runtime& runtime, Stacks& stacks, pid_t thread)
        : runtime_(runtime), id_(state_id(runtime, thread)), reader_(stacks) {}

    const Runtime& runtime() const { return runtime_; }

    void look() override;
    void keep(std::uint64_t time, bool running) override;

    /// For samples in order. False if the stack lacks frames because no snapshot came in time.
    bool rewrite(std::uint64_t time, std::vector<Frame>& frames, bool& complete);

private:
    /// In nanoseconds. A virtual machine takes some 25 us from a sample to the switch to the follower.
    static constexpr std::uint64_t longest_switch = 100'000, switch_jitter = 10'000;
    /// Beyond this, a snapshot says nothing of a sample.
    static constexpr std::uint64_t near = 100'000'000;
    /// One may be a sample after which the thread ran on for a few microseconds.
    static constexpr std::uint64_t enough_sightings = 2;
    static constexpr std::size_t most_waiting = 4096, most_callees = 1 << 16;

    struct Snapshot {
        std::uint64_t time;
        bool running;
        PythonStack stack;
    };

    const Snapshot* nearest(std::uint64_t time);
    bool is_of_moment(const Snapshot& snapshot, std::uint64_t time);
    bool check_callees(std::vector<Frame>& frames, bool is_sure);

    const Runtime& runtime_;
    // The follower's:
    std::uint64_t id_;
    Address state_ = 0;
    CopiedMemory memory_;
    StackReader reader_;
    bool has_walked_ = false;

    std::mutex mutex_;
    std::deque<Snapshot> waiting_;
    // The drain's:
    std::uint64_t quickest_switch_ = longest_switch;
    std::optional<Snapshot> earlier_;  // the last before the latest sample
    /// How often each was seen, by the hash of a Python line and the native functions below it.
    std::unordered_map<std::uint64_t, std::uint64_t> callees_;
};

}  // namespace pmpi::python
