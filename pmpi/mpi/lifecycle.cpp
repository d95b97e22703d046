#include "pmpi/mpi/wrappers.hpp"

#include <otf2/OTF2_Events.h>
#include <unistd.h>

#include "pmpi/base/start_notice.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/job/job.hpp"
#include "pmpi/mpi/communicators.hpp"
#include "pmpi/mpi/mpi_peers.hpp"
#include "pmpi/mpi/name_service.hpp"
#include "pmpi/mpi/requests.hpp"
#include "pmpi/mpi/tool_access.hpp"
#include "pmpi/mpit/mpi_variables.hpp"

namespace pmpi {
namespace {

struct State {
    bool some_unrecorded = false;
    std::optional<MpiPeers> peers;
    bool started = false;
    pid_t process = 0;
    bool finished = false;
    bool world_model = false;     // MPI_Init was called, so MPI_Finalize ends the recording
    bool outlives_world = false;  // the ranks have agreed that their last session ends the recording
    bool world_ended = false;
    Call* finalizing = nullptr;
    std::atomic<Thread*> paused_by = nullptr;
#ifdef PMPI_HAS_SESSIONS
    /// While the program has sessions, the recorder has one of its own, which it ends with the last of them.
    std::mutex sessions_mutex;
    std::optional<MPI_Session> own_session;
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

/// Calls `connect` if all ranks are recorded.
bool meet_peers(Recorder& recorder, MPI_Group world, const std::function<bool()>& connect) {
    int size = 0, rank = 0;
    real.Group_size(world, &size);
    real.Group_rank(world, &rank);
    if (state.started) return connect();
    const auto name_service = [](const std::string& job) {
        return state.world_model ? std::make_unique<NameService>(job) : nullptr;
    };
    state.some_unrecorded = state.some_unrecorded || !Job::of(recorder).meet(rank, size, name_service, connect);
    return !state.some_unrecorded;
}

/// For what all ranks do together. Signals are not deferred, since it may wait for long.
template <class Work>
void together(Work work) {
    on_own_stack([&] { contained(work); });
}

void start_job(Recorder& recorder) {
    if (std::exchange(state.started, true)) return;
    state.process = getpid();
    guarded([&] { recorder.note(otf2writer::names::rank_property::mpi_library, library_version()); });
    guarded([&] { start_variables(recorder, state.peers->rank()); });
    contained([&] { Job::of(recorder).start(*state.peers); });
    MpiVariables::of(recorder).settle_writes(*state.peers);
}

#ifdef PMPI_HAS_SESSIONS

MPI_Group own_world() {
    MPI_Group world = MPI_GROUP_NULL;
    real.Group_from_session_pset(*state.own_session, "mpi://WORLD", &world);
    return world;
}

bool connect_in_session() {
    MPI_Group world = own_world();
    MPI_Comm all = MPI_COMM_NULL;
    const bool made = real.Comm_create_from_group(world, "mpirecord", MPI_INFO_NULL, MPI_ERRORS_RETURN, &all) == 0;
    real.Group_free(&world);
    if (!made) return false;
    state.peers.emplace(all);
    real.Comm_free(&all);
    return true;
}

/// Collective, as MPI_COMM_WORLD ends. Whether the recording goes on for the sake of sessions.
bool go_on_in_session(Recorder& recorder) {
    if (!state.world_model || state.outlives_world) return false;
    const bool has_session = state.own_session && state.open_sessions > 0;
    state.outlives_world = state.peers->all_agree(has_session) && connect_in_session();
    if (state.outlives_world) set_world_group(own_world());
    if (has_session && !state.outlives_world)
        recorder.warn("only some ranks have a session that outlives MPI_Finalize. Its calls are not recorded.");
    return state.outlives_world;
}

#else

bool go_on_in_session(Recorder& /*recorder*/) {
    return false;
}

#endif

void finish_job(Call& call) {
    // A forked child may run the program's exit handlers, and MPI_Finalize with them.
    if (!state.started || state.process != getpid() || state.finished) return;
    const void* const before = std::exchange(here.active, &call);
    together([&] {
        if (go_on_in_session(call.recorder())) return;
        state.finished = true;
        Job::of(call.recorder()).finish(*state.peers, [&] { settle_freed_receives(call); });
        MpiVariables::of(call.recorder()).stop();
        state.peers.reset();
        free_world_group();
    });
    here.active = before;
}

/// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. The program's own callbacks may still
/// communicate, so waiting for all ranks any earlier could hang the job.
int on_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
    if (state.finalizing != nullptr) finish_job(*state.finalizing);
    if (Recorder* recorder = Recorder::existing()) MpiVariables::of(*recorder).stop();
    return MPI_SUCCESS;
}

int copy_nothing(MPI_Comm /*self*/, int /*key*/, void* /*extra*/, void* /*value*/, void* /*copy*/, int* flag) {
    *flag = 0;
    return MPI_SUCCESS;
}

/// The recording ends with the first use of MPI that ends.
void tell_of_restart() {
    static std::atomic<bool> said;
    if (!state.finished || said.exchange(true) || !is_first_rank()) return;
    guarded([] { say("MPI has started again after the trace was written. These calls are not recorded."); });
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

int initialize(Call& call, Forward forward) {
    const int result = forward();
    tell_of_restart();
    if (result != MPI_SUCCESS || state.finished || std::exchange(state.world_model, true)) return result;
    int threads = MPI_THREAD_SINGLE;
    real.Query_thread(&threads);
    if (threads == MPI_THREAD_MULTIPLE) allow_concurrent_requests();

    MPI_Group world = MPI_GROUP_NULL;
    real.Comm_group(MPI_COMM_WORLD, &world);
    set_world_group(world);
    define_predefined_communicators(call.recorder());
    int key = MPI_KEYVAL_INVALID;
    real.Comm_create_keyval(copy_nothing, on_finalize, &key, nullptr);
    real.Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    real.Comm_free_keyval(&key);
    together([&] {
        if (meet_peers(call.recorder(), world, [] { return state.peers.emplace(MPI_COMM_WORLD), true; }))
            start_job(call.recorder());
    });
    return result;
}

int finalize(Call& call, Forward forward) {
    if (!state.world_model || state.finalizing != nullptr) return forward();
    state.finalizing = &call;
    const void* const before =
        std::exchange(here.active, nullptr);  // so that the calls of the program's callbacks are recorded
    const int result = forward();
    state.finalizing = nullptr;
    state.world_ended = true;
    // A library may keep the recording going with a session that it never ends.
    if (Recorder* recorder = Recorder::existing()) recorder->ending_at_exit = otf2writer::Ending::finalized;
    here.active = before;
    return result;
}

int abort_job(Call& /*call*/, Forward forward) {
    if (Recorder* recorder = Recorder::existing()) Job::note_abort(*recorder);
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

#ifdef PMPI_HAS_SESSIONS

int initialize_session(Call& /*call*/, Forward forward) {
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    const std::lock_guard lock(state.sessions_mutex);
    tell_of_restart();
    allow_concurrent_requests();
    if (state.open_sessions++ > 0 || state.finished) return result;
    if (real.Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &state.own_session.emplace()) != MPI_SUCCESS) {
        state.own_session.reset();
        if (!state.world_model) give_up("MPI gave the recorder no session");
    } else if (!state.world_model) {
        set_world_group(own_world());
    }
    return result;
}

int create_from_group(Call& call, MPI_Group group, const char* tag, const MPI_Comm* created, Forward forward) {
    const int result =
        call.tracked() ? create_communicator(call, {MPI_COMM_NULL, false, tag_of(tag)}, created, forward) : forward();
    if (result != MPI_SUCCESS || state.world_model || !state.own_session) return result;
    together([&] {
        MPI_Group world = own_world();
        int world_size = 0, size = 0;
        real.Group_size(world, &world_size);
        real.Group_size(group, &size);
        if (size == world_size && !state.joining.exchange(true) &&
            meet_peers(call.recorder(), world, connect_in_session))
            start_job(call.recorder());
        real.Group_free(&world);
    });
    return result;
}

int finalize_session(Call& call, Forward forward) {
    const int result = forward();
    const std::lock_guard lock(state.sessions_mutex);
    if (result != MPI_SUCCESS || --state.open_sessions > 0 || !state.own_session) return result;
    if (!state.world_model && !state.joining && is_first_rank())
        say("no trace of a session that made no communicator of all ranks.");
    if (!state.world_model || state.world_ended) finish_job(call);
    if (!state.world_model) free_world_group();
    real.Session_finalize(&*state.own_session);
    state.own_session.reset();
    return result;
}

#endif

}  // namespace pmpi
