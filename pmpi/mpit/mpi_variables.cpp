#include "pmpi/mpit/mpi_variables.hpp"

#include <unistd.h>

#include <stdexcept>

#include "otf2writer/library_variables.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/mpit/variable_choice.hpp"

namespace pmpi {
namespace {

namespace property = otf2writer::names::mpit_property;
using otf2writer::NamedValue;

constexpr const char* no_interface = "the MPI library has no MPI_T that several threads may use";

}  // namespace

MpiVariables& MpiVariables::of(Recorder& recorder) {
    return recorder.source<MpiVariables>();
}

std::vector<Option> MpiVariables::options() {
    return {{"mpit", "VARIABLES", "MPI_T performance variables to sample, with wildcards; or all, or list",
             store_in(wanted_)}};
}

bool MpiVariables::start(ToolInterface& tools, std::uint32_t rank) {
    const std::lock_guard lock(mutex_);
    tools_ = &tools;
    controls_.attach(tools);
    process_ = getpid();
    if (rank != 0 && wanted_.empty()) return false;
    if (!tools.open()) {
        if (!wanted_.empty()) recorder_.warn(std::string("--mpit: ") + no_interface);
        return false;
    }
    offered_ = tools.performance_variables();
    const VariableChoice choice = choose_variables(wanted_, *offered_);
    for (const std::string& problem : choice.problems) recorder_.warn(problem);
    if (rank == 0) {
        store_settings(recorder_, tools, *offered_);
        for (const std::string& line : choice.list ? list_variables(*offered_) : std::vector<std::string>()) say(line);
    }
    if (!choice.sampled.empty()) begin_sampling(choice.sampled);
    return !choice.sampled.empty();
}

MpiVariables::Series& MpiVariables::series_of(const PerformanceVariable& variable) {
    if (const auto known = series_.find(variable.name); known != series_.end()) return known->second;
    Series& series = series_.emplace(variable.name, Series{{*tools_, variable}}).first->second;
    for (const std::uint64_t communicator : communicators_) series.values.add_communicator(communicator);
    return series;
}

void MpiVariables::begin_sampling(const std::vector<PerformanceVariable>& variables) {
    std::vector<NamedValue> names;
    bool any_in_background = false;
    for (const PerformanceVariable& variable : variables) {
        try {
            series_of(variable).metric =
                recorder_.metrics().define(variable.name, "", variable.description, Metrics::Kind::level);
            names.push_back({variable.name});
            any_in_background |= variable.any_thread;
        } catch (const std::invalid_argument& refusal) {
            recorder_.warn(std::string("--mpit: not all variables are sampled: ") + refusal.what());
        }
    }
    recorder_.note(property::sampled, otf2writer::to_words(names));
    if (any_in_background) background_ = start_own_thread("mpirecord-mpit", [this] { run_in_background(); });
}

void MpiVariables::run_in_background() {
    std::unique_lock lock(stop_mutex_);
    while (!stop_signal_.wait_for(lock, std::chrono::nanoseconds(background_period), [&] { return stopping_; }))
        sample_if_due(false);
}

void MpiVariables::sample_if_due(bool in_call) noexcept {
    const Ticks now = read_ticks();
    if (now < (in_call ? due_in_call_ : due_in_background_).load(std::memory_order_relaxed)) return;
    if (mode != Mode::recording) return;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || tools_ == nullptr) return;
    // Thousands of communicators or ranks make a sample slow. Time on the CPU tells that from being preempted.
    constexpr std::uint64_t time_per_cost = 50;
    const std::uint64_t before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    guarded([&] { sample(in_call, false); });
    // Twice, for the part of reading that clock which it does not see.
    const std::uint64_t pause = time_per_cost * 2 * (read_clock(CLOCK_THREAD_CPUTIME_ID) - before);
    const auto ticks = [slope = current_scale().slope](std::uint64_t time) {
        return static_cast<Ticks>((static_cast<__int128>(time) << 32) / slope);
    };
    due_in_background_ = now + ticks(pause);
    // Time that samples have not used is saved up, so that a burst of calls is seen whole.
    if (in_call) due_in_call_ = std::max<Ticks>(due_in_call_, now - std::min(now, ticks(most_saved))) + ticks(pause);
}

void MpiVariables::sample(bool in_call, bool also_unchanged) {
    for (auto& [name, series] : series_) {
        if (!series.metric || !(in_call || series.values.variable().any_thread)) continue;
        const std::optional<double> value = series.values.read();
        if (!value || (value == series.recorded && !also_unchanged)) continue;
        recorder_.metrics().record(*series.metric, *value);
        series.recorded = value;
    }
}

void MpiVariables::before_end() {
    const std::lock_guard lock(mutex_);
    if (mode != Mode::recording) return;
    sample(true, true);
    for (const auto& [name, series] : series_) {
        if (series.metric && !series.recorded) recorder_.warn("--mpit: the library gave no value of " + name);
    }
}

void MpiVariables::stop() noexcept {
    if (process_ != getpid()) return;
    guarded([&] {
        {
            const std::lock_guard lock(stop_mutex_);
            stopping_ = true;
        }
        stop_signal_.notify_one();
        if (background_.joinable()) background_.join();
    });
    const std::lock_guard lock(mutex_);
    if (tools_ == nullptr) return;
    series_.clear();
    std::exchange(tools_, nullptr)->close();
}

void MpiVariables::add_communicator(std::uint64_t handle) noexcept {
    const std::lock_guard lock(mutex_);
    guarded([&] {
        if (!communicators_.insert(handle).second) return;
        for (auto& [name, series] : series_) series.values.add_communicator(handle);
    });
}

void MpiVariables::remove_communicator(std::uint64_t handle) noexcept {
    if (process_ != 0 && process_ != getpid()) return;  // a forked child may have inherited the lock
    const std::lock_guard lock(mutex_);
    communicators_.erase(handle);
    guarded([&] {
        for (auto& [name, series] : series_) series.values.remove_communicator(handle);
    });
}

void MpiVariables::require_open() {
    if (tools_ == nullptr) throw std::invalid_argument("MPI is not running");
    if (!tools_->open()) throw std::invalid_argument(no_interface);
}

std::string MpiVariables::read_control(std::string_view name) {
    const std::lock_guard lock(mutex_);
    require_open();
    return controls_.read(name);
}

void MpiVariables::write_control(std::string_view name, std::string_view value, bool from_start) {
    const std::lock_guard lock(mutex_);
    require_open();
    controls_.write(name, value, from_start);
}

void MpiVariables::settle_writes(Peers& peers) noexcept {
    const std::lock_guard lock(mutex_);
    controls_.settle(peers);
}

double MpiVariables::read_performance(std::string_view name) {
    const std::lock_guard lock(mutex_);
    require_open();
    if (!offered_) offered_ = tools_->performance_variables();
    const auto variable = std::find_if(offered_->begin(), offered_->end(),
                                       [&](const PerformanceVariable& one) { return one.name == name; });
    if (variable == offered_->end()) {
        throw std::invalid_argument("there is no performance variable " + std::string(name) + ". " +
                                    suggest_variable(name, *offered_));
    }
    if (!variable->obstacle.empty())
        throw std::invalid_argument(variable->name + " cannot be read, because it " + variable->obstacle);
    if (!variable->any_thread && !series_.contains(variable->name))
        throw std::invalid_argument(variable->name + " can be read only inside MPI calls: give it to --mpit");
    Series& series = series_of(*variable);
    const std::optional<double> value = variable->any_thread ? series.values.read() : series.recorded;
    if (!value) throw std::invalid_argument("the MPI library has given no value of " + variable->name);
    return *value;
}

}  // namespace pmpi
