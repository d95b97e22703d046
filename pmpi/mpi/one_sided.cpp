#include "pmpi/mpi/wrappers.hpp"

#include <otf2/OTF2_Events.h>

#include <map>

#include "pmpi/core/recorder.hpp"
#include "pmpi/mpi/communicators.hpp"
#include "pmpi/mpi/handle_map.hpp"
#include "pmpi/mpi/requests.hpp"

namespace pmpi {
namespace {

using otf2writer::no_id;
using otf2writer::Type;

constexpr std::uint32_t full_sync = OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY;

struct Window {
    std::uint32_t id = no_id;
    Communicator communicator;
    std::array<std::uint32_t, 2> epoch_groups{no_id, no_id};
    std::mutex mutex;
    /// The accesses to a target between two synchronizations complete together, and so share an id.
    std::map<int, std::uint64_t> outstanding;

    std::uint64_t operation_on(int target) {
        const std::lock_guard lock(mutex);
        const auto [entry, is_new] = outstanding.try_emplace(target);
        if (is_new) entry->second = new_operation_id();
        return entry->second;
    }

    void complete(Call& call, int target) {
        const std::lock_guard lock(mutex);
        const auto first = target == all_targets ? outstanding.begin() : outstanding.lower_bound(target);
        const auto last = target == all_targets ? outstanding.end() : outstanding.upper_bound(target);
        for (auto entry = first; entry != last; ++entry) call.at_end<Type::rma_done>(id, entry->second);
        outstanding.erase(first, last);
    }

    bool reaches(int target) const { return target == all_targets || communicator.has_peer(target); }
};

auto& windows = *new HandleMap<MPI_Win, Window>;

/// Makes the call, and then has `record` write about it if it succeeded on a known window.
template <class Record>
int after_success(MPI_Win handle, Forward forward, Record record) {
    const int result = forward();
    const auto window = result == MPI_SUCCESS ? windows.find(handle) : nullptr;
    if (window) contained([&] { record(*window); });
    return result;
}

void begin_collective(Call& call, const Communicator& communicator) {
    call.at_start<Type::rma_begin>();
    call.await(otf2writer::Awaited::collective, communicator.id, no_id, no_id);
}

void end_collective(Call& call, const Window& window, OTF2_CollectiveOp operation) {
    call.at_end<Type::rma_end>(operation, full_sync, window.id, OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
}

void write_access(Call& call, const Access& access, std::uint32_t window, std::uint64_t id) {
    const auto atomic = [&](OTF2_RmaAtomicType type) {
        call.at_start<Type::rma_atomic>(window, access.target, type, access.sent.bytes(), access.received.bytes(), id);
    };
    switch (access.kind) {
    case Access::put: return call.at_start<Type::rma_put>(window, access.target, access.sent.bytes(), id);
    case Access::get: return call.at_start<Type::rma_get>(window, access.target, access.received.bytes(), id);
    case Access::accumulate: return atomic(OTF2_RMA_ATOMIC_TYPE_ACCUMULATE);
    case Access::fetch_and_accumulate: return atomic(OTF2_RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE);
    case Access::compare_and_swap: return atomic(OTF2_RMA_ATOMIC_TYPE_COMPARE_AND_SWAP);
    }
}

}  // namespace

int create_window(Call& call, MPI_Comm communicator, const MPI_Win* created, Forward forward) {
    const Communicator members = find_communicator(communicator);
    if (members) call.await(otf2writer::Awaited::collective, members.id, no_id, no_id);
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    guarded([&] {
        if (!members) return windows.set(*created, nullptr);
        const auto window = std::make_shared<Window>();
        constexpr otf2writer::Kind kind = otf2writer::Kind::window;
        window->id = call.recorder().log().add({kind, {members.id}, {next_ordinal(communicator, kind)}});
        window->communicator = members;
        windows.set(*created, window);
        call.at_start<Type::rma_begin>();
        call.at_end<Type::window_create>(window->id);
        end_collective(call, *window, OTF2_COLLECTIVE_OP_CREATE_HANDLE);
    });
    return result;
}

int free_window(Call& call, const MPI_Win* handle, Forward forward) {
    MPI_Win freed = handle != nullptr ? *handle : MPI_WIN_NULL;
    const auto window = windows.find(freed);
    if (!window) return forward();
    begin_collective(call, window->communicator);
    const int result = forward();
    if (result == MPI_SUCCESS) {
        windows.erase(freed, window);
        call.at_end<Type::window_destroy>(window->id);
    }
    end_collective(call, *window, OTF2_COLLECTIVE_OP_DESTROY_HANDLE);
    return result;
}

int access_window(Call& call, const Access& access, const MPI_Request* request, Forward forward) {
    Request begun;
    const int result = after_success(access.window, forward, [&](Window& window) {
        if (!call.recorded() || !window.communicator.has_peer(access.target)) return;
        if (request != nullptr) begun = {.kind = Request::one_sided, .scope = window.id, .id = new_operation_id()};
        write_access(call, access, window.id, request != nullptr ? begun.id : window.operation_on(access.target));
    });
    if (result == MPI_SUCCESS && request != nullptr) remember_request(request, begun);
    return result;
}

int fence(Call& call, MPI_Win handle, Forward forward) {
    const auto window = windows.find(handle);
    if (!window) return forward();
    begin_collective(call, window->communicator);
    const int result = forward();
    window->complete(call, all_targets);
    end_collective(call, *window, OTF2_COLLECTIVE_OP_BARRIER);
    return result;
}

int open_epoch(Call& call, Epoch epoch, MPI_Group group, MPI_Win handle, Forward forward) {
    return after_success(handle, forward, [&](Window& window) {
        std::uint32_t& id = window.epoch_groups[static_cast<int>(epoch)];
        guarded([&] { id = define_group(call.recorder().log(), group).value_or(no_id); });
        if (id != no_id) call.at_end<Type::rma_group_sync>(OTF2_RMA_SYNC_LEVEL_NONE, window.id, id);
    });
}

int close_epoch(Call& call, Epoch epoch, MPI_Win handle, const int* flag, Forward forward) {
    return after_success(handle, forward, [&](Window& window) {
        if (flag != nullptr && *flag == 0) return call.mark_failed_poll();
        if (epoch == Epoch::access) window.complete(call, all_targets);
        const std::uint32_t group = window.epoch_groups[static_cast<int>(epoch)];
        if (group != no_id) call.at_end<Type::rma_group_sync>(full_sync, window.id, group);
    });
}

int lock_window(Call& call, int lock_type, int target, MPI_Win handle, Forward forward) {
    return after_success(handle, forward, [&](Window& window) {
        if (!window.reaches(target)) return;
        const OTF2_LockType type = lock_type == MPI_LOCK_EXCLUSIVE ? OTF2_LOCK_EXCLUSIVE : OTF2_LOCK_SHARED;
        call.at_start<Type::rma_request_lock>(window.id, or_any(target), 0, type);
        call.at_end<Type::rma_acquire_lock>(window.id, or_any(target), 0, type);
    });
}

int unlock_window(Call& call, int target, MPI_Win handle, Forward forward) {
    return after_success(handle, forward, [&](Window& window) {
        if (!window.reaches(target)) return;
        window.complete(call, target);
        call.at_end<Type::rma_release_lock>(window.id, or_any(target), 0);
    });
}

int flush_window(Call& call, int target, MPI_Win handle, Forward forward) {
    return after_success(handle, forward, [&](Window& window) { window.complete(call, target); });
}

int sync_window(Call& call, MPI_Win handle, Forward forward) {
    return after_success(handle, forward, [&](Window& window) {
        call.at_end<Type::rma_sync>(window.id, window.communicator.rank, OTF2_RMA_SYNC_TYPE_MEMORY);
    });
}

}  // namespace pmpi
