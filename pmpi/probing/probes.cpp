#include "pmpi/probing/probes.hpp"

#include "kernelbridge/check.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/kernel/kernel_events.hpp"
#include "probes/names.hpp"
#include "probes/plan.hpp"
#include "support/text.hpp"

namespace pmpi {

using probes::Answer;
using probes::ProbeId;
using probes::Spec;

namespace {

probes::Resolution checked(probes::Resolution resolution) {
    if (!resolution.error.empty()) throw std::runtime_error(resolution.error);
    return resolution;
}

}  // namespace

Probes::Probes(Recorder& recorder)
    : Source(recorder),
      helper_(recorder.installation()),
      set_(recorder,
           {[this](ProbeId id) { post([this, id] { set_.remove_as_too_hot(id, closing_); }, true); },
            [this](ProbeId id, std::uint64_t address) { expect_return(id, address); }, [this] { note_loss(); }}) {}

std::vector<Option> Probes::options() {
    const auto take_limit = [this](std::string_view value) {
        const std::uint64_t rate = probes::number_of(value);
        if (rate == 0 && support::parse_switch(value) != false) return "a whole number, or off";
        set_.trap_limit = rate;
        return "";
    };
    return {{"probe", "FUNCTIONS", "functions to count and time: names, wildcards or FILE:LINE; @count only counts",
             store_in(from_settings_), true},
            {"probe-limit", "RATE", "traps a second in a thread past which a probe is removed, or off; default 25000",
             take_limit}};
}

std::string Probes::check() {
    return kernelbridge::check_probes(recorder_.source<KernelEvents>().settings());
}

void Probes::start_early() {
    add_from_settings();
    if (!set_.empty()) post([] {});
}

void Probes::attach() {
    inbox_.emplace(recorder_.directory().local_journals(), recorder_.rank());
    for (const std::string& error : add_from_settings()) recorder_.warn(error);
    set_.watch_rings();
    started_ = true;
}

std::future<std::string> Probes::request(const char* verb, std::string_view functions) {
    const auto failure = std::make_shared<std::promise<std::string>>();
    post([this, verb, failure, functions = std::string(functions)] {
        const Answer answer = carry_out(verb, functions, closing_);
        failure->set_value(answer.errors.empty() ? "" : answer.errors.front());
    });
    return failure->get_future();
}

bool Probes::tick() {
    for (const probes::Request& request : inbox_->take()) {
        post([this, request] {
            const Answer answer = carry_out(request.verb, request.pattern, closing_);
            close_events();
            inbox_->answer(request.id, answer);
        });
    }
    if (!set_.empty() && !tending_.exchange(true)) post([this] { tend(); });
    return read_clock() < learning_until_;
}

void Probes::end() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    tasks_.clear();
    helper_.cancel();
    wanted_.notify_all();
    // It may be waiting for mpirecordd, or for the loader's lock in our caller's hands. The feeds end all the same.
    const bool is_idle = wanted_.wait_for(lock, std::chrono::seconds(2), [&] { return !at_work_; });
    lock.unlock();
    if (!is_idle) return worker_.detach();
    if (worker_.joinable()) worker_.join();
    set_.remove([](const auto&) { return true; }, closing_);
    helper_.close_elsewhere(std::exchange(closing_, {}));
}

void Probes::post(std::function<void()> task, bool urgent) {
    constexpr std::size_t most_tasks = 4096;
    const std::lock_guard lock(mutex_);
    if (stopping_ || (tasks_.size() >= most_tasks && !urgent)) return;
    tasks_.insert(urgent ? tasks_.begin() : tasks_.end(), std::move(task));
    wake_worker();
}

void Probes::wake_worker() {
    wanted_.notify_one();
    if (worker_.joinable()) return;
    try {
        worker_ = start_own_thread("mpirecord-probe", [this] { work(); });
    } catch (const std::system_error&) {
        // The next task tries again.
    }
}

void Probes::work() {
    for (;;) {
        std::unique_lock lock(mutex_);
        const auto is_wanted = [&] { return stopping_ || !tasks_.empty(); };
        // Until MPI has started there is no housekeeper to read the hits.
        if (!started_ && !wanted_.wait_for(lock, std::chrono::milliseconds(5), is_wanted)) {
            tasks_.emplace_back([this] {
                for (Thread* thread : recorder_.threads()) thread->stream().drain();
                tend();
            });
        }
        wanted_.wait(lock, is_wanted);
        if (stopping_) return;
        const std::function<void()> task = std::move(tasks_.front());
        tasks_.pop_front();
        at_work_ = true;
        lock.unlock();
        guarded(task);
        close_events();
        lock.lock();
        at_work_ = false;
        wanted_.notify_all();
    }
}

/// Disabling an event leaves its trap in the code. Only closing it removes that.
void Probes::close_events() {
    auto next = closing_.begin();
    while (next != closing_.end() && !stopping_) *next++ = {};
    closing_.erase(closing_.begin(), next);
}

void Probes::tend() {
    tending_ = false;
    if (mode == Mode::stopped) set_.remove([](const auto&) { return true; }, closing_);
    for (Thread* thread : recorder_.threads()) set_.cover(*thread);
}

void Probes::expect_return(ProbeId id, std::uint64_t address) {
    constexpr std::size_t most_per_probe = 16;
    {
        const std::lock_guard lock(mutex_);
        std::set<std::uint64_t>& asked = returns_[id];
        if (asked.size() == most_per_probe || !asked.insert(address).second) return;
    }
    post([this, id, address] { set_.expect_return(id, address); });
}

void Probes::note_loss() {
    if (lost_.exchange(true)) return;
    recorder_.note(otf2writer::names::rank_property::loss,
                   "Hits of probes came faster than they were read, so some calls were counted and not timed.");
}

/// What has failed is tried again at the next call, when more libraries may be there. Returns why it failed.
std::vector<std::string> Probes::add_from_settings() {
    std::vector<std::string> errors;
    ProbeSet::Events events;
    for (const Spec& spec : probes::parse_specs(from_settings_, errors)) {
        if (added_from_settings_.contains(spec.text())) continue;
        const Answer answer = carry_out("add", spec.text(), events);
        if (answer.errors.empty()) added_from_settings_.insert(spec.text());
        errors.insert(errors.end(), answer.errors.begin(), answer.errors.end());
    }
    helper_.close_elsewhere(std::move(events));
    return errors;
}

Answer Probes::carry_out(const std::string& verb, const std::string& functions, ProbeSet::Events& events) {
    Answer answer;
    if (verb == "status") answer.probes = set_.status();
    for (const Spec& spec : probes::parse_specs(functions, answer.errors)) {
        try {
            if (mode == Mode::stopped) throw std::runtime_error("recording has stopped");
            if (verb == "add") add(spec, answer, events);
            if (verb == "remove") remove(spec, answer);
            if (verb == "list") answer.lines = checked(helper_.list(spec.pattern, probes::Mappings().files())).notes;
        } catch (const std::runtime_error& failure) {
            answer.errors.push_back("cannot " + (verb == "add" ? "probe" : verb) + " '" + spec.pattern +
                                    "': " + failure.what());
        }
    }
    return answer;
}

void Probes::add(const Spec& spec, Answer& answer, ProbeSet::Events& events) {
    const probes::Mappings mappings;
    probes::Resolution resolution = helper_.plan(spec, mappings.files());
    if (!resolution.error.empty() && !mappings.replaced().empty()) {
        resolution.error += ". " + mappings.replaced().front() + " was replaced while the job ran, and is left out";
    }
    // Offsets from a new file would mean other code.
    const probes::Mappings now;
    if (now.replaced() != mappings.replaced() || now.files().front() != mappings.files().front()) {
        throw std::runtime_error("the program was replaced just now; try again");
    }
    for (const probes::Plan& plan : checked(resolution).plans) {
        if (stopping_) return;
        if (std::string done = set_.add(spec, plan, mappings, events); !done.empty())
            answer.lines.push_back(std::move(done));
    }
    // The first calls show where tail calls return to, and which threads are at work.
    learning_until_ = read_clock() + 300'000'000;
    recorder_.housekeeper().wake();
    for (const std::string& note : resolution.notes) {
        recorder_.warn(note);
        answer.lines.push_back(note);
    }
}

void Probes::remove(const Spec& spec, Answer& answer) {
    const auto is_named = [&](const ProbeSet::Description& probe) {
        return probe.plan.name == spec.pattern || probe.spec.pattern == spec.pattern;
    };
    std::vector<std::string> names = set_.remove(is_named, closing_);
    std::set<std::string> at_line;
    if (names.empty() && probes::SourceLine::parse(spec.pattern)) {
        const probes::Resolution found =
            helper_.plan({spec.pattern, probes::Action::count}, probes::Mappings().files());
        for (const probes::Plan& plan : found.plans) at_line.insert(plan.symbol);
    }
    const auto matches = [&](const ProbeSet::Description& probe) {
        const probes::Match quality = match(spec.pattern, probes::FunctionName(probe.plan.symbol));
        return quality == probes::Match::wildcard || (names.empty() && quality != probes::Match::none) ||
               at_line.contains(probe.plan.symbol);
    };
    for (std::string& name : set_.remove(matches, closing_)) names.push_back(std::move(name));
    for (const std::string& name : names) answer.lines.push_back("removed " + name);
    if (!names.empty()) return;
    for (const Answer::Status& probe : set_.status()) {
        if (probe.name == spec.pattern) return answer.lines.push_back(probe.name + " was already " + probe.state);
    }
    throw std::runtime_error("it is not probed. 'mpianalyze probe DIR status' shows what is");
}

/// libmpirecord.so calls this as a program that links MPI is loaded with probes in its settings.
extern "C" void core_start_probes() {
    const Visit visit;
    if (Thread* thread = visit.thread()) guarded([&] { thread->recorder().source<Probes>().start_early(); });
}

}  // namespace pmpi
