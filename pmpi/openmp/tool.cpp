// Hands the runtime's calls to each thread's Member. libmpirecord.so finds the functions named "core_...".
#include "pmpi/openmp/tool.hpp"

#include <unistd.h>

#include "pmpi/base/ompt.hpp"
#include "pmpi/base/start_notice.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/openmp/member.hpp"
#include "support/text.hpp"

namespace pmpi::openmp {
namespace {

using ompt::Data;
using ompt::Endpoint;

std::atomic<bool> started;
std::atomic<const char*> runtime_name;
[[gnu::tls_model("initial-exec")]] constinit thread_local Member* member = nullptr;

/// Runs `work(Member&)`, unless the recorder or MPI is at work in this thread already.
template <class Work>
void as_member(Work work) noexcept {
    const Visit visit;
    Thread* const thread = visit.thread();
    if (thread == nullptr) return;
    // After a fork, the child has other locations and definitions.
    const auto make_member = [&] {
        auto fresh = std::make_unique<Member>(*thread, thread->recorder().source<Tool>().feed_of(*thread));
        delete std::exchange(member, fresh.release());
    };
    if ((member == nullptr || &member->thread() != thread) && !guarded(make_member)) return;
    try {
        work(*member);
    } catch (const std::exception& failure) {
        give_up(failure.what());
    }
}

/// For what ends something. A thread that has given its location back must not get another for that.
template <class Work>
void if_member(Work work) noexcept {
    if (member != nullptr && here.thread != nullptr) as_member(work);
}

void on_thread_end(Data* /*thread*/) {
    if_member([](Member& self) { self.catch_up(); });
    delete std::exchange(member, nullptr);
}

void on_parallel_begin(Data* /*task*/, const void* /*frame*/, Data* parallel, unsigned threads, int flags,
                       const void* address) {
    parallel->pointer = nullptr;
    as_member([&](Member& self) { parallel->pointer = self.fork(threads, address, (flags & ompt::league_flag) == 0); });
}

void on_parallel_end(Data* /*parallel*/, Data* /*task*/, int /*flags*/, const void* /*address*/) {
    if_member([](Member& self) { self.join(); });
}

void on_implicit_task(Endpoint endpoint, Data* parallel, Data* /*task*/, unsigned /*threads*/, unsigned position,
                      int flags) {
    if ((flags & ompt::implicit_task_flag) == 0) return;
    if (endpoint != Endpoint::begin) return if_member([](Member& self) { self.end_team(); });
    auto* team = static_cast<Team*>(parallel != nullptr ? parallel->pointer : nullptr);
    as_member([&](Member& self) { self.begin_team(team, position); });
}

void on_construct(Construct construct, Endpoint endpoint, const void* address) {
    if_member(
        [&](Member& self) { endpoint == Endpoint::begin ? self.begin_work(construct, address) : self.end_work(); });
}

void on_work(ompt::Work kind, Endpoint endpoint, Data* /*parallel*/, Data* /*task*/, std::uint64_t /*count*/,
             const void* address) {
    using enum ompt::Work;
    if (kind == loop || (kind >= static_loop && kind <= other_loop)) on_construct(Construct::loop, endpoint, address);
    if (kind == sections) on_construct(Construct::sections, endpoint, address);
    if (kind == single) on_construct(Construct::single, endpoint, address);
    if (kind == workshare) on_construct(Construct::workshare, endpoint, address);
}

void on_masked(Endpoint endpoint, Data* /*parallel*/, Data* /*task*/, const void* address) {
    on_construct(Construct::master, endpoint, address);
}

void on_sync(ompt::Sync kind, Endpoint endpoint, Data* parallel, Data* /*task*/, const void* address) {
    using enum ompt::Sync;
    const bool begins = endpoint == Endpoint::begin;
    const bool implicit = kind == implicit_barrier || kind == workshare_barrier || kind == parallel_barrier;
    if_member([&](Member& self) {
        if (kind == taskwait || kind == taskgroup) {
            begins ? self.begin_task_wait(kind == taskwait ? Construct::taskwait : Construct::taskgroup, address)
                   : self.end_task_wait();
        } else if (implicit || kind == barrier || kind == explicit_barrier || kind == implementation_barrier) {
            begins ? self.begin_barrier(implicit ? Construct::implicit_barrier : Construct::barrier, address)
                   : self.end_barrier(parallel == nullptr || kind == parallel_barrier);
        }
    });
}

/// A task's data is its region plus one, since the runtime starts it at 0.
void on_task_create(Data* /*creator*/, const void* /*frame*/, Data* task, int flags, int /*dependences*/,
                    const void* address) {
    if ((flags & ompt::explicit_task_flag) == 0) return;
    if_member([&](Member& self) { task->value = static_cast<std::uint32_t>(self.task_region(address) + 1); });
}

void on_task_schedule(Data* from, ompt::TaskStatus status, Data* to) {
    using enum ompt::TaskStatus;
    const bool finished = status == complete || status == cancel || status == detach;
    if (!finished && status != switched && status != yield) return;
    const std::uint32_t region = static_cast<std::uint32_t>(to != nullptr ? to->value : 0) - 1;
    if_member([&](Member& self) { self.switch_task(from, finished, to, region); });
}

void on_mutex_acquire(ompt::Mutex kind, unsigned /*hint*/, unsigned /*implementation*/, std::uint64_t wait_id,
                      const void* address) {
    using enum ompt::Mutex;
    if (kind == atomic) return;
    const Construct construct = kind == critical                    ? Construct::critical
                                : kind == ordered                   ? Construct::ordered
                                : kind == lock || kind == nest_lock ? Construct::set_lock
                                                                    : Construct::test_lock;
    as_member([&](Member& self) { self.ask_for_lock(construct, wait_id, address); });
}

void on_mutex_acquired(ompt::Mutex kind, std::uint64_t /*wait_id*/, const void* /*address*/) {
    if (kind != ompt::Mutex::atomic) if_member([](Member& self) { self.take_lock(false); });
}

void on_nest_lock(Endpoint endpoint, std::uint64_t /*wait_id*/, const void* /*address*/) {
    if (endpoint == Endpoint::begin) if_member([](Member& self) { self.take_lock(true); });
}

void on_mutex_released(ompt::Mutex kind, std::uint64_t wait_id, const void* address) {
    if (kind != ompt::Mutex::atomic) if_member([&](Member& self) { self.release_lock(wait_id, address); });
}

std::atomic<bool> lacks_events;

int initialize(ompt::Lookup lookup, int /*initial_device*/, Data* /*tool*/) {
    const auto set_callback = reinterpret_cast<ompt::SetCallback>(lookup("ompt_set_callback"));
    if (set_callback == nullptr) return 0;
    Constructs::set_runtime(reinterpret_cast<const void*>(lookup));
    const auto set = [&](ompt::Event event, auto* callback) {
        if (set_callback(event, reinterpret_cast<ompt::Function>(callback)) < ompt::sometimes) lacks_events = true;
    };
    using enum ompt::Event;
    set(thread_end, on_thread_end);
    set(parallel_begin, on_parallel_begin);
    set(parallel_end, on_parallel_end);
    set(implicit_task, on_implicit_task);
    set(work, on_work);
    set(masked, on_masked);
    set(sync_region_wait, on_sync);
    set(task_create, on_task_create);
    set(task_schedule, on_task_schedule);
    set(mutex_acquire, on_mutex_acquire);
    set(mutex_acquired, on_mutex_acquired);
    set(nest_lock, on_nest_lock);
    set(mutex_released, on_mutex_released);
    started = true;
    return 1;
}

/// Empty if that cannot be told yet.
std::string why_unrecorded(const std::string& named, bool at_end) {
    if (tools_are_disabled()) return std::string(disabled_tools);
    const std::vector<std::string> modules = loaded_modules();
    if (runs_on_libgomp(modules)) {
        const Libomp libomp = choose_libomp(modules, named);
        if (!libomp.obstacle.empty()) return libomp.obstacle + " The job runs unchanged on libgomp.";
        return "the program runs on GCC's libgomp, which has no tool interface, and was not seen to need it when it "
               "started. Add " +
               libomp.path + " to LD_PRELOAD.";
    }
    if (!at_end) return {};
    return "no OpenMP runtime asked for a tool. The program ran no OpenMP code, has a tool of its own, or has a "
           "runtime without OMPT built in, as with GCC's static libgomp.";
}

}  // namespace

std::vector<Option> Tool::options() {
    const auto take = [this](std::string_view value) {
        const std::optional<bool> on = support::parse_switch(value);
        wanted_ = on.value_or(wanted_);
        return on ? "" : "yes or no";
    };
    return {{"openmp", "", "record OpenMP regions, barriers and locks", take},
            {"libomp", "FILE", "the LLVM runtime on which --openmp runs programs built with GCC", store_in(libomp_)}};
}

std::string Tool::prepare_launch(const std::string& program) {
    return wanted_ ? move_to_libomp(modules_of(program)) : "";
}

WorkerFeed& Tool::feed_of(Thread& thread) {
    std::shared_ptr<WorkerFeed>& feed = feeds_[thread];
    if (!feed) thread.stream().add_feed(feed = std::make_shared<WorkerFeed>(recorder_.log()));
    return *feed;
}

void Tool::check_runtime(bool at_end) {
    if (!wanted_) return;
    if (!started) {
        const std::string reason = why_unrecorded(libomp_, at_end);
        if (!reason.empty()) recorder_.warn("OpenMP is not recorded: " + reason);
        return;
    }
    recorder_.note(otf2writer::names::rank_property::openmp_runtime, runtime_name.load());
    if (lacks_events)
        recorder_.warn("the OpenMP runtime does not report all constructs. Use one built with LIBOMP_OMPT_OPTIONAL.");
    if (const char* others = std::getenv("OMP_TOOL_LIBRARIES"); others != nullptr && *others != '\0')
        recorder_.warn("OpenMP takes one tool at a time, so with --openmp those in OMP_TOOL_LIBRARIES are not loaded.");
}

extern "C" {

ompt::Tool* core_ompt_start_tool(unsigned /*version*/, const char* runtime) {
    static ompt::Tool tool{initialize, [](Data* /*tool*/) {}, {}};
    bool wanted = false;
    const void* const before = std::exchange(here.active, &tool);
    guarded([&] { wanted = Recorder::get().source<Tool>().wanted(); });
    here.active = before;
    runtime_name = runtime != nullptr ? runtime : "unknown";
    return wanted ? &tool : nullptr;
}

/// Starts the program afresh on libomp, if it may be. None of its own code has run yet.
void core_restart_on_libomp(char** arguments) {
    contained([&] {
        const Tool& tool = Recorder::get().source<Tool>();
        // MPI_Initialized does not tell of a session.
        if (!tool.wanted() || Recorder::existing()->ranks() > 0) return;
        const std::vector<std::string> modules = loaded_modules();
        const std::string notice = tool.move_to_libomp(modules);
        if (notice.empty()) return;
        if (is_first_rank()) say(notice);
        execv(modules[0].c_str(), arguments);
    });
}
}

}  // namespace pmpi::openmp
