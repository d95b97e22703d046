#include "pmpi/libc/process.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "pmpi/libc/interposition.hpp"
#include "support/file.hpp"

extern "C" {
[[gnu::tls_model("initial-exec")]] constinit thread_local pmpi::libc::ThreadState mpirecord_libc_thread{};
// In vfork.S, since no C++ function can return twice.
[[gnu::visibility("hidden")]] void mpirecord_vfork();
[[gnu::visibility("hidden")]] void* mpirecord_real_vfork;
}

namespace pmpi::libc {
namespace {

std::recursive_mutex held_over_fork;
Phase phase_at_fork;
int generations;
pid_t owner;  // of the mutex and the tables

/// Another handler of fork may call `begin` in the child before ours has run.
void notice_fork() {
    if (owner == getpid()) return;
    owner = getpid();
    new (&held_over_fork) std::recursive_mutex;
    ++generations;
    // For kernels before 4.14, which do not wipe it.
    if (process->id != 0) madvise(process, sizeof(Process), MADV_DONTNEED);
    // A child of a process that has not started MPI may do so itself.
    if (phase_at_fork != Phase::early) return;
    process->id = owner;
    process->generation = generations;
    process->phase = Phase::early;
}

void lock_for_fork() {
    held_over_fork.lock();
    phase_at_fork = process->phase;
}

}  // namespace

Process* process = nullptr;

std::recursive_mutex& fork_mutex() {
    return held_over_fork;
}

bool is_vfork_child() noexcept {
    return this_thread().has_vforked = getpid() != process->id;
}

void forget_process() noexcept {
    ++generations;
    madvise(process, sizeof(Process), MADV_DONTNEED);
}

void begin(Phase phase) {
    if (process == nullptr) {
        void* const memory =
            mmap(nullptr, sizeof(Process), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) support::throw_errno("cannot make the table of descriptors");
        madvise(memory, sizeof(Process), MADV_WIPEONFORK);
        madvise(memory, sizeof(Process), MADV_NOHUGEPAGE);
        process = static_cast<Process*>(memory);
        owner = getpid();
        pthread_atfork(
            lock_for_fork, [] { held_over_fork.unlock(); }, notice_fork);
    }
    notice_fork();
    process->id = owner;
    process->generation = generations;
    process->phase = std::max(process->phase.load(), phase);
    interpose({{"vfork", reinterpret_cast<void*>(mpirecord_vfork), [](void* to) { mpirecord_real_vfork = to; }}});
}

}  // namespace pmpi::libc
