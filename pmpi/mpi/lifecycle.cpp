#include "pmpi/mpi/lifecycle.hpp"

#include <otf2/OTF2_Events.h>
#include <unistd.h>

#include "pmpi/core/job.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/roll_call.hpp"
#include "pmpi/front/start_notice.hpp"
#include "pmpi/mpi/communicators.hpp"
#include "pmpi/mpi/mpi_peers.hpp"
#include "pmpi/mpi/requests.hpp"
#include "pmpi/mpi/tools.hpp"
#include "pmpi/mpit/mpi_variables.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

struct State {
    std::optional<RollCall> roll_call;
    bool some_unrecorded = false;
    std::optional<MpiPeers> peers;
    std::optional<Job> job;
    pid_t process = 0;
    bool finished = false;
    bool world_model = false;  // MPI_Init was called, so MPI_Finalize ends the recording
    Call* finalizing = nullptr;
    std::atomic<Thread*> paused_by = nullptr;
#ifdef MPI_SESSION_NULL
    /// Without MPI_Init, the recorder has a session of its own, which it ends with the last of the program's.
    std::mutex sessions_mutex;
    MPI_Session own_session = MPI_SESSION_NULL;
    int open_sessions = 0;
    std::atomic<bool> joining = false;
#endif
};

State& state = *new State;

std::string library_version() {
    std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    real.Get_library_version(text.data(), &length);
    text.resize(text.find_first_of(std::string_view("\n,\0", 3)));
    std::replace(text.begin(), text.end(), '\t', ' ');
    return text;
}

/// Comes before the recorder's first communication. If it fails, there must be none.
bool all_are_recorded(MPI_Group world) {
    int size = 0;
    real.Group_size(world, &size);
    if (size == 1 || !state.roll_call || state.some_unrecorded) return !state.some_unrecorded;
    guarded([] {
        const std::optional<RollCall::Absence> absence = state.roll_call->find_absence();
        if (!absence) return;
        state.some_unrecorded = true;
        mode = Mode::stopped;
        if (!absence->mine_to_report) return;
        say("no trace: rank " + absence->rank + " runs without the recorder. Record all ranks. The job goes on.");
    });
    return !state.some_unrecorded;
}

void start_job(MPI_Comm world) {
    state.peers.emplace(world);
    state.roll_call.reset();
    if (state.job) return;
    state.process = getpid();
    guarded([] { Recorder::get().note(otf2writer::names::rank_property::mpi_library, library_version()); });
    guarded([] { start_variables(state.peers->rank()); });
    guarded([] { state.job.emplace(*state.peers); });
    MpiVariables::get().settle_writes(*state.peers);
}

void finish_job(Call& call) {
    // A forked child may run the program's exit handlers, and MPI_Finalize with them.
    if (!state.job || state.process != getpid() || std::exchange(state.finished, true)) return;
    const void* const before = std::exchange(here.active, &call);
    guarded([&] {
        state.job->finish(*state.peers, [&] {
            settle_freed_receives(call);
            MpiVariables::get().take_last_sample();
        });
    });
    MpiVariables::get().stop();
    state.peers.reset();
    free_world_group();
    here.active = before;
}

/// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. The program's own callbacks may still
/// communicate, so waiting for all ranks any earlier could hang the job.
int on_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
    if (state.finalizing != nullptr) finish_job(*state.finalizing);
    MpiVariables::get().stop();
    return MPI_SUCCESS;
}

int copy_nothing(MPI_Comm /*self*/, int /*key*/, void* /*extra*/, void* /*value*/, void* /*copy*/, int* flag) {
    *flag = 0;
    return MPI_SUCCESS;
}

void pause_recording() {
    Mode before = Mode::recording;
    if (!mode.compare_exchange_strong(before, Mode::paused)) return;
    state.paused_by = here.thread;
    if (here.thread != nullptr) here.thread->append<otf2writer::Type::measurement>(read_ticks(), OTF2_MEASUREMENT_OFF);
}

void resume_recording() {
    Mode before = Mode::paused;
    if (!mode.compare_exchange_strong(before, Mode::recording)) return;
    Thread* const paused = state.paused_by.exchange(nullptr);
    if (paused == nullptr) return;
    paused->resume();
    if (paused == here.thread) paused->make_room();
}

}  // namespace

int initialize(Call& /*call*/, Forward forward) {
    if (!state.roll_call && !state.job) state.roll_call.emplace();
    const int result = forward();
    if (result != MPI_SUCCESS || state.finished || std::exchange(state.world_model, true)) return result;
    int threads = MPI_THREAD_SINGLE;
    real.Query_thread(&threads);
    if (threads == MPI_THREAD_MULTIPLE) allow_concurrent_requests();

    MPI_Group world = MPI_GROUP_NULL;
    real.Comm_group(MPI_COMM_WORLD, &world);
    set_world_group(world);
    define_predefined_communicators();
    int key = MPI_KEYVAL_INVALID;
    real.Comm_create_keyval(copy_nothing, on_finalize, &key, nullptr);
    real.Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    real.Comm_free_keyval(&key);
    if (all_are_recorded(world)) start_job(MPI_COMM_WORLD);
    return result;
}

int finalize(Call& call, Forward forward) {
    if (!state.world_model || state.finalizing != nullptr) return forward();
    state.finalizing = &call;
    const void* const before =
        std::exchange(here.active, nullptr);  // so that the calls of the program's callbacks are recorded
    const int result = forward();
    state.finalizing = nullptr;
    here.active = before;
    return result;
}

int abort_job(Call& /*call*/, Forward forward) {
    note_abort();
    return forward();
}

int control(Call& /*call*/, int level, Forward forward) {
    constexpr int flush = 2;
    if (level == 0) {
        pause_recording();
    } else if (level != flush) {
        resume_recording();
    } else if (here.thread != nullptr) {
        here.thread->make_room();
    }
    return forward();
}

#ifdef MPI_SESSION_NULL

namespace {

MPI_Group own_world() {
    MPI_Group world = MPI_GROUP_NULL;
    real.Group_from_session_pset(state.own_session, "mpi://WORLD", &world);
    return world;
}

void start_job_in_session(MPI_Group group) {
    MPI_Group world = own_world();
    int world_size = 0, size = 0;
    real.Group_size(world, &world_size);
    real.Group_size(group, &size);
    MPI_Comm all = MPI_COMM_NULL;
    if (size == world_size && !state.joining.exchange(true) && all_are_recorded(world) &&
        real.Comm_create_from_group(world, "mpirecord", MPI_INFO_NULL, MPI_ERRORS_RETURN, &all) == MPI_SUCCESS) {
        start_job(all);
        real.Comm_free(&all);
    }
    real.Group_free(&world);
}

}  // namespace

int initialize_session(Call& /*call*/, Forward forward) {
    if (const std::lock_guard lock(state.sessions_mutex); !state.roll_call && !state.joining && !state.world_model)
        state.roll_call.emplace();
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    const std::lock_guard lock(state.sessions_mutex);
    allow_concurrent_requests();
    if (state.open_sessions++ > 0 || state.finished || state.world_model) return result;
    if (real.Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &state.own_session) == MPI_SUCCESS) {
        set_world_group(own_world());
    } else {
        state.own_session = MPI_SESSION_NULL;
        give_up("MPI gave the recorder no session");
    }
    return result;
}

int create_from_group(Call& call, MPI_Group group, const char* tag, const MPI_Comm* created, Forward forward) {
    const int result =
        call.tracked() ? create_communicator(call, {MPI_COMM_NULL, false, tag_of(tag)}, created, forward) : forward();
    if (result == MPI_SUCCESS && !state.world_model && state.own_session != MPI_SESSION_NULL)
        start_job_in_session(group);
    return result;
}

int finalize_session(Call& call, Forward forward) {
    const int result = forward();
    const std::lock_guard lock(state.sessions_mutex);
    if (result != MPI_SUCCESS || --state.open_sessions > 0 || state.own_session == MPI_SESSION_NULL) return result;
    if (!state.world_model) {
        if (!state.joining && is_first_rank()) say("no trace of a session that made no communicator of all ranks.");
        finish_job(call);
        free_world_group();
    }
    real.Session_finalize(&state.own_session);
    return result;
}

#endif

}  // namespace pmpi
