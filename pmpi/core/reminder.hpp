#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "pmpi/core/guard.hpp"

namespace pmpi {

/// Says a sentence if it still lives after some time, for a step that may never end.
class Reminder {
public:
    Reminder(std::chrono::seconds after, const char* sentence) {
        const SignalsDeferred deferred;  // the thread inherits the mask
        try {
            thread_ = std::thread([=, this] {
                std::unique_lock lock(mutex_);
                if (!ended_.wait_for(lock, after, [this] { return over_; })) say(sentence);
            });
        } catch (const std::system_error&) {
            // The step goes on without it.
        }
    }
    Reminder(const Reminder&) = delete;
    Reminder& operator=(const Reminder&) = delete;

    ~Reminder() {
        const NoCancellation uninterrupted;
        std::unique_lock lock(mutex_);
        over_ = true;
        lock.unlock();
        ended_.notify_one();
        if (thread_.joinable()) thread_.join();
    }

private:
    std::mutex mutex_;
    std::condition_variable ended_;
    bool over_ = false;
    std::thread thread_;
};

}  // namespace pmpi
