// Mutexes, read-write locks, condition variables, barriers and semaphores. Nothing is written unless a thread waits:
// one that must counts itself among the waiters, and a release is noted only while there are any.
#include <semaphore.h>

#include "pmpi/waits/handovers.hpp"

namespace pmpi::waits {
namespace {

/// By a hash of the address. Objects that share a count only have some needless releases noted.
constexpr unsigned waiter_bits = 12;
std::array<std::atomic<std::uint16_t>, 1U << waiter_bits> waiter_counts;

std::atomic<std::uint16_t>& waiters_for(const void* object) {
    return waiter_counts[reinterpret_cast<std::uintptr_t>(object) * 0x9e3779b97f4a7c15 >> (64 - waiter_bits)];
}

class Waiter {
public:
    explicit Waiter(const void* object) : count_(waiters_for(object)) { ++count_; }
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() { --count_; }

private:
    std::atomic<std::uint16_t>& count_;
};

bool has_waiters(const void* object) {
    return waiters_for(object).load(std::memory_order_relaxed) != 0;
}

std::uint64_t channel_at(const void* object) {
    return channel_of(Medium::memory, mix(setup.process, reinterpret_cast<std::uintptr_t>(object)));
}

/// The start of glibc's semaphore on a 64-bit machine. It is read because the waiters may be in other processes.
struct [[gnu::may_alias]] SemaphoreLayout {
    std::uint32_t value;
    std::uint32_t waiters;
    int is_shared;
};

bool has_waiters(const sem_t* semaphore) {
    return __atomic_load_n(&reinterpret_cast<const SemaphoreLayout*>(semaphore)->waiters, __ATOMIC_RELAXED) != 0 ||
           has_waiters(static_cast<const void*>(semaphore));
}

/// Processes that share one through fork have it at the same address.
std::uint64_t channel_at(const sem_t* semaphore) {
    const bool is_shared = reinterpret_cast<const SemaphoreLayout*>(semaphore)->is_shared != 0;
    return channel_of(Medium::memory,
                      mix(is_shared ? setup.node : setup.process, reinterpret_cast<std::uintptr_t>(semaphore)));
}

template <Action action, auto& real, class Object, class... Rest>
[[gnu::noinline]] int wait_for(const WrappedFunction& function, libc::Caller caller, Object* object, Rest... rest) {
    if (!is_wanted(caller.return_address)) return real(object, rest...);
    const Waiter waiter(object);
    libc::Call call(function, caller);
    const int error = real(object, rest...);
    if (error == 0) note(call, action, channel_at(object));
    return error;
}

template <libc::Name name, auto try_lock, class Lock, class... Rest>
int lock(Lock* object, Rest... rest) {
    constexpr auto& real = libc::real<lock<name, try_lock, Lock, Rest...>>;
    if (here.active != nullptr) return real(object, rest...);
    if (const int error = try_lock(object); error != EBUSY) return error;
    return wait_for<Action::lock, real>(blocking<name>, PMPI_CALLER, object, rest...);
}

[[gnu::noinline]] void note_release(const void* caller, std::uint64_t channel) {
    if (is_wanted(caller)) note(Action::release, channel);
}

/// The object may be destroyed as soon as it is released, so the note comes first.
template <libc::Name name, class Object>
int release(Object* object) {
    if (has_waiters(object)) [[unlikely]] {
        note_release(__builtin_return_address(0), channel_at(object));
    }
    return libc::real<release<name, Object>>(object);
}

template <libc::Name name, class... Rest>
int wait_for_signal(pthread_cond_t* condition, pthread_mutex_t* mutex, Rest... rest) {
    constexpr auto& real = libc::real<wait_for_signal<name, Rest...>>;
    if (has_waiters(mutex)) note_release(__builtin_return_address(0), channel_at(mutex));
    return wait_for<Action::wake, real>(blocking<name>, PMPI_CALLER, condition, mutex, rest...);
}

template <libc::Name name, class... Rest>
int take_semaphore(sem_t* semaphore, Rest... rest) {
    constexpr auto& real = libc::real<take_semaphore<name, Rest...>>;
    if (int value = 0; sem_getvalue(semaphore, &value) != 0 || value > 0) return real(semaphore, rest...);
    return wait_for<Action::wake, real>(blocking<name>, PMPI_CALLER, semaphore, rest...);
}

int wait_at_barrier(pthread_barrier_t* barrier) {
    if (!is_wanted(__builtin_return_address(0))) return libc::real<wait_at_barrier>(barrier);
    libc::Call call(blocking<"pthread_barrier_wait">, PMPI_CALLER);
    call.write([&](Thread& thread) { append(thread, call.start(), Action::release, channel_at(barrier)); });
    const int result = libc::real<wait_at_barrier>(barrier);
    note(call, Action::wake, channel_at(barrier));
    return result;
}

}  // namespace

void wrap_locks() {
    // A forked child has none of its parent's other threads.
    for (auto& count : waiter_counts) {
        if (count.load(std::memory_order_relaxed) != 0) count = 0;
    }
    using Deadline = const timespec*;
    libc::interpose({PMPI_WRAP(lock, "pthread_mutex_lock", pthread_mutex_trylock, pthread_mutex_t),
                     PMPI_WRAP(lock, "pthread_mutex_timedlock", pthread_mutex_trylock, pthread_mutex_t, Deadline),
                     PMPI_WRAP(lock, "pthread_rwlock_rdlock", pthread_rwlock_tryrdlock, pthread_rwlock_t),
                     PMPI_WRAP(lock, "pthread_rwlock_wrlock", pthread_rwlock_trywrlock, pthread_rwlock_t),
                     PMPI_WRAP(release, "pthread_mutex_unlock", pthread_mutex_t),
                     PMPI_WRAP(release, "pthread_rwlock_unlock", pthread_rwlock_t),
                     PMPI_WRAP(release, "pthread_cond_signal", pthread_cond_t),
                     PMPI_WRAP(release, "pthread_cond_broadcast", pthread_cond_t),
                     PMPI_WRAP(release, "sem_post", sem_t), PMPI_WRAP(wait_for_signal, "pthread_cond_wait"),
                     PMPI_WRAP(wait_for_signal, "pthread_cond_timedwait", Deadline),
                     PMPI_WRAP(wait_for_signal, "pthread_cond_clockwait", clockid_t, Deadline),
                     PMPI_WRAP(take_semaphore, "sem_wait"), PMPI_WRAP(take_semaphore, "sem_timedwait", Deadline),
                     PMPI_WRAP(take_semaphore, "sem_clockwait", clockid_t, Deadline),
                     libc::wrap<wait_at_barrier>("pthread_barrier_wait")});
}

}  // namespace pmpi::waits
