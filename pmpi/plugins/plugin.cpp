#include "pmpi/plugins/plugin.hpp"

#include <cxxabi.h>
#include <fnmatch.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/mpit/mpi_variables.hpp"
#include "pmpi/plugins/event_reader.hpp"

namespace pmpi {
namespace {

constexpr std::uint64_t longest_start = 2 * Plugin::second;
/// A callback that has run for this long is taken to be stuck.
constexpr std::uint64_t longest_callback = Plugin::second;
/// At the end: for a callback to notice it, for what is queued, and for everything.
constexpr std::uint64_t shortest_end = Plugin::second / 5;
constexpr std::uint64_t longest_backlog = Plugin::second;
constexpr std::uint64_t longest_end = 2 * Plugin::second;
/// A drain wakes the plugin only if much is queued, since that may preempt the rank.
constexpr std::uint64_t look_interval = Plugin::second / 10;
constexpr std::size_t worth_waking = Plugin::max_queued_bytes / 16;

constexpr std::size_t longest_batch = 4096;
constexpr std::size_t longest_name = 1024;
constexpr std::size_t max_warnings = 16;

std::chrono::nanoseconds span(std::uint64_t time) {
    constexpr std::uint64_t decade = Plugin::second * 3600 * 24 * 3650;
    return std::chrono::nanoseconds(std::min(time, decade));
}

std::chrono::nanoseconds time_until(std::uint64_t time) {
    return span(time - std::min(time, read_clock()));
}

bool matches(const Plugin::Trigger& trigger, mpirecord_cause_kind kind, const char* name) {
    return trigger.on_sections == (kind != MPIRECORD_CAUSE_CALL) &&
           (trigger.names == name || fnmatch(trigger.names.c_str(), name, 0) == 0);
}

}  // namespace

Plugin::Plugin(Recorder& recorder, const support::PluginRequest& request)
    : recorder_(recorder),
      name_(request.name()),
      launched_(read_clock()),
      host_{host_table(recorder.rank(), recorder.ranks(), name_.c_str(), recorder.directory().path.c_str()), this},
      stop_event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      dictionary_(recorder.log(), recorder.rank()),
      arguments_(request) {
    if (!stop_event_) support::throw_errno("cannot make a descriptor");
}

MpiVariables& Plugin::variables() {
    return recorder_.source<MpiVariables>();
}

// The plugin's threads.

/// Runs the plugin's code. It may also end the thread with pthread_exit, which unwinds and must go on doing so.
template <class Work>
void Plugin::contain(Work work) {
    try {
        work();
    } catch (const abi::__forced_unwind&) {
        if (gettid() == own_thread_) fail("it ended its thread");
        throw;
    } catch (const std::exception& failure) {
        fail(std::string("an exception left it: ") + failure.what());
    } catch (...) {
        fail("an exception left it");
    }
}

template <class Work>
void Plugin::call(Work work) {
    if (failed_ || abandoned_) return;
    busy_since_ = read_clock();
    work();
    busy_since_ = 0;
}

void Plugin::fail(const std::string& what) {
    if (!failed_.exchange(true)) warn(" is switched off, because " + what);
    tell_to_stop();
}

void Plugin::spawn(std::function<void()> work) {
    struct Exit {
        Plugin& plugin;
        ~Exit() {
            const std::lock_guard lock(plugin.mutex_);
            --plugin.threads_;
            if (gettid() == plugin.own_thread_) {
                plugin.phase_ = Phase::ended;
                plugin.queued_.clear();
            }
            plugin.progress_.notify_all();
        }
    };
    const std::lock_guard lock(mutex_);
    std::thread thread = start_own_thread("mpirecord-plug", [this, work = std::move(work)] {
        const Exit exit{*this};
        contain([&] {
            const CpuAllowance::Member member(allowance_);
            work();
        });
    });
    thread.detach();
    ++threads_;
}

void Plugin::launch(Start start) {
    spawn([this, start] { run(start); });
}

void Plugin::run(Start start) {
    own_thread_ = gettid();
    if (!begin(start)) return;
    for (const auto& agent : callbacks_.agents) spawn([this, agent] { agent.function(&host_.table, agent.state); });
    serve();
    call([&] {
        std::unique_lock lock(mutex_);
        progress_.wait(lock, [&] { return threads_ == 1; });
    });
    for (const auto& stop : callbacks_.stops) call([&] { stop.function(&host_.table, stop.state); });
}

bool Plugin::begin(Start start) {
    const char* reason = nullptr;
    call([&] { reason = start(&host_.table); });
    if (reason != nullptr) {
        failed_ = true;
        warn(" did not start: " + std::string(reason));
        tell_to_stop();
    }
    if (failed_ || abandoned_) return false;
    for (const std::string& problem : ask([](const auto& arguments) { return arguments.problems(); })) {
        recorder_.warn(problem);
    }
    const std::lock_guard lock(mutex_);
    if (callbacks_.events.empty()) queued_.clear();
    phase_ = Phase::running;
    progress_.notify_all();
    return true;
}

bool Plugin::out_of_time() const {
    const std::uint64_t told = told_to_stop_;
    return failed_ || abandoned_ || (told != 0 && read_clock() > told + longest_backlog);
}

void Plugin::serve() {
    while (!out_of_time()) {
        std::uint64_t next_look = run_timers();
        run_triggers();
        std::unique_lock lock(mutex_);
        if (!queued_.empty()) {
            const std::shared_ptr<const EventBytes> bytes = std::move(queued_.front());
            queued_.pop_front();
            queued_bytes_ -= bytes->bytes.size();
            lock.unlock();
            deliver(*bytes);
        } else if (causes_.empty()) {
            if (told_to_stop_ != 0) return;
            if (!callbacks_.events.empty()) next_look = std::min(next_look, read_clock() + look_interval);
            work_.wait_for(lock, time_until(next_look));
        }
    }
}

/// Returns when the next is due.
std::uint64_t Plugin::run_timers() {
    std::uint64_t next = UINT64_MAX;
    for (Timer& timer : callbacks_.timers) {
        if (const std::uint64_t now = read_clock(); now >= timer.due && told_to_stop_ == 0) {
            const mpirecord_cause cause{now, "", 0, MPIRECORD_CAUSE_TIMER};
            call([&] { timer.function(&host_.table, &cause, timer.state); });
            timer.due += ((read_clock() - timer.due) / timer.period + 1) * timer.period;
        }
        next = std::min(next, timer.due);
    }
    return next;
}

/// Only those that are queued now, so that timers and events get their turn.
void Plugin::run_triggers() {
    std::unique_lock lock(mutex_);
    for (std::size_t left = causes_.size(); left > 0 && !out_of_time(); --left) {
        const Cause queued = std::move(causes_.front());
        causes_.pop_front();
        lock.unlock();
        const mpirecord_cause cause{queued.time, queued.name.c_str(), queued.value, queued.kind};
        for (const Trigger& trigger : callbacks_.triggers) {
            if (!matches(trigger, queued.kind, cause.name)) continue;
            call([&] { trigger.function(&host_.table, &cause, trigger.state); });
        }
        lock.lock();
        ++causes_handled_;
        progress_.notify_all();
    }
}

void Plugin::deliver(const EventBytes& bytes) {
    dictionary_.update();
    std::uint64_t& reached = reached_[bytes.thread];
    std::uint64_t missed = bytes.events_before - std::exchange(reached, bytes.events_after);
    EventReader reader(bytes, dictionary_);
    while (!out_of_time() && reader.read(batch_, longest_batch)) {
        const mpirecord_batch batch{batch_.data(), batch_.size(), std::exchange(missed, 0), bytes.thread};
        delivered_ += batch.count;
        for (const auto& events : callbacks_.events) {
            call([&] { events.function(&host_.table, &batch, events.state); });
        }
    }
}

// The recorder's and the program's threads.

void Plugin::await_start() {
    std::unique_lock lock(mutex_);
    if (progress_.wait_for(lock, time_until(launched_ + longest_start), [&] { return phase_ != Phase::starting; })) {
        return;
    }
    lock.unlock();
    warn(" has not started within 2 s, and the job goes on without waiting for it");
}

bool Plugin::wants_events() const {
    const Phase phase = phase_;
    return phase == Phase::starting || (phase == Phase::running && !callbacks_.events.empty());
}

bool Plugin::wants_triggers() const {
    const Phase phase = phase_;
    return phase == Phase::starting || (phase == Phase::running && !callbacks_.triggers.empty());
}

void Plugin::offer(const std::shared_ptr<const EventBytes>& bytes) {
    const std::lock_guard lock(mutex_);
    if (!wants_events() || told_to_stop_ != 0) return;
    dropped_events_ += bytes->events_before - std::exchange(offered_[bytes->thread], bytes->events_after);
    if (queued_bytes_ + bytes->bytes.size() > max_queued_bytes) {
        dropped_events_ += bytes->events_after - bytes->events_before;
        return;
    }
    queued_.push_back(bytes);
    queued_bytes_ += bytes->bytes.size();
    if (queued_bytes_ >= worth_waking) work_.notify_one();
}

void Plugin::fire(mpirecord_cause_kind kind, const char* name, double value) {
    if (phase_ != Phase::running) return;
    bool wanted = false, waited_for = false;
    for (const Trigger& trigger : callbacks_.triggers) {
        if (!matches(trigger, kind, name)) continue;
        wanted = true;
        waited_for |= trigger.waited_for;
    }
    if (!wanted) return;
    const SignalsDeferred deferred;
    std::unique_lock lock(mutex_);
    if (told_to_stop_ != 0) return;
    if (causes_.size() == max_queued_causes) {
        ++dropped_causes_;
        return;
    }
    causes_.push_back({read_clock(), std::string(std::string_view(name).substr(0, longest_name)), value, kind});
    ++causes_queued_;
    work_.notify_one();
    if (waited_for) await_trigger(lock);
}

void Plugin::await_trigger(std::unique_lock<std::mutex>& lock) {
    const std::uint64_t ticket = causes_queued_;
    const std::uint64_t busy_since = busy_since_;
    const std::uint64_t now = read_clock();
    const std::uint64_t allowed = second + (now - launched_) / CpuAllowance::share;
    const std::uint64_t until = std::min(now + allowed - std::min(allowed, time_waited_),
                                         (busy_since != 0 ? busy_since : now) + longest_callback);
    const bool ran = progress_.wait_for(lock, time_until(until),
                                        [&] { return causes_handled_ >= ticket || phase_ == Phase::ended; });
    time_waited_ += read_clock() - now;
    lock.unlock();
    if (!ran) warn(" was too slow to be waited for at times, so some of its triggers ran late");
}

void Plugin::supervise() {
    allowance_.enforce();
    if (phase_ != Phase::running) return;
    std::unique_lock lock(mutex_);
    const std::uint64_t events = callbacks_.events.empty() ? 0 : dropped_events_, causes = dropped_causes_;
    lock.unlock();
    account("events", events, accounted_events_);
    account("triggers", causes, accounted_causes_);
}

/// The number is a metric and the sentence has none, so that a report has one of each for any number of ranks.
void Plugin::account(const char* what, std::uint64_t missed, std::uint64_t& accounted) {
    const std::lock_guard lock(accounts_mutex_);
    if (missed <= accounted) return;
    const std::string metric = name_ + ":missed_" + what;
    recorder_.warn("the plugin " + name_ + " fell behind and missed " + what + ". The report's counter " + metric +
                   " says how many.");
    try {
        Metrics& metrics = recorder_.metrics();
        metrics.record(metrics.define(metric, "", "What a plugin was too slow for", Metrics::Kind::count),
                       static_cast<double>(missed - std::exchange(accounted, missed)));
    } catch (const std::invalid_argument& failure) {
        recorder_.warn(failure.what());
    }
}

void Plugin::tell_to_stop() {
    const std::lock_guard lock(mutex_);
    if (told_to_stop_ != 0) return;
    told_to_stop_ = read_clock();
    eventfd_write(stop_event_.get(), 1);
    work_.notify_all();
    stopping_.notify_all();
}

void Plugin::await_end() {
    std::unique_lock lock(mutex_);
    const std::uint64_t told = told_to_stop_;
    while (threads_ > 0) {
        const std::uint64_t busy_since = busy_since_;
        const std::uint64_t stuck = (busy_since != 0 ? busy_since : read_clock()) + longest_callback;
        const std::uint64_t until = std::clamp(stuck, told + shortest_end, told + longest_end);
        if (read_clock() >= until) break;
        progress_.wait_for(lock, time_until(until));
    }
    const bool ended = threads_ == 0;
    const bool started = phase_ != Phase::starting;
    std::uint64_t offered = 0;
    for (const auto& [thread, events] : offered_) offered += events;
    const std::uint64_t causes = dropped_causes_ + causes_.size();
    lock.unlock();
    if (!ended) warn(" did not stop in time, and was left behind");
    abandoned_ = true;
    if (failed_ || !started) return;
    if (!callbacks_.events.empty()) account("events", offered - delivered_, accounted_events_);
    account("triggers", causes, accounted_causes_);
}

// The host's table.

Plugin::Callbacks& Plugin::callbacks() {
    if (gettid() != own_thread_ || phase_ != Phase::starting)
        throw std::runtime_error("only `start` can add callbacks");
    return callbacks_;
}

Recorder& Plugin::recorder() {
    if (abandoned_ || mode == Mode::stopped) throw std::runtime_error("the recording has ended");
    return recorder_;
}

void Plugin::warn(const std::string& rest) {
    if (abandoned_) return;
    std::unique_lock lock(mutex_);
    const std::string sentence = "the plugin " + name_ + rest.substr(0, longest_name);
    if (warnings_.size() > max_warnings || !warnings_.insert(sentence).second) return;
    const bool last = warnings_.size() > max_warnings;
    lock.unlock();
    recorder_.warn(last ? "the plugin " + name_ + " has more warnings, which are left out" : sentence);
}

bool Plugin::pause(std::uint64_t time) {
    std::unique_lock lock(mutex_);
    return !stopping_.wait_for(lock, span(time), [&] { return told_to_stop_ != 0; });
}

}  // namespace pmpi
