#pragma once

#include <deque>
#include <mutex>
#include <optional>

#include "pmpi/kernel/sample_follower.hpp"
#include "pmpi/python/stack_reader.hpp"

namespace pmpi::python {

/// One thread's Python stacks, from the moment of each of its samples until the drain asks for them.
class Snapshots final : public SampleObserver {
public:
    Snapshots(const Runtime& runtime, Stacks& stacks, pid_t thread)
        : runtime_(runtime), id_(state_id(runtime, thread)), reader_(stacks) {}

    const Runtime& runtime() const { return runtime_; }

    void look() override;
    void keep(std::uint64_t time) override;

    struct Match {
        PythonStack stack;
        bool same_moment;  // or else the nearest that there is
    };
    /// For samples in order.
    std::optional<Match> at(std::uint64_t time);

private:
    /// How long the thread may have run on after a sample: about what the kernel takes to switch to the follower.
    static constexpr std::uint64_t same_moment = 50'000;
    /// Beyond this, a snapshot says nothing of a sample.
    static constexpr std::uint64_t near = 100'000'000;
    static constexpr std::size_t most_waiting = 4096;

    struct Snapshot {
        std::uint64_t time;
        PythonStack stack;
    };

    const Runtime& runtime_;
    // The follower's:
    std::uint64_t id_;
    Address state_ = 0;
    CopiedMemory memory_;
    StackReader reader_;
    bool has_walked_ = false;

    std::mutex mutex_;
    std::deque<Snapshot> waiting_;
    std::optional<Snapshot> earlier_;  // the last before the latest sample
};

}  // namespace pmpi::python
