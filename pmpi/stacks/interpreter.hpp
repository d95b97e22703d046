// How the frames of an interpreted language get into a call stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace pmpi {

class Thread;

/// One frame of a stack. Lists of them begin with the innermost.
struct Frame {
    static constexpr std::uint32_t native = UINT32_MAX;

    std::uint64_t address = 0;   // inside the call instruction, or where the frame was interrupted
    std::uint64_t function = 0;  // where the unwind table's entry for it starts; 0 if there is none
    /// Its part of the stack: from its stack pointer up to its caller's. The two are equal if the caller is not known.
    std::uint64_t stack_begin = 0;
    std::uint64_t stack_end = 0;
    /// From `Stacks::define`. If it is set, the other members are ignored.
    std::uint32_t interpreted = native;
};

/// A line of an interpreted function.
struct InterpretedLine {
    std::string_view language;  // the region's description, such as "python"
    std::string_view function;
    std::string_view file;
    std::uint32_t first_line;
    std::uint32_t line;
};

/// Rewrites native stacks before they are defined. Give one to `Stacks::set_interpreter`.
///
/// Its functions are called for several threads at once. All but `fingerprint` run under `guarded`, and may call
/// `Stacks::define`. The lists lack the recorder's own frames, and are `complete` if they reach the thread's start.
class Interpreter {
public:
    struct Sample {
        Thread& thread;
        std::uint64_t time;  // nanoseconds of CLOCK_MONOTONIC_RAW
        /// The kernel's copy of the stack at that time, from `stack_pointer` up. It may end before the frames do.
        std::uint64_t stack_pointer;
        std::span<const std::byte> stack;
    };

    virtual ~Interpreter() = default;

    /// Once for each native stack of a call. If false, the next two are not called for that stack.
    virtual bool is_in(std::span<const Frame> frames) = 0;
    /// At each call, on the calling thread and on its own stack, so it may use no lock and only a few hundred bytes.
    /// Calls with the same native stack and the same result share a stack. 0 asks for `rewrite_call` every time.
    virtual std::uint64_t fingerprint(Thread& thread, std::span<const Frame> frames) noexcept = 0;
    /// On the calling thread, right after a fingerprint that is new for this native stack. The first is the call site.
    virtual void rewrite_call(Thread& thread, std::vector<Frame>& frames, bool& complete) = 0;

    /// At a drain, on any thread, for each of a thread's samples in order. The first frame is the sampled one. If it is
    /// not the first afterwards, the sample is marked STACK_HAS_LEAF.
    virtual void rewrite_sample(const Sample& sample, std::vector<Frame>& frames, bool& complete) = 0;
};

}  // namespace pmpi
