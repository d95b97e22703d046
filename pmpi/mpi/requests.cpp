#include "pmpi/mpi/requests.hpp"

#include <algorithm>
#include <mutex>

namespace pmpi {
namespace {

using otf2writer::Awaited;

struct Pending {
    std::mutex mutex;
    bool concurrent = false;
    std::atomic<std::uint64_t> next_id = 0;
    RequestTable requests;
    RequestTable messages;
    /// Receives that the program has freed. They are kept from MPI until they are done, to learn their message.
    std::vector<std::pair<MPI_Request, Request>> freed;
};

/// Never destroyed, since MPI may be called while the process exits. It is not on the heap, which would cost a load.
union KeptPending {
    Pending value;
    KeptPending() : value() {}
    ~KeptPending() {}  // NOLINT(modernize-use-equals-default): that one would be deleted
} kept_pending;
Pending& pending = kept_pending.value;

/// Never held during a call into MPI that may block.
std::unique_lock<std::mutex> lock_pending() {
    if (pending.concurrent) [[unlikely]]
        return std::unique_lock(pending.mutex);
    return {};
}

RequestTable::Slot find_now(const MPI_Request* variable) {
    return pending.requests.find({key_of(*variable), variable}, UINT64_MAX);
}

/// An array on the stack if it is short. It is null if there is no memory for it.
template <class T>
class Temporary {
public:
    explicit Temporary(int count) {
        if (count <= static_cast<int>(near_.size())) return;
        far_.reset(new (std::nothrow) T[count]);
        data_ = far_.get();
    }
    T* data() const { return data_; }

private:
    std::array<T, 32> near_;
    std::unique_ptr<T[]> far_;
    T* data_ = near_.data();
};

/// Keeps the handles that a wait or a test is about to overwrite, and records the completions afterwards.
class Completion {
public:
    Completion(Call& call, int count, const MPI_Request* variables, bool blocks)
        : call_(call), variables_(variables), handles_(count) {
        if (variables == nullptr || handles_.data() == nullptr || count <= 0) [[unlikely]]
            return;
        count_ = count;
        for (int i = 0; i < count; ++i) handles_.data()[i] = variables[i];
        const auto lock = lock_pending();
        before_ = pending.requests.sequence();
        if (count == 1 && !lock) only_ = find(0);
        if (blocks && call.recorded()) note_awaited();
    }

    void complete(int index, const MPI_Status& status) {
        if (index < 0 || index >= count_ || handles_.data()[index] == MPI_REQUEST_NULL) return;
        const auto lock = lock_pending();
        const RequestTable::Slot slot = find(index);
        if (slot == RequestTable::none) [[unlikely]]
            return;
        Request& request = pending.requests[slot];
        complete_request(call_, request, status);
        request.active = false;
        if (!request.persistent || was_cleared(index)) [[likely]] {
            pending.requests.erase(slot);
        } else if (variables_[index] != handles_.data()[index]) {
            pending.requests.change_handle(slot, {key_of(variables_[index]), variables_ + index});
        }
    }

    /// After an error, only a handle that has been cleared shows that its request is over.
    bool was_cleared(int index) const { return index >= 0 && index < count_ && variables_[index] == MPI_REQUEST_NULL; }

private:
    RequestTable::Slot find(int index) const {
        if (only_ != RequestTable::none) return only_;
        return pending.requests.find({key_of(handles_.data()[index]), variables_ + index}, before_);
    }

    void note_awaited() {
        for (int i = 0, noted = 0; i < count_ && noted < static_cast<int>(otf2writer::JournalImage::max_awaited); ++i) {
            const RequestTable::Slot slot = handles_.data()[i] == MPI_REQUEST_NULL ? RequestTable::none : find(i);
            if (slot == RequestTable::none) continue;
            const Request& request = pending.requests[slot];
            if (!request.active || request.kind == Request::silent || request.kind > Request::collective) continue;
            const Awaited::Kind kind = request.kind == Request::send         ? Awaited::send
                                       : request.kind == Request::collective ? Awaited::collective
                                                                             : Awaited::receive;
            call_.await(kind, request.scope, request.peer, request.tag);
            ++noted;
        }
    }

    Call& call_;
    const MPI_Request* variables_;
    Temporary<MPI_Request> handles_;
    int count_ = 0;
    std::uint64_t before_ = 0;
    RequestTable::Slot only_ = RequestTable::none;  // of a single request, if no other thread can change the table
};

/// Stands in for an array of statuses that the program ignores.
class StatusesSeen {
public:
    StatusesSeen(MPI_Status*& argument, int count) : own_(argument == MPI_STATUSES_IGNORE ? count : 0) {
        if (argument == MPI_STATUSES_IGNORE && own_.data() != nullptr) argument = own_.data();
        statuses_ = argument == MPI_STATUSES_IGNORE ? nullptr : argument;
    }
    const MPI_Status* get() const { return statuses_; }

private:
    Temporary<MPI_Status> own_;
    const MPI_Status* statuses_;
};

/// Records and frees the held receives that are done; with `all`, frees the others too.
/// Those on the communicator `awaited` are waited for.
void release_freed(Call& call, bool all, std::uint32_t awaited = otf2writer::no_id) {
    decltype(pending.freed) held;
    {
        const auto lock = lock_pending();
        held.swap(pending.freed);
    }
    std::erase_if(held, [&](auto& entry) {
        int done = 0;
        MPI_Status status;
        do {
            real.Request_get_status(entry.first, &done, &status);
        } while (done == 0 && entry.second.scope == awaited);
        if (done != 0) complete_request(call, entry.second, status);
        if (done != 0 || all) real.Request_free(&entry.first);
        return done != 0 || all;
    });
    const auto lock = lock_pending();
    contained([&] { pending.freed.insert(pending.freed.end(), held.begin(), held.end()); });
}

}  // namespace

void allow_concurrent_requests() {
    pending.concurrent = true;
}

std::uint64_t new_operation_id() {
    if (pending.concurrent) [[unlikely]]
        return pending.next_id.fetch_add(2, std::memory_order_relaxed);
    const std::uint64_t id = pending.next_id.load(std::memory_order_relaxed);
    pending.next_id.store(id + 2, std::memory_order_relaxed);
    return id;
}

void remember_request(const MPI_Request* variable, const Request& request) noexcept {
    const auto lock = lock_pending();
    try {
        pending.requests.insert({key_of(*variable), variable}, request);
    } catch (const std::bad_alloc& failure) {
        give_up(failure.what());
    }
}

void remember_message(const MPI_Message* variable, const Request& request) noexcept {
    const auto lock = lock_pending();
    contained([&] { pending.messages.insert({key_of(*variable), variable}, request); });
}

Request take_message(const MPI_Message* variable) noexcept {
    if (variable == nullptr) return {};
    const auto lock = lock_pending();
    const RequestTable::Slot slot = pending.messages.find({key_of(*variable), variable}, UINT64_MAX);
    if (slot == RequestTable::none) return {};
    const Request request = pending.messages[slot];
    pending.messages.erase(slot);
    return request;
}

int start(Call& call, int count, const MPI_Request* requests, Forward forward) {
    const Temporary<MPI_Request> before(count);
    if (requests == nullptr || before.data() == nullptr) return forward();
    std::uint64_t sequence = 0;
    for (int i = 0; i < count; ++i) {
        before.data()[i] = requests[i];
        const auto lock = lock_pending();
        sequence = pending.requests.sequence();
        const RequestTable::Slot slot = find_now(requests + i);
        if (slot != RequestTable::none && pending.requests[slot].persistent)
            begin_request(call, pending.requests[slot]);
    }
    const int result = forward();
    // Open MPI replaces a request whose last message is still under way.
    for (int i = 0; i < count; ++i) {
        if (requests[i] == before.data()[i]) continue;
        const auto lock = lock_pending();
        const RequestTable::Slot slot = pending.requests.find({key_of(before.data()[i]), requests + i}, sequence);
        if (slot != RequestTable::none) pending.requests.change_handle(slot, {key_of(requests[i]), requests + i});
    }
    return result;
}

int cancel(Call& /*call*/, const MPI_Request* request, Forward forward) {
    if (request != nullptr) {
        const auto lock = lock_pending();
        const RequestTable::Slot slot = find_now(request);
        if (slot != RequestTable::none) pending.requests[slot].cancelling = true;
    }
    return forward();
}

int free_request(Call& call, MPI_Request* request, Forward forward) {
    if (request == nullptr || *request == MPI_REQUEST_NULL) return forward();
    Request freed;
    bool held = false;
    std::size_t holding = 0;
    {
        const auto lock = lock_pending();
        const RequestTable::Slot slot = find_now(request);
        if (slot != RequestTable::none) {
            freed = pending.requests[slot];
            pending.requests.erase(slot);
        }
        if (freed.active && (freed.kind == Request::receive || freed.kind == Request::exchange)) {
            held = contained([&] { pending.freed.emplace_back(*request, freed); });
            holding = pending.freed.size();
        }
    }
    if (!held) {
        freed.cancelling = false;  // there is no status to ask
        freed.blind = true;
        if (freed.kind != Request::receive && freed.kind != Request::exchange) complete_request(call, freed, {});
        return forward();
    }
    *request = MPI_REQUEST_NULL;
    // Looking only at powers of two keeps the cost per request constant.
    if (std::has_single_bit(holding)) release_freed(call, false);
    return MPI_SUCCESS;
}

void settle_freed_receives(Call& call) {
    release_freed(call, true);
}

void wait_for_freed_receives(Call& call, std::uint32_t communicator) {
    release_freed(call, false, communicator);
}

[[gnu::flatten]] int complete_one(Call& call, const MPI_Request* request, const int* flag, MPI_Status*& status,
                                  Forward forward) {
    Completion completion(call, 1, request, flag == nullptr);
    const StatusSeen seen(status);
    const int result = forward();
    if (result == MPI_SUCCESS && flag != nullptr && *flag == 0) {
        call.mark_failed_poll();
    } else if (result == MPI_SUCCESS || (status != nullptr && completion.was_cleared(0))) [[likely]] {
        completion.complete(0, *seen);
    }
    return result;
}

[[gnu::flatten]] int complete_all(Call& call, int count, const MPI_Request* requests, const int* flag,
                                  MPI_Status*& statuses, Forward forward) {
    Completion completion(call, count, requests, flag == nullptr);
    const StatusesSeen seen(statuses, count);
    const int result = forward();
    if (result == MPI_SUCCESS && flag != nullptr && *flag == 0) {
        call.mark_failed_poll();
        return result;
    }
    for (int i = 0; i < count && seen.get() != nullptr; ++i) {
        if (result == MPI_SUCCESS || completion.was_cleared(i)) completion.complete(i, seen.get()[i]);
    }
    return result;
}

int complete_any(Call& call, int count, const MPI_Request* requests, const int* index, const int* flag,
                 MPI_Status*& status, Forward forward) {
    Completion completion(call, count, requests, flag == nullptr);
    const StatusSeen seen(status);
    const int result = forward();
    if (result == MPI_SUCCESS && flag != nullptr && (*flag == 0 || *index == MPI_UNDEFINED)) {
        call.mark_failed_poll();
    } else if (has_received(result)) {
        completion.complete(*index, *seen);
    }
    return result;
}

int complete_some(Call& call, bool blocks, int count, const MPI_Request* requests, const int* done, const int* indices,
                  MPI_Status*& statuses, Forward forward) {
    Completion completion(call, count, requests, blocks);
    const StatusesSeen seen(statuses, count);
    const int result = forward();
    int error_class = result;
    if (result != MPI_SUCCESS) real.Error_class(result, &error_class);
    if (error_class != MPI_SUCCESS && error_class != MPI_ERR_IN_STATUS) return result;
    if (!blocks && *done <= 0) call.mark_failed_poll();
    for (int i = 0; i < std::min(*done, count) && seen.get() != nullptr; ++i) {
        completion.complete(indices[i], seen.get()[i]);
    }
    return result;
}

int poll(Call& call, const int* flag, Forward forward) {
    const int result = forward();
    if (result == MPI_SUCCESS && *flag == 0) call.mark_failed_poll();
    return result;
}

}  // namespace pmpi
