// Misbehaves: --plugin unruly.so:in=CALLBACK:does=DEED.
#include <dlfcn.h>
#include <fcntl.h>
#include <mpirecord/plugin.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace {

struct Plan {
    const char* in;
    const char* does;
    std::uint32_t events = 0;
    std::uint32_t gaps = 0;
};

/// Ends the process with a status of its own if a callback runs once it is destroyed.
struct Static {
    std::atomic<bool> alive = true;
    ~Static() {
        alive = false;
        usleep(20'000);
    }
} object;

void misbehave(const mpirecord_host* host, const char* callback, void* state) {
    if (!object.alive) _exit(99);
    const Plan& plan = *static_cast<Plan*>(state);
    if (std::strcmp(plan.in, callback) != 0) return;
    const auto does = [&](const char* deed) { return std::strcmp(plan.does, deed) == 0; };
    if (does("throw")) throw std::runtime_error("on purpose");
    if (does("throw_int")) throw 1;
    if (does("exit_thread")) pthread_exit(nullptr);
    if (does("warn")) host->warn(host, "ouch");
    if (does("dawdle")) usleep(200'000);
    if (does("call_mpi")) reinterpret_cast<double (*)()>(dlsym(RTLD_DEFAULT, "MPI_Wtime"))();
    if (does("spawn") && std::system("exit 3") == 0) host->warn(host, "the child was lost");
    if (does("spin")) {
        while (getpriority(PRIO_PROCESS, gettid()) < 19 && host->pause(host, 0) != 0) {
            for (const std::uint64_t begin = host->now(host); host->now(host) < begin + 1'000'000;) {
            }
        }
        if (host->pause(host, 0) != 0) close(open("demoted", O_CREAT | O_WRONLY, 0666));
    }
    while (does("hang")) pause();
}

void take(const mpirecord_host* host, const mpirecord_batch* batch, void* state) {
    host->record_metric(host, static_cast<Plan*>(state)->events, static_cast<double>(batch->count));
    host->record_metric(host, static_cast<Plan*>(state)->gaps, static_cast<double>(batch->missed));
    misbehave(host, "events", state);
}

void trigger(const mpirecord_host* host, const mpirecord_cause* cause, void* state) {
    misbehave(host, cause->kind == MPIRECORD_CAUSE_TIMER ? "timer" : "call", state);
}

const char* start(const mpirecord_host* host) {
    auto* plan = new Plan{host->text_argument(host, "in", ""), host->text_argument(host, "does", "")};
    host->define_metric(host, "seen", "", "", MPIRECORD_METRIC_COUNT, &plan->events);
    host->define_metric(host, "gaps", "", "", MPIRECORD_METRIC_COUNT, &plan->gaps);
    host->on_events(host, take, plan);
    host->on_timer(host, 1'000'000, trigger, plan);
    host->on_call(host, nullptr, MPIRECORD_WAIT, trigger, plan);
    host->add_agent(
        host, [](const mpirecord_host* own, void* state) { misbehave(own, "agent", state); }, plan);
    host->on_stop(
        host, [](const mpirecord_host* own, void* state) { misbehave(own, "stop", state); }, plan);
    if (host->rank == 0 && std::strcmp(plan->does, "warn") == 0) host->warn(host, "ouch");
    misbehave(host, "start", plan);
    return std::strcmp(plan->does, "refuse") == 0 ? "not today" : nullptr;
}

}  // namespace

MPIRECORD_PLUGIN(start)
