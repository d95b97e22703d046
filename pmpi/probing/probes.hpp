#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <string>
#include <string_view>
#include <thread>

#include "pmpi/core/code_map.hpp"
#include "pmpi/probing/probe_set.hpp"
#include "probes/helper.hpp"

namespace pmpi {

/// Takes the requests for probes, from the settings, `mpianalyze probe` and plugins. They are carried out by a thread
/// of its own, which exists only once there has been one.
class Probes final : public Source {
public:
    explicit Probes(Recorder& recorder);

    std::vector<Option> options() override;
    std::string check() override;
    /// The probes of the settings are in place when this returns.
    void attach() override;
    void start_thread(Thread& thread) override { set_.cover(thread); }
    bool wants_workers() override { return !set_.empty(); }
    /// Looks for requests, and has new threads covered.
    bool tick() override;
    void end() override;

    /// `verb` is "add" or "remove", and `functions` has the syntax of --probe. Any thread may call this, and it never
    /// waits. The result is why it failed, or empty; it is a std::future_error if the recording ends first.
    std::future<std::string> request(const char* verb, std::string_view functions);

    /// Whether a new thread would get probes.
    bool wants_threads() const { return !set_.empty() && !set_.is_full(); }
    /// Before the program runs: adds those probes of the settings whose functions are loaded.
    void start_early();

private:
    void post(std::function<void()> task, bool urgent = false);
    void wake_worker();
    void work();
    void close_events();
    void tend();
    void expect_return(probes::ProbeId id, std::uint64_t address);
    void note_loss();
    std::vector<std::string> add_from_settings();
    probes::Answer carry_out(const std::string& verb, const std::string& functions, ProbeSet::Events& events);
    void add(const probes::Spec& spec, probes::Answer& answer, ProbeSet::Events& events);
    void remove(const probes::Spec& spec, probes::Answer& answer);

    std::string from_settings_;
    probes::Helper helper_;
    ProbeSet set_;
    std::optional<probes::Inbox> inbox_;
    ProbeSet::Events closing_;  // the worker's, while there is one
    std::set<std::string> added_from_settings_;
    std::atomic<bool> started_ = false;
    std::atomic<bool> stopping_ = false;
    std::atomic<bool> tending_ = false;
    std::atomic<bool> lost_ = false;
    std::atomic<std::uint64_t> learning_until_ = 0;

    std::mutex mutex_;
    std::condition_variable wanted_;
    std::deque<std::function<void()>> tasks_;
    std::map<probes::ProbeId, std::set<std::uint64_t>> returns_;
    bool at_work_ = false;
    std::thread worker_;
};

}  // namespace pmpi
