#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "pmpi/include/mpirecord/plugin.h"
#include "pmpi/plugins/cpu_allowance.hpp"
#include "pmpi/plugins/dictionary.hpp"
#include "pmpi/plugins/tap.hpp"
#include "support/file.hpp"
#include "support/plugin_file.hpp"

namespace pmpi {

class MpiVariables;
class Recorder;

/// A loaded plugin: the thread that runs its callbacks, and the bounded queues that lead there. No lock is held while
/// its code runs, and every wait for it has a limit. It is never destroyed, since its code may never return.
class Plugin {
public:
    using Start = decltype(&mpirecord_plugin_start);
    template <class Function>
    struct Callback {
        Function function;
        void* state;
    };
    struct Timer : Callback<mpirecord_trigger_callback> {
        std::uint64_t period;
        std::uint64_t due;
    };
    struct Trigger : Callback<mpirecord_trigger_callback> {
        bool on_sections;  // or else on calls
        std::string names;
        bool waited_for;
    };
    /// What `start` asked for. It does not change afterwards, so the program's threads read it without a lock.
    struct Callbacks {
        std::vector<Callback<mpirecord_events_callback>> events;
        std::vector<Timer> timers;
        std::vector<Trigger> triggers;
        std::vector<Callback<mpirecord_callback>> agents;
        std::vector<Callback<mpirecord_callback>> stops;
    };

    static constexpr std::uint64_t second = 1'000'000'000;
    static constexpr std::size_t max_queued_bytes = 16 << 20;
    static constexpr std::size_t max_queued_causes = 65536;

    /// Throws std::system_error.
    Plugin(Recorder& recorder, const support::PluginRequest& request);

    // For the recorder.

    /// Makes the thread, which calls `start`. Throws std::system_error.
    void launch(Start start);
    void await_start();
    /// True also while that is not known yet.
    bool wants_events() const;
    bool wants_triggers() const;
    void offer(const std::shared_ptr<const EventBytes>& bytes);
    void fire(mpirecord_cause_kind kind, const char* name, double value);
    /// To be called a few times a second.
    void supervise();
    void tell_to_stop();
    /// Gives up on a plugin that takes too long, and accounts for what it missed.
    void await_end();

    // For the host's table. These throw std::runtime_error with a reason for the plugin.

    const std::string& name() const { return name_; }
    bool is_starting() const { return phase_ == Phase::starting; }
    /// Only in `start`.
    Callbacks& callbacks();
    /// Only while the recording lasts.
    Recorder& recorder();
    /// They refuse by themselves once MPI has ended.
    MpiVariables& variables();
    template <class Ask>
    auto ask(Ask question) {
        const std::lock_guard lock(mutex_);
        return question(arguments_);
    }
    /// Stores "the plugin NAME" and then `rest` as a warning.
    void warn(const std::string& rest);
    bool pause(std::uint64_t time);
    int stop_descriptor() const { return stop_event_.get(); }

    /// What the plugin is given: the table, and the way back from it.
    struct Host {
        mpirecord_host table;
        Plugin* plugin;
    };

private:
    enum class Phase : std::uint8_t { starting, running, ended };
    struct Cause {
        std::uint64_t time;
        std::string name;
        double value;
        mpirecord_cause_kind kind;
    };

    void spawn(std::function<void()> work);
    void run(Start start);
    bool begin(Start start);
    void serve();
    std::uint64_t run_timers();
    void run_triggers();
    void deliver(const EventBytes& bytes);
    bool out_of_time() const;
    template <class Work>
    void call(Work work);
    template <class Work>
    void contain(Work work);
    void fail(const std::string& what);
    void await_trigger(std::unique_lock<std::mutex>& lock);
    void account(const char* what, std::uint64_t missed, std::uint64_t& accounted);

    Recorder& recorder_;
    const std::string name_;
    const std::uint64_t launched_;
    Host host_;
    Callbacks callbacks_;
    CpuAllowance allowance_;
    support::Descriptor stop_event_;
    std::atomic<Phase> phase_ = Phase::starting;
    std::atomic<pid_t> own_thread_ = 0;
    std::atomic<bool> failed_ = false;
    std::atomic<bool> abandoned_ = false;
    std::atomic<std::uint64_t> told_to_stop_ = 0;  // when
    std::atomic<std::uint64_t> busy_since_ = 0;    // 0 between callbacks
    std::atomic<std::uint64_t> delivered_ = 0;

    // Of the plugin's thread.
    Dictionary dictionary_;
    std::vector<mpirecord_event> batch_;
    std::map<std::uint32_t, std::uint64_t> reached_;  // events of each thread, delivered or not

    std::mutex mutex_;
    std::condition_variable work_;
    std::condition_variable progress_;
    std::condition_variable stopping_;
    support::PluginArguments arguments_;
    std::deque<std::shared_ptr<const EventBytes>> queued_;
    std::size_t queued_bytes_ = 0;
    std::map<std::uint32_t, std::uint64_t> offered_;  // events of each thread
    std::uint64_t dropped_events_ = 0;
    std::deque<Cause> causes_;
    std::uint64_t causes_queued_ = 0;
    std::uint64_t causes_handled_ = 0;
    std::uint64_t dropped_causes_ = 0;
    std::uint64_t time_waited_ = 0;
    std::size_t threads_ = 0;
    std::set<std::string> warnings_;

    std::mutex accounts_mutex_;
    std::uint64_t accounted_events_ = 0;
    std::uint64_t accounted_causes_ = 0;
};

/// The functions that a plugin is given. They work only from the first member of a Plugin::Host.
mpirecord_host host_table(std::uint32_t rank, std::uint32_t ranks, const char* name, const char* directory);

}  // namespace pmpi
