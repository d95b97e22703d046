#include "pmpi/libc/call.hpp"

#include "pmpi/stacks/call_stacks.hpp"

// The C library runs these cleanups for frames that longjmp skips, which it does for no other kind.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer* buffer, void (*routine)(void*), void* argument);
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer* buffer, int execute);

namespace pmpi::libc {

Call::Call(const WrappedFunction& function, const Caller& caller) noexcept {
    if (process->phase.load(std::memory_order_relaxed) != Phase::tracing || !is_watching() || !is_programs_call() ||
        mode.load(std::memory_order_relaxed) != Mode::recording)
        return;
    // The handler may also have interrupted the recorder, whose mark would then stay on the thread.
    const auto skip = [](void* call) {
        here.active = nullptr;
        static_cast<Call*>(call)->finish();
    };
    const auto enter = [&] {
        const Visit visit;
        const MayBeInHandler careful;
        Thread* const thread = visit.thread();
        if (thread == nullptr || (thread->needs_room() && is_in_signal_handler())) return;
        if (const auto stack = reinterpret_cast<std::uintptr_t>(caller.stack); thread->regions().has_unwound(stack))
            [[unlikely]] {
            thread->unwind({stack});
        }
        const Site& site = thread->sites().at(caller.return_address, &function, this);
        if (site.region == otf2writer::no_id) return;
        CallStacks* const stacks = thread->call_stacks();
        const std::uint32_t stack =
            stacks != nullptr ? stacks->at(caller.return_address, caller.stack, caller.frame, site) : otf2writer::no_id;
        // Counters take longer to read than many of these calls take.
        start_ = thread->enter(site.region, site.text, Pace::polls, stack);
        thread_ = thread;
    };
    _pthread_cleanup_push(&when_skipped_, skip, this);
    enter();
    if (thread_ == nullptr) _pthread_cleanup_pop(&when_skipped_, 0);
}

void Call::finish() noexcept {
    // After a fork from a signal handler, the child has no thread.
    if (Thread* const thread = std::exchange(thread_, nullptr); thread != nullptr && thread == here.thread) {
        const void* const before = std::exchange(here.active, this);
        const MayBeInHandler careful;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        thread->leave(end(), false);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        here.active = before;
    }
}

void Call::leave() noexcept {
    finish();
    _pthread_cleanup_pop(&when_skipped_, 0);
}

}  // namespace pmpi::libc
