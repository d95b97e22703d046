#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "pmpi/core/recorder.hpp"
#include "pmpi/kernel/kernel_feed.hpp"

namespace pmpi {

/// What the kernel does to each thread: context switches, faults, samples, and the privileged classes.
class KernelEvents final : public Source {
public:
    explicit KernelEvents(Recorder& recorder);

    std::vector<Option> options() override;
    std::string check() override;
    void attach() override;
    void start_thread(Thread& thread) override { open(thread); }
    void end_thread(Thread& thread) override { close(thread); }
    bool wants_workers() override { return !wanted().classes.empty(); }
    bool tick() override;
    void end() override;
    void after_end(bool /*finished*/) override { ended_.clear(); }

    /// As the user gave them.
    const kernelbridge::EventSettings& settings() const { return settings_; }
    /// Records these classes on all threads from now on.
    void switch_classes(const kernelbridge::Classes& classes);
    bool records(const Thread& thread, kernelbridge::Class wanted) { return locations_[thread].classes().has(wanted); }
    /// Has the observer look at each sample, until the thread ends.
    void follow_samples(Thread& thread, std::shared_ptr<SampleObserver> observer);

private:
    struct Location {
        std::mutex mutex;
        std::optional<kernelbridge::Classes> asked;
        std::shared_ptr<KernelFeed> feed;
        std::shared_ptr<SampleObserver> observer;

        kernelbridge::Classes classes() {
            const std::lock_guard lock(mutex);
            return feed ? feed->events().classes() : kernelbridge::Classes();
        }
    };

    kernelbridge::EventSettings wanted();
    void open(Thread& thread);
    void watch(Thread& thread, Location& location);
    std::shared_ptr<KernelFeed> close(Thread& thread);
    std::shared_ptr<KernelFeed> replace(Thread& thread, Location& location, std::shared_ptr<KernelFeed> feed);

    kernelbridge::EventSettings settings_;
    std::mutex mutex_;
    std::optional<kernelbridge::Classes> switched_;
    PerLocation<Location> locations_;
    std::vector<std::shared_ptr<KernelFeed>> ended_;  // they are slow to close, which is not to lengthen the trace
};

}  // namespace pmpi
