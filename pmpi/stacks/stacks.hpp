#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "pmpi/core/recorder.hpp"
#include "pmpi/stacks/interpreter.hpp"

namespace pmpi {

class ContextTree;
class SampleStacks;
class Unwinder;

/// The call stacks of MPI calls and of samples.
class Stacks final : public Source {
public:
    explicit Stacks(Recorder& recorder);
    ~Stacks() override;

    std::vector<Option> options() override;
    void add_location(Thread& thread) override;
    void end_thread(Thread& thread) override;
    void end() override;

    bool is_wanted() const { return of_samples_ || of_calls_; }
    /// What unwinds the samples of the thread that has this location. Null if samples are to have no stacks.
    SampleStacks* of_samples(const Thread& thread);

    /// At any time, and from any thread. It must last as long as the recorder.
    void set_interpreter(Interpreter* interpreter);
    Interpreter* interpreter() const { return interpreter_.load(std::memory_order_acquire); }
    /// The value for `Frame::interpreted`; the same for equal lines. It takes a lock and some hashing. Thread-safe.
    std::uint32_t define(const InterpretedLine& line);

    void count_call_over_budget() { calls_over_budget_.fetch_add(1, std::memory_order_relaxed); }

    Unwinder& unwinder() { return *unwinder_; }
    ContextTree& contexts() { return *contexts_; }

private:
    struct Location;

    bool of_samples_ = true;
    bool of_calls_ = true;
    std::atomic<Interpreter*> interpreter_ = nullptr;
    std::atomic<std::uint64_t> calls_over_budget_ = 0;
    std::unique_ptr<Unwinder> unwinder_;
    std::unique_ptr<ContextTree> contexts_;
    PerLocation<std::shared_ptr<Location>> locations_;
};

}  // namespace pmpi
