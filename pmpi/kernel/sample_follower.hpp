#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "kernelbridge/thread_events.hpp"
#include "support/file.hpp"

namespace pmpi {

/// Reads something of a thread at each of its samples that the kernel does not copy.
class SampleObserver {
public:
    virtual ~SampleObserver() = default;

    /// As soon after a sample as can be. The thread usually waits meanwhile, but may run at any moment.
    virtual void look() = 0;
    /// What it has just seen is how the thread was at that time, unless the thread was seen to be `running`.
    virtual void keep(std::uint64_t time, bool running) = 0;
};

/// A thread of the recorder's that each of another thread's samples wakes, for an observer.
///
/// It keeps to that thread's CPU, where waking it stops the thread at the sampled instruction for some microseconds.
/// On another CPU it would wake later, and find the thread running. The pause is a cost of the sample, like the
/// kernel's interrupt, and is taken out of the thread's events.
class SampleFollower {
public:
    /// The events must have samples with stacks, and must not be finished before `stop`. Throws std::system_error.
    SampleFollower(kernelbridge::ThreadEvents& events, pid_t thread, std::shared_ptr<SampleObserver> observer);
    ~SampleFollower() { stop(); }

    void stop();

    /// Polls readable when the samples are to be drained. Nobody else may poll their ring.
    int descriptor() const { return filling_.get(); }

    /// Removes the preemptions that were only this thread's doing.
    void hide_pauses(std::vector<kernelbridge::Event>& events);

private:
    struct Pause {
        std::int64_t begin, end;
    };

    void run();
    void follow();
    void move_to_thread();

    kernelbridge::ThreadEvents& events_;
    pid_t followed_;
    std::shared_ptr<SampleObserver> observer_;
    support::Descriptor stop_;
    support::Descriptor filling_;
    std::int64_t next_move_ = 0;
    std::mutex mutex_;
    std::deque<Pause> pauses_;
    std::thread thread_;
};

}  // namespace pmpi
