#include "pmpi/gpu/call.hpp"

#include "pmpi/stacks/call_stacks.hpp"

namespace pmpi::gpu {
namespace {

/// Tells a thread that waits by polling from one that asks now and then between its own work.
class Spin {
public:
    bool begin_poll() {
        score_ = read_clock() - last_end_ < longest_gap ? std::min(score_ + 1, 2 * threshold) : score_ / 2;
        return score_ >= threshold;
    }
    void end_poll(bool has_ended) {
        last_end_ = read_clock();
        if (has_ended) score_ = 0;
    }

private:
    static constexpr std::uint64_t longest_gap = 10'000;
    /// The score goes up to twice this, so a spin outlasts one interruption.
    static constexpr unsigned threshold = 16;

    std::uint64_t last_end_ = 0;
    unsigned score_ = 0;
};

thread_local Spin spin;

}  // namespace

void Call::begin(const WrappedFunction& function, const void* return_address, const void* caller_stack,
                 std::uintptr_t caller_frame) noexcept {
    thread_ = nullptr;
    is_tracked_ =
        mode.load(std::memory_order_relaxed) == Mode::recording && (function.pace != Pace::polls || spin.begin_poll());
    if (!is_tracked_ || here.active != nullptr) return;
    here.active = this;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    Thread* const thread = here.thread != nullptr ? here.thread : adopt_thread();
    if (thread == nullptr) return;
    if (const auto stack = reinterpret_cast<std::uintptr_t>(caller_stack); thread->regions().has_unwound(stack))
        thread->unwind({stack});
    const Site& site = thread->sites().at(return_address, &function, this);
    if (site.region == otf2writer::no_id) return;
    thread_ = thread;
    CallStacks* const stacks = thread->call_stacks();
    thread->enter(site.region, site.text, function.pace,
                  stacks != nullptr ? stacks->at(return_address, caller_stack, caller_frame, site) : otf2writer::no_id);
}

void Call::end() noexcept {
    if (here.active != this) return;
    // After a fork from inside the call, the child has no thread.
    if (thread_ != nullptr && thread_ == here.thread) thread_->leave(read_ticks(), true);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    here.active = nullptr;
}

void Call::end_poll(bool has_ended) noexcept {
    if (!has_ended && thread_ != nullptr && thread_ == here.thread)
        std::exchange(thread_, nullptr)->append<otf2writer::Type::failed_poll>(read_ticks());
    end();
    spin.end_poll(has_ended);
}

void Call::note(std::uint32_t parameter, std::span<const Launch> launches) {
    if (thread_ == nullptr || thread_ != here.thread) return;
    for (const Launch launch : launches)
        thread_->append<otf2writer::Type::parameter_unsigned>(read_ticks(), parameter, launch);
}

void Call::note_launch(Gpu& gpu, Launch number, const Launches& follows) {
    const Gpu::Parameters& parameters = gpu.parameters();
    note(parameters.launch, {&number, 1});
    note(parameters.follows, follows);
}

void Call::note_wait(Gpu& gpu, const Launches& awaited) {
    note(gpu.parameters().awaits, awaited);
}

}  // namespace pmpi::gpu
