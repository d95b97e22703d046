// Mutexes, read-write locks, condition variables, barriers, semaphores and futexes. Nothing is written unless a thread
// waits, and a release is noted only if it may wake one. So a busy lock costs a record for each system call that it
// makes anyway, and not for each use.
#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "pmpi/waits/handovers.hpp"

namespace pmpi::waits {
namespace {

template <class Word>
unsigned peek(const Word& word) {
    return __atomic_load_n(&word, __ATOMIC_RELAXED);
}

/// Processes that share an object through fork have it at the same address.
std::uint64_t channel_at(const void* object, bool is_shared = false) {
    return channel_of(Medium::memory,
                      mix(is_shared ? setup.node : setup.process, reinterpret_cast<std::uintptr_t>(object)));
}

/// For objects that do not tell whether a thread sleeps on them. They are found by a hash of the address.
struct Sleepers {
    std::atomic<std::uint16_t> count;
    /// A thread that has been woken is counted until it runs, and may be signalled millions of times meanwhile.
    std::atomic<std::uint16_t> signals_to_note;

    bool exist() const { return count.load(std::memory_order_relaxed) != 0; }
    bool take_signal() {
        std::uint16_t left = exist() ? signals_to_note.load(std::memory_order_relaxed) : 0;
        while (left != 0 && !signals_to_note.compare_exchange_weak(left, left - 1)) {
        }
        return left != 0;
    }
};
constexpr unsigned sleeper_bits = 13;
std::array<Sleepers, 1U << sleeper_bits> all_sleepers;

Sleepers& sleepers_on(const void* object) {
    return all_sleepers[reinterpret_cast<std::uintptr_t>(object) * 0x9e3779b97f4a7c15 >> (64 - sleeper_bits)];
}

class Sleeper {
public:
    explicit Sleeper(const void* object) : all_(sleepers_on(object)) {
        // One signal wakes it. The others are for those that come too early, or are for an object of the same hash.
        constexpr unsigned signals_for_each = 8;
        all_.signals_to_note = std::min<unsigned>(++all_.count * signals_for_each, UINT16_MAX);
    }
    Sleeper(const Sleeper&) = delete;
    Sleeper& operator=(const Sleeper&) = delete;
    ~Sleeper() { --all_.count; }

private:
    Sleepers& all_;
};

// These read glibc's own words, which have had this meaning since its version 2.25.

/// Such a mutex holds its owner's id. Any other holds 1, or 2 if a thread may be asleep.
bool is_robust_or_inherits(const pthread_mutex_t* mutex) {
    constexpr unsigned robust = 16, inherits_priority = 32;
    return (peek(mutex->__data.__kind) & (robust | inherits_priority)) != 0;
}

bool may_wake(const pthread_mutex_t* mutex) {
    return (peek(mutex->__data.__lock) & (is_robust_or_inherits(mutex) ? FUTEX_WAITERS : 2)) != 0;
}

std::uint64_t channel_at(const pthread_mutex_t* mutex) {
    constexpr unsigned shared = 128;
    return channel_at(mutex, (peek(mutex->__data.__kind) & shared) != 0);
}

constexpr unsigned writers_turn = 1, has_writer = 2, readers_shift = 3;

bool may_wake(const pthread_rwlock_t* lock) {
    const unsigned state = peek(lock->__data.__readers);
    return sleepers_on(lock).exist() && ((state & writers_turn) != 0 || state >> readers_shift == 1);
}

struct [[gnu::may_alias]] SemaphoreLayout {
    std::uint32_t value;
    std::uint32_t waiters;
    int is_shared;
};

bool may_wake(const sem_t* semaphore) {
    return peek(reinterpret_cast<const SemaphoreLayout*>(semaphore)->waiters) != 0;
}

std::uint64_t channel_at(const sem_t* semaphore) {
    return channel_at(semaphore, reinterpret_cast<const SemaphoreLayout*>(semaphore)->is_shared != 0);
}

bool may_wake(const pthread_cond_t* condition) {
    return sleepers_on(condition).take_signal();
}

/// The object may be destroyed as soon as the call is over, so its channel is found before.
template <Action action, auto& real, class Object, class... Rest>
[[gnu::noinline]] int wait_for(const WrappedFunction& function, libc::Caller caller, Object* object, Rest... rest) {
    if (!is_wanted_under_lock(caller.return_address)) return real(object, rest...);
    const std::uint64_t channel = channel_at(object);
    libc::Call call(function, caller);
    const int error = real(object, rest...);
    if (error == 0) note(call, action, channel);
    return error;
}

/// Trying leaves no moment in which another thread could take the lock unseen. But glibc's trylock keeps a robust mutex
/// locked when it reports that it cannot be recovered, and the next thread would wait for ever.
template <libc::Name name, class... Rest>
int lock_mutex(pthread_mutex_t* mutex, Rest... rest) {
    constexpr auto& real = libc::real<lock_mutex<name, Rest...>>;
    if (here.active != nullptr) return real(mutex, rest...);
    if (is_robust_or_inherits(mutex)) [[unlikely]] {
        if (peek(mutex->__data.__lock) == 0) return real(mutex, rest...);
    } else if (const int error = pthread_mutex_trylock(mutex); error != EBUSY) {
        return error;
    }
    return wait_for<Action::lock, real>(blocking<name>, PMPI_CALLER, mutex, rest...);
}

/// It does not try the lock, since that can leave other threads asleep before glibc 2.30.
template <libc::Name name, bool writes, class... Rest>
int lock_rwlock(pthread_rwlock_t* lock, Rest... rest) {
    constexpr auto& real = libc::real<lock_rwlock<name, writes, Rest...>>;
    if ((peek(lock->__data.__readers) & (writes ? ~writers_turn : has_writer)) == 0 || here.active != nullptr)
        return real(lock, rest...);
    const Sleeper sleeper(lock);
    return wait_for<Action::lock, real>(blocking<name>, PMPI_CALLER, lock, rest...);
}

[[gnu::noinline]] void note_release(const void* caller, std::uint64_t channel) {
    if (is_wanted_under_lock(caller)) note(Action::release, channel);
}

/// The note comes first, since the thread that wakes may end the process.
template <libc::Name name, class Object>
int release(Object* object) {
    if (may_wake(object)) [[unlikely]] {
        note_release(__builtin_return_address(0), channel_at(object));
    }
    return libc::real<release<name, Object>>(object);
}

/// After the signal, it also waits for whoever has the mutex.
template <libc::Name name, class... Rest>
int wait_for_signal(pthread_cond_t* condition, pthread_mutex_t* mutex, Rest... rest) {
    constexpr auto& real = libc::real<wait_for_signal<name, Rest...>>;
    if (!is_wanted_under_lock(__builtin_return_address(0))) return real(condition, mutex, rest...);
    libc::Call call(blocking<name>, PMPI_CALLER);
    if (may_wake(mutex))
        call.write([&](Thread& thread) { append(thread, call.start(), Action::release, channel_at(mutex)); });
    const Sleeper sleeper(condition);
    const int error = real(condition, mutex, rest...);
    if (error != 0) return error;
    note(call, Action::wake, channel_at(condition));
    note(call, Action::wake, channel_at(mutex));
    return 0;
}

template <libc::Name name, class... Rest>
int take_semaphore(sem_t* semaphore, Rest... rest) {
    constexpr auto& real = libc::real<take_semaphore<name, Rest...>>;
    if (peek(reinterpret_cast<const SemaphoreLayout*>(semaphore)->value) > 0) return real(semaphore, rest...);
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

/// C++'s futures, latches and barriers, and Rust's locks and channels, reach the kernel in this way.
long call_kernel(long number, long address, long operation, long c, long d, long e, long f) {
    const auto forward = [=] { return libc::real<call_kernel>(number, address, operation, c, d, e, f); };
    if (number != SYS_futex) return forward();
    const auto* word = reinterpret_cast<const void*>(address);
    const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
    if ((command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) && sleepers_on(word).take_signal())
        note_release(__builtin_return_address(0), channel_at(word));
    if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || !is_wanted_under_lock(__builtin_return_address(0)))
        return forward();
    libc::Call call(blocking<"futex">, PMPI_CALLER);
    const Sleeper sleeper(word);
    const long result = forward();
    if (result == 0) note(call, Action::wake, channel_at(word));
    return result;
}

}  // namespace

void wrap_locks() {
    // A forked child has none of its parent's other threads.
    for (Sleepers& sleepers : all_sleepers) {
        if (sleepers.exist()) sleepers.count = 0;
    }
    using Deadline = const timespec*;
    constexpr bool reads = false, writes = true;
    libc::interpose({PMPI_WRAP(lock_mutex, "pthread_mutex_lock"),
                     PMPI_WRAP(lock_mutex, "pthread_mutex_timedlock", Deadline),
                     PMPI_WRAP(lock_rwlock, "pthread_rwlock_rdlock", reads),
                     PMPI_WRAP(lock_rwlock, "pthread_rwlock_timedrdlock", reads, Deadline),
                     PMPI_WRAP(lock_rwlock, "pthread_rwlock_wrlock", writes),
                     PMPI_WRAP(lock_rwlock, "pthread_rwlock_timedwrlock", writes, Deadline),
                     PMPI_WRAP(release, "pthread_mutex_unlock", pthread_mutex_t),
                     PMPI_WRAP(release, "pthread_rwlock_unlock", pthread_rwlock_t),
                     PMPI_WRAP(release, "pthread_cond_signal", pthread_cond_t),
                     PMPI_WRAP(release, "pthread_cond_broadcast", pthread_cond_t),
                     PMPI_WRAP(release, "sem_post", sem_t), PMPI_WRAP(wait_for_signal, "pthread_cond_wait"),
                     PMPI_WRAP(wait_for_signal, "pthread_cond_timedwait", Deadline),
                     PMPI_WRAP(wait_for_signal, "pthread_cond_clockwait", clockid_t, Deadline),
                     PMPI_WRAP(take_semaphore, "sem_wait"), PMPI_WRAP(take_semaphore, "sem_timedwait", Deadline),
                     PMPI_WRAP(take_semaphore, "sem_clockwait", clockid_t, Deadline),
                     libc::wrap<wait_at_barrier>("pthread_barrier_wait"), libc::wrap<call_kernel>("syscall")});
}

}  // namespace pmpi::waits
