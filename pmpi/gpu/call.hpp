#pragma once

#include "pmpi/core/thread.hpp"
#include "pmpi/gpu/gpu.hpp"

namespace pmpi::gpu {

/// One call of a GPU's driver on the host. A driver may tell of its begin and its end in two callbacks, so this is no
/// scope. A call from inside MPI or another call has no region, but its operations are recorded.
class Call {
public:
    /// The last two are the stack pointer and the frame pointer that the caller will have when the call returns.
    void begin(const WrappedFunction& function, const void* return_address, const void* caller_stack,
               std::uintptr_t caller_frame) noexcept;
    void end() noexcept;
    /// In place of `end`, for a function that only asks whether work has ended, and so has the pace `polls`.
    void end_poll(bool has_ended) noexcept;

    /// False while the recording is paused or over, and for a poll unless the thread spins in them.
    bool is_tracked() const { return is_tracked_; }

    // These two are for after the driver has returned with success, and are called under `guarded`.
    void note_launch(Gpu& gpu, Launch number, const Launches& follows);
    void note_wait(Gpu& gpu, const Launches& awaited);

private:
    void note(std::uint32_t parameter, std::span<const Launch> launches);

    Thread* thread_ = nullptr;
    bool is_tracked_ = false;
};

}  // namespace pmpi::gpu
