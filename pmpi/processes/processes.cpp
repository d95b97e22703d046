#include "pmpi/processes/processes.hpp"

#include <otf2/OTF2_Definitions.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "otf2writer/process_names.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/signal_handlers.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/job/job.hpp"
#include "pmpi/libc/process.hpp"
#include "pmpi/processes/environment.hpp"
#include "pmpi/processes/origin.hpp"
#include "pmpi/processes/recording.hpp"
#include "pmpi/summary/summaries.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

/// The process that has open journals. The child of vfork or of a bare clone finds its parent here.
std::atomic<pid_t> recorded_process = 0;
otf2writer::Directory& recording = *new otf2writer::Directory;

struct Fork {
    pid_t parent;
    std::uint64_t time;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Fork latest_fork{};

Ticks ticks_at(std::uint64_t time) {
    const otf2writer::TickScale now = current_scale();
    const unsigned __int128 age = now.time - std::min(time, now.time);
    return now.ticks - std::min<Ticks>(now.ticks, (age << 32) / now.slope);
}

/// By the file that was executed, which for a script says more than the name of its interpreter.
void name_program(Recorder& recorder) {
    const auto* const executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
    std::string_view path = executed != nullptr ? executed : "";
    if (path.empty() || path.starts_with("/dev/fd/") || path.starts_with("/proc/")) path = program_invocation_name;
    const std::string name = support::base_name(path);
    recorder.note(otf2writer::names::process_property::program, name);
    recorder.log().region(name, path, otf2writer::names::source_file::program, OTF2_REGION_ROLE_ARTIFICIAL,
                          OTF2_PARADIGM_MEASUREMENT_SYSTEM);
}

/// The time from `setup_began` on is marked as the recorder's.
void attach_process(Recorder& recorder, const otf2writer::ProcessOrigin& origin, std::uint64_t setup_began) {
    namespace property = otf2writer::names::process_property;
    recorder.program_start = ticks_at(origin.start);
    recorder.note(property::origin, origin.text());
    name_program(recorder);
    adopt_settings(recording, recorder);
    Thread* const thread = here.thread != nullptr ? here.thread : adopt_thread();
    if (thread == nullptr) return;
    std::uint32_t number = 0;
    try {
        number = claim_number(recording, origin);
    } catch (const std::system_error&) {
        mode = Mode::stopped;  // it has become another user, say. The report counts it.
        return;
    }
    recorder.attach(recording, number, 0, job_of(recording));
    thread->append<otf2writer::Type::flush>(ticks_at(setup_began), read_ticks());
    recorded_process = getpid();
}

/// Each program costs some room even as a summary, so past the limit only ranks are still taken in.
bool has_room_for_program() {
    return !SizeLimit::was_reached(recording.journals());
}

void begin_anew(pid_t parent, std::uint64_t start, bool is_new_process) noexcept {
    const std::uint64_t now = read_clock();
    const void* const before = std::exchange(here.active, &now);
    const MayBeInHandler careful;
    guarded([&] {
        // The trace has been finished, if this process has outlived the command.
        if (access(recording.journals().c_str(), F_OK) != 0 || (is_new_process && !has_room_for_program())) return;
        attach_process(Recorder::renew(recorders_environment()), origin_of_process(parent, start), now);
    });
    here.active = before;
}

void note_fork() {
    latest_fork = {getpid(), read_clock()};
}

void begin_in_child() {
    const int saved = errno;
    support::close_inherited_descriptors();
    errno = saved;
    if (here.active != never_recorded && !runs_guarded()) begin_anew(latest_fork.parent, latest_fork.time, true);
}

/// It is registered before the destructors of all modules are, and so runs after them. All that `exit` has left to do
/// is what fcloseall does: to flush stdio, which belongs in the trace.
void end_at_exit(int /*status*/, void* /*nothing*/) {
    fcloseall();
    end_program();
}

/// The directory that the command has claimed. With the variables alone, the first process claims one.
bool find_recording(Recorder& recorder) {
    recording.path = support::environment_variable(recording_variable);
    if (!recording.path.empty()) return access(recording.journals().c_str(), F_OK) == 0;
    recording = otf2writer::Directory::claim(
        recorder.output().empty() ? default_directory(program_invocation_short_name) : recorder.output());
    fix_settings(recording, recorder);
    setenv(recording_variable, recording.path.c_str(), 1);
    return true;
}

}  // namespace

std::vector<Option> Processes::options() {
    const auto take = [this](std::string_view value) {
        const std::optional<bool> on = support::parse_switch(value);
        wanted_ = on.value_or(false);
        return on ? "" : "yes or no";
    };
    return {{"processes", "", "record every process that the command starts, with or without MPI", take}};
}

void Processes::attach() {
    libc::begin(libc::Phase::tracing);
    interpose_on_closing();
    if (recorder_.ranks() == 0) interpose_on_lifetimes();
}

void Processes::end_thread(Thread& /*thread*/) {
    if (recorder_.ranks() == 0 && gettid() == getpid()) main_thread_ended_ = true;
}

/// After pthread_exit in `main`, a process exits with its last thread, and the recorder's must not count.
bool Processes::tick() {
    if (!main_thread_ended_ || program_has_other_threads()) return main_thread_ended_;
    main_thread_ended_ = false;
    start_own_thread("mpirecord-exit", [] { std::exit(0); }).detach();
    return false;
}

bool end_program(const char* next_program) noexcept {
    Recorder* const recorder = Recorder::existing();
    pid_t own = getpid();
    if (recorder == nullptr || !recorded_process.compare_exchange_strong(own, 0)) return false;
    // A rank that leaves MPI unfinished keeps its open calls, as it does without --processes.
    if (Job::of(*recorder).is_unfinished()) {
        recorder->ending_early(recorder->ending_at_exit);
        recorded_process = own;
        return false;
    }
    const void* const before = std::exchange(here.active, recorder);
    const MayBeInHandler careful;
    const bool closed = guarded([&] {
        const MayBeInHandler known_not_to_be(false);
        for (const auto& source : recorder->sources()) guarded([&] { source->before_end(); });
        if (next_program != nullptr) recorder->note(otf2writer::names::process_property::next, next_program);
        if (recorder->close()) put_journals_away(*recorder);
    });
    here.active = before;
    if (closed) return true;
    recorder->ending_early(otf2writer::Ending::finalized);
    recorded_process = own;
    return false;
}

void begin_program_again() noexcept {
    const int saved = errno;
    libc::forget_process();
    begin_anew(getppid(), read_clock(), false);
    errno = saved;
}

/// libmpirecord.so calls this from its constructor, with the time at which it began to load the core.
extern "C" void core_start_process(std::uint64_t loading_began, bool may_be_rank) {
    const void* const before = std::exchange(here.active, &loading_began);
    guarded([&] {
        Recorder& recorder = Recorder::get();
        if (!recorder.source<Processes>().wanted()) return;
        const bool found = find_recording(recorder);
        const std::optional<std::uint64_t> start = take_over_environment();
        if (!found || !(may_be_rank || has_room_for_program())) return;
        support::keep_descriptors_aside();
        attach_process(recorder, origin_of_process(getppid(), start), loading_began);
        pthread_atfork(note_fork, nullptr, begin_in_child);
        ::on_exit(end_at_exit, nullptr);
        std::at_quick_exit([] { end_program(); });
    });
    here.active = before;
}

}  // namespace pmpi
