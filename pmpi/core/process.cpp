// The recorder's place in the life of a process: its making, threads that end, fork, exit, and giving up.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <string>

#include "pmpi/base/site.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/signal_handlers.hpp"
#include "pmpi/core/thread.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

std::atomic<Recorder*> instance;
pthread_key_t thread_end;
Recorder* locked_for_fork;

/// This library is in lib/mpirecord.
std::string installation_of_core() {
    Dl_info own{};
    dladdr(reinterpret_cast<const void*>(&installation_of_core), &own);
    const std::string library = resolve_path(own.dli_fname);
    return resolve_path(library.substr(0, library.rfind('/')) + "/../..");
}

void release_thread(void* thread) {
    // Destructors that run after this one may still call MPI. They get a location again.
    const void* const before = std::exchange(here.active, never_recorded);
    if (here.thread == thread) guarded([] { here.thread->recorder().release(*here.thread); });
    here = {nullptr, before == never_recorded ? before : nullptr};
}

void before_fork() {
    Recorder* recorder = instance;
    if (recorder == nullptr) return;
    recorder->code().loader_mutex().lock();
    locked_for_fork = recorder;
}

void after_fork_in_parent() {
    if (Recorder* recorder = std::exchange(locked_for_fork, nullptr)) recorder->code().loader_mutex().unlock();
}

/// The child shares the parent's journals, and must not touch them. If MPI has not started, it may yet do so itself.
void after_fork_in_child() {
    locked_for_fork = nullptr;
    const Recorder* parent = instance.exchange(nullptr);
    if (parent != nullptr && !parent->directory().path.empty()) mode = Mode::stopped;
    here.thread = nullptr;
}

[[gnu::constructor]] void on_load() {
    pthread_key_create(&thread_end, release_thread);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/// Only a note, because MPI_Finalize may still come from a later destructor.
[[gnu::destructor]] void on_exit() {
    Recorder* recorder = instance;
    if (recorder == nullptr || recorder->ranks() == 0) return;
    recorder->ending_early(recorder->ending_at_exit);
    if (recorder->ending_at_exit == otf2writer::Ending::exited || mode == Mode::stopped || !recorder->may_speak())
        return;
    guarded([&] {
        say("a session is still open at the end. Recover the trace with: mpianalyze " +
            support::shell_word(recorder->directory().path));
    });
}

}  // namespace

std::atomic<Mode> mode = Mode::recording;

Recorder* Recorder::existing() {
    return instance;
}

Recorder& Recorder::get() {
    Recorder* recorder = instance;
    if (recorder != nullptr) return *recorder;
    auto made = std::make_unique<Recorder>(installation_of_core(), all_sources);
    made->configure(environ);
    return instance.compare_exchange_strong(recorder, made.get()) ? *made.release() : *recorder;
}

Recorder& Recorder::renew(const char* const* environment) {
    static const std::string& installation = *new std::string(installation_of_core());
    auto made = std::make_unique<Recorder>(installation, all_sources);
    made->configure(environment);
    here.thread = nullptr;
    instance = made.get();
    mode = Mode::recording;
    return *made.release();
}

std::thread start_own_thread(const char* name, std::function<void()> work) {
    const SignalsDeferred deferred;
    return std::thread([name, work = std::move(work)] {
        here.active = never_recorded;
        is_guarded = true;
        pthread_setname_np(pthread_self(), name);
        work();
    });
}

bool run_guarded(void (*function)(void*), void* argument) noexcept {
    const auto work = [=] { function(argument); };
    if (is_guarded) return contained(work);
    if (may_be_in_handler && is_in_signal_handler()) return false;
    const int saved = errno;
    const SignalsDeferred deferred;
    bool done = false;
    is_guarded = true;
    on_own_stack([&] { done = contained(work); });
    is_guarded = false;
    errno = saved;
    return done;
}

/// libmpirecord.so calls this before the constructors of libraries that have just been loaded.
extern "C" void core_libraries_loaded() {
    Recorder* recorder = instance;
    if (recorder == nullptr || mode == Mode::stopped) return;
    const void* const before = std::exchange(here.active, recorder);
    guarded([&] {
        recorder->code().refresh();
        for (const auto& source : recorder->sources()) source->load_libraries();
    });
    here.active = before;
}

Thread* adopt_thread() noexcept {
    guarded([] { here.thread = Recorder::get().adopt(); });
    pthread_setspecific(thread_end, here.thread);
    return here.thread;
}

void say(std::string_view sentence) noexcept {
    // The output of a job that did not ask to be recorded stays as it was.
    if (site_summary() != nullptr) return;
    // A script may read what its processes print, so in a recording of processes only the mpirecord command speaks.
    if (const Recorder* recorder = instance;
        recorder != nullptr && !recorder->directory().path.empty() && recorder->ranks() == 0)
        return;
    const HarmlessWrites harmless;
    try {
        const std::string line = "mpirecord: " + support::printable(sentence) + "\n";
        [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
    } catch (const std::bad_alloc&) {
        // There is no other way to say it.
    }
}

void give_up(std::string_view reason) noexcept {
    if (mode.exchange(Mode::stopped) == Mode::stopped) return;
    Recorder* recorder = instance;
    try {
        const bool attached = recorder != nullptr && recorder->attached();
        if (recorder != nullptr) {
            recorder->note(otf2writer::names::rank_property::loss, "Recording stopped: " + std::string(reason) + ".");
        }
        if (recorder != nullptr && !recorder->may_speak()) return;
        say("recording has stopped on " + host_name() + ": " + std::string(reason) + ". The job goes on" +
            (attached ? ", and what was written stays readable." : "."));
    } catch (const std::bad_alloc&) {
        // As in `say`.
    }
}

}  // namespace pmpi
