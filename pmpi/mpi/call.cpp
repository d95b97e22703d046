#include "pmpi/mpi/call.hpp"

#include "pmpi/core/recorder.hpp"
#include "pmpi/mpit/mpi_variables.hpp"
#include "pmpi/stacks/call_stacks.hpp"

// The C library runs these cleanups for frames that longjmp skips, which it does for no other kind.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer* buffer, void (*routine)(void*), void* argument);
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer* buffer, int execute);

namespace pmpi {
namespace {

/// One test stands for all that most programs have no need of: error handlers, and sampling.
std::atomic<bool> calls_have_extras = false;
std::atomic<MpiVariables*> sampled = nullptr;

[[gnu::always_inline]] inline void sample_variables() noexcept {
    if (MpiVariables* variables = sampled.load(std::memory_order_relaxed)) variables->sample_if_due();
}

}  // namespace

int create_error_handler(Call& /*call*/, Forward forward) {
    calls_have_extras = true;
    return forward();
}

void sample_around_calls(MpiVariables& variables) {
    sampled = &variables;
    calls_have_extras = true;
}

[[gnu::always_inline]] inline void Call::finish() noexcept {
    if (!outermost()) [[unlikely]]
        return;
    // After a fork from inside the call, the child has no thread.
    if (thread_ != nullptr && thread_ == here.thread) [[likely]] {
        if (failed_poll_) [[unlikely]] {
            thread_->append<otf2writer::Type::failed_poll>(end());
        } else {
            thread_->leave(end(), !polls_);
        }
        thread_->await_nothing();
    }
    std::atomic_signal_fence(std::memory_order_seq_cst);
    here.active = nullptr;
}

Call::Call(const WrappedFunction& function, const void* return_address, const void* caller_stack,
           std::uintptr_t caller_frame) noexcept
    : polls_(function.pace == Pace::polls) {
    if (here.active != nullptr) [[unlikely]]
        return;
    here.active = this;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (calls_have_extras.load(std::memory_order_relaxed)) [[unlikely]] {
        has_extras_ = true;
        _pthread_cleanup_push(
            &when_skipped_, [](void* call) { static_cast<Call*>(call)->finish(); }, this);
        sample_variables();
    }

    const Mode now = mode.load(std::memory_order_relaxed);
    tracked_ = now != Mode::stopped;
    Thread* thread = here.thread;
    if (thread == nullptr || now != Mode::recording) [[unlikely]] {
        if (thread == nullptr && tracked_) thread = adopt_thread();
        if (thread == nullptr || now != Mode::recording) return;
    }
    if (const auto stack = reinterpret_cast<std::uintptr_t>(caller_stack); thread->regions().has_unwound(stack))
        [[unlikely]] {
        thread->unwind({stack});
    }
    const Site& site = thread->sites().at(return_address, &function, this);
    if (site.region == otf2writer::no_id) [[unlikely]]
        return;
    thread_ = thread;
    CallStacks* const stacks = thread->call_stacks();
    std::uint32_t stack = otf2writer::no_id;
    if (stacks != nullptr) [[likely]]
        stack = stacks->at(return_address, caller_stack, caller_frame, site);
    start_ = thread->enter(site.region, site.text, function.pace, stack);
}

Recorder& Call::recorder() const {
    return Recorder::get();
}

Call::~Call() {
    if (has_extras_) [[unlikely]] {
        sample_variables();
        _pthread_cleanup_pop(&when_skipped_, 0);
    }
    finish();
}

}  // namespace pmpi
