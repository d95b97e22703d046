#include "pmpi/mpi/lifecycle.hpp"

#include <otf2/OTF2_Events.h>
#include <unistd.h>

#include "pmpi/core/job.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/front/start_notice.hpp"
#include "pmpi/mpi/communicators.hpp"
#include "pmpi/mpi/mpi_peers.hpp"
#include "pmpi/mpi/requests.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

struct State {
    std::optional<MpiPeers> peers;
    std::optional<Job> job;
    pid_t process = 0;
    bool finished = false;
    bool world_model = false;  // MPI_Init was called, so MPI_Finalize ends the recording
    Call* finalizing = nullptr;
#ifdef MPI_SESSION_NULL
    MPI_Session first_session = MPI_SESSION_NULL;  // ends the recording otherwise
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

void start_job(MPI_Comm world) {
    state.peers.emplace(world);
    if (state.job) return;
    state.process = getpid();
    guarded([] { Recorder::get().note(otf2writer::names::rank_property::mpi_library, library_version()); });
    guarded([] { state.job.emplace(*state.peers); });
}

void finish_job(Call& call) {
    // A forked child may run the program's exit handlers, and MPI_Finalize with them.
    if (!state.job || state.process != getpid() || std::exchange(state.finished, true)) return;
    const void* const before = std::exchange(here.active, &call);
    guarded([&] { state.job->finish(*state.peers, [&] { settle_freed_receives(call); }); });
    state.peers.reset();
    free_world_group();
    here.active = before;
}

/// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. The program's own callbacks may still
/// communicate, so waiting for all ranks any earlier could hang the job.
int on_finalize(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*extra*/) {
    if (state.finalizing != nullptr) finish_job(*state.finalizing);
    return MPI_SUCCESS;
}

int copy_nothing(MPI_Comm /*self*/, int /*key*/, void* /*extra*/, void* /*value*/, void* /*copy*/, int* flag) {
    *flag = 0;
    return MPI_SUCCESS;
}

void switch_mode(Mode from, Mode to, OTF2_MeasurementMode record) {
    if (mode.compare_exchange_strong(from, to) && here.thread != nullptr) {
        here.thread->append<otf2writer::Type::measurement>(read_ticks(), record);
    }
}

}  // namespace

int initialize(Call& /*call*/, Forward forward) {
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
    start_job(MPI_COMM_WORLD);
    return result;
}

int finalize(Call& call, Forward forward) {
    if (!state.world_model || state.finalizing != nullptr) return forward();
    state.finalizing = &call;
    here.active = nullptr;  // so that the calls of the program's callbacks are recorded
    const int result = forward();
    state.finalizing = nullptr;
    return result;
}

int abort_job(Call& /*call*/, Forward forward) {
    note_abort();
    return forward();
}

int control(Call& /*call*/, int level, Forward forward) {
    constexpr int flush = 2;
    if (level == 0) {
        switch_mode(Mode::recording, Mode::paused, OTF2_MEASUREMENT_OFF);
    } else if (level != flush) {
        switch_mode(Mode::paused, Mode::recording, OTF2_MEASUREMENT_ON);
    } else if (here.thread != nullptr) {
        here.thread->make_room();
    }
    return forward();
}

#ifdef MPI_SESSION_NULL

int initialize_session(Call& /*call*/, const MPI_Session* session, Forward forward) {
    const int result = forward();
    if (result != MPI_SUCCESS || state.finished || state.world_model) return result;
    allow_concurrent_requests();
    if (state.first_session != MPI_SESSION_NULL) return result;
    MPI_Group world = MPI_GROUP_NULL;
    if (real.Group_from_session_pset(*session, "mpi://WORLD", &world) != MPI_SUCCESS) {
        give_up("the session has no process set mpi://WORLD");
        return result;
    }
    state.first_session = *session;
    set_world_group(world);
    return result;
}

int create_from_group(Call& call, MPI_Group group, const char* tag, const MPI_Comm* created, Forward forward) {
    if (!call.tracked() && (state.job || state.finished)) return forward();
    const int result = create_communicator(call, {MPI_COMM_NULL, false, tag_of(tag)}, created, forward);
    if (result != MPI_SUCCESS || state.job || state.first_session == MPI_SESSION_NULL) return result;
    MPI_Group world = MPI_GROUP_NULL;
    int world_size = 0, size = 0, rank = 0;
    real.Group_from_session_pset(state.first_session, "mpi://WORLD", &world);
    real.Group_size(world, &world_size);
    real.Group_rank(world, &rank);
    real.Group_free(&world);
    real.Group_size(group, &size);
    if (size != world_size) return result;
    MPI_Comm ordered = MPI_COMM_NULL;
    real.Comm_split(*created, 0, rank, &ordered);
    start_job(ordered);
    real.Comm_free(&ordered);
    return result;
}

int finalize_session(Call& call, const MPI_Session* session, Forward forward) {
    if (state.world_model || session == nullptr || *session != state.first_session) return forward();
    if (state.job) {
        finish_job(call);
    } else {
        if (is_first_rank()) say("no trace of a session that made no communicator of all ranks.");
        free_world_group();
    }
    state.first_session = MPI_SESSION_NULL;
    return forward();
}

#endif

}  // namespace pmpi
