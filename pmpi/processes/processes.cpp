#include "pmpi/processes/processes.hpp"

#include <otf2/OTF2_Definitions.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

/// The pid, with upper bits that tell nodes, and the programs of one process, apart.
std::uint32_t provisional_number(const otf2writer::ProcessOrigin& origin) {
    constexpr unsigned pid_bits = 22;
    const std::string node = host_name() + std::to_string(origin.pid_namespace);
    auto number = static_cast<std::uint32_t>(otf2writer::checksum(node.data(), node.size()) << pid_bits | origin.pid);
    while (number == 0 || access(recording.definition_log(number).c_str(), F_OK) == 0) number += (1U << pid_bits) + 1;
    return number;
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
    Thread* const thread = here.thread != nullptr ? here.thread : adopt_thread();
    if (thread == nullptr) return;
    recorder.attach(recording, provisional_number(origin), 0,
                    otf2writer::checksum(recording.path.data(), recording.path.size()));
    thread->append<otf2writer::Type::flush>(ticks_at(setup_began), read_ticks());
    recorded_process = getpid();
}

void begin_anew(pid_t parent, std::uint64_t start) noexcept {
    const std::uint64_t now = read_clock();
    const void* const before = std::exchange(here.active, &now);
    const MayBeInHandler careful;
    guarded([&] {
        // The trace has been finished, if this process has outlived the command.
        if (access(recording.journals().c_str(), F_OK) != 0) return;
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
    if (here.active != never_recorded && !runs_guarded()) begin_anew(latest_fork.parent, latest_fork.time);
}

/// A command may start thousands of processes, and recovery needs only the head of a journal that is closed. Other
/// threads may still store into theirs, so the rest of the mapping gives way to plain memory.
void shrink_journals(Recorder& recorder) {
    const std::size_t page = getpagesize();
    const std::size_t kept = (offsetof(otf2writer::JournalImage, ring) + page - 1) / page * page;
    otf2writer::Location location{recorder.rank(), 0};
    for (Thread* thread : recorder.threads()) {
        thread->stream().inspect([&](const auto& /*state*/, const auto& /*tally*/, otf2writer::JournalImage& image) {
            if (mmap(reinterpret_cast<char*>(&image) + kept, sizeof image - kept, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
                return;
            [[maybe_unused]] const int failed = truncate(recorder.directory().journal(location).c_str(), kept);
        });
        ++location.thread;
    }
}

/// It is registered before the destructors of all modules are, and so runs after them. All that `exit` has left to do
/// is what fcloseall does: to flush stdio, which belongs in the trace.
void end_at_exit(int /*status*/, void* /*nothing*/) {
    fcloseall();
    end_program();
}

/// The directory that the command has claimed. With the variables alone, the first process claims one.
bool find_recording(const Recorder& recorder) {
    recording.path = support::environment_variable(recording_variable);
    if (!recording.path.empty()) return access(recording.journals().c_str(), F_OK) == 0;
    recording = otf2writer::Directory::claim(
        recorder.output().empty() ? default_directory(program_invocation_short_name) : recorder.output());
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

bool end_program() noexcept {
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
        if (recorder->close()) shrink_journals(*recorder);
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
    begin_anew(getppid(), read_clock());
    errno = saved;
}

/// libmpirecord.so calls this from its constructor, with the time at which it began to load the core.
extern "C" void core_start_process(std::uint64_t loading_began) {
    const void* const before = std::exchange(here.active, &loading_began);
    guarded([&] {
        Recorder& recorder = Recorder::get();
        if (!recorder.source<Processes>().wanted()) return;
        const bool found = find_recording(recorder);
        const std::optional<std::uint64_t> start = take_over_environment();
        if (!found) return;
        support::keep_descriptors_aside();
        attach_process(recorder, origin_of_process(getppid(), start), loading_began);
        pthread_atfork(note_fork, nullptr, begin_in_child);
        ::on_exit(end_at_exit, nullptr);
        std::at_quick_exit([] { end_program(); });
    });
    here.active = before;
}

}  // namespace pmpi
