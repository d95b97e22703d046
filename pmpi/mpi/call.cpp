#include "pmpi/mpi/call.hpp"

namespace pmpi {
namespace {

/// Whether the call in `here.active` has entered a region.
[[gnu::tls_model("initial-exec")]] constinit thread_local bool region_is_open = false;

}  // namespace

Call::Call(const MpiFunction& function, const void* return_address) noexcept : polls_(function.pace == Pace::polls) {
    if (here.active != nullptr) [[unlikely]] {
        if (std::less<const void*>()(this, here.active)) return;
        // The stack has shrunk past the active call, so an error handler left it by longjmp.
        if (region_is_open && here.thread != nullptr) here.thread->leave(read_ticks(), false);
    }
    here.active = this;
    region_is_open = false;
    std::atomic_signal_fence(std::memory_order_seq_cst);

    const Mode now = mode.load(std::memory_order_relaxed);
    tracked_ = now != Mode::stopped;
    if (!tracked_) return;
    Thread* thread = here.thread != nullptr ? here.thread : adopt_thread();
    if (thread == nullptr || now == Mode::paused) return;
    const Site& site = thread->sites().at(return_address, &function, this);
    if (site.region == otf2writer::no_id) return;
    thread_ = thread;
    region_is_open = true;
    start_ = thread->enter(site.region, site.text, function.pace);
}

Call::~Call() {
    if (!outermost()) return;
    // After a fork from inside the call, the child has no thread.
    if (thread_ != nullptr && thread_ == here.thread) {
        if (failed_poll_) {
            thread_->append<otf2writer::Type::failed_poll>(end());
        } else {
            thread_->leave(end(), !polls_);
        }
        thread_->await_nothing();
    }
    region_is_open = false;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    here.active = nullptr;
}

}  // namespace pmpi
