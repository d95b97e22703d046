#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "pmpi/core/recorder.hpp"
#include "pmpi/python/snapshots.hpp"
#include "pmpi/stacks/interpreter.hpp"

namespace pmpi::python {

/// Python's frames in call stacks, in place of the interpreter's.
///
/// They are read from CPython's own structures, without the GIL. At a call the thread reads its own, which nothing else
/// changes. They are on the heap, and so not in a sample's copy of the stack: a follower takes a snapshot of them at
/// each sample, which the drain pairs with it.
class PythonFrames final : public Source, public Interpreter {
public:
    using Source::Source;

    void add_location(Thread& /*thread*/) override;
    void load_libraries() override { search(); }
    void start_thread(Thread& thread) override;
    void end_thread(Thread& thread) override;
    bool tick() override;
    void end() override;

    bool is_in(std::span<const Frame> frames) override;
    std::uint64_t fingerprint(Thread& thread, std::span<const Frame> frames) noexcept override;
    void rewrite_call(Thread& thread, std::vector<Frame>& frames, bool& complete) override;
    void rewrite_sample(const Sample& sample, std::vector<Frame>& frames, bool& complete) override;

private:
    struct Location {
        std::optional<StackReader> calls;  // the thread's own
        std::mutex following;
        std::mutex mutex;
        std::shared_ptr<Snapshots> snapshots;

        std::shared_ptr<Snapshots> exchange(std::shared_ptr<Snapshots> next);
        std::shared_ptr<Snapshots> current();
    };

    void search();
    void follow(Thread& thread, bool is_pythons);

    std::atomic<bool> has_searched_ = false;
    std::deque<Runtime> runtimes_;  // under the loader's mutex; more than one if libpython is loaded again
    std::atomic<const Runtime*> runtime_ = nullptr;
    PerLocation<Location> locations_;
    std::atomic<std::uint64_t> samples_ = 0;
    std::atomic<std::uint64_t> late_samples_ = 0;
};

}  // namespace pmpi::python
