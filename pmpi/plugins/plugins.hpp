#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "pmpi/core/source.hpp"
#include "pmpi/include/mpirecord/plugin.h"
#include "pmpi/plugins/tap.hpp"

namespace pmpi {

class Plugin;

/// The plugins of --plugin. Each that fails is a warning.
class Plugins final : public Source, private Tap::Listener {
public:
    using Source::Source;

    std::vector<Option> options() override;
    void add_location(Thread& thread) override;
    /// Loads them, and waits a little for them to start.
    void attach() override;
    bool tick() override;
    /// Hands them the last events, and waits a little for them to stop.
    void before_end() override { stop(false); }

    /// For a thread of the program, while `here.active` is set.
    void trigger(mpirecord_cause_kind kind, const char* name, double value = 0) {
        if (want_triggers_.load(std::memory_order_relaxed) && name != nullptr) fire(kind, name, value);
    }

private:
    bool wants_events() const override { return want_events_; }
    void offer(const std::shared_ptr<const EventBytes>& bytes) override;
    void fire(mpirecord_cause_kind kind, const char* name, double value) noexcept;
    void drop_unwanted();
    void stop(bool at_exit);

    std::string requests_;
    std::vector<Plugin*> plugins_;  // complete before either of the next two is set
    std::atomic<bool> want_events_ = false;
    std::atomic<bool> want_triggers_ = false;
    std::atomic<bool> stopped_ = false;
};

}  // namespace pmpi
