#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernelbridge/sampler.hpp"
#include "otf2writer/record.hpp"
#include "pmpi/stacks/interpreter.hpp"
#include "pmpi/stacks/known_callers.hpp"
#include "pmpi/stacks/unwinder.hpp"

namespace pmpi {

class Stacks;

/// What a sample's event carries, in one number that is 0 for none.
struct SampledStack {
    std::uint32_t context = otf2writer::no_id;
    bool has_leaf = false;
    bool in_recorder = false;  // on one of its own stacks, so the copy does not show the program's

    std::uint64_t number() const {
        return std::uint64_t{in_recorder} << 33U | std::uint64_t{has_leaf} << 32U | (context + 1U);
    }
    static SampledStack from_number(std::uint64_t number) {
        return {static_cast<std::uint32_t>(number) - 1U, (number >> 32U & 1U) != 0, number >> 33U != 0};
    }
};

/// Unwinds one thread's samples from the kernel's copies of its stack.
///
/// Where a copy ends, the outer frames are usually still on the thread's stack, or have been seen before. The stack is
/// believed if it shows a call that fits, and the sample is recent. Otherwise the caller is the one that the function
/// has always had at that stack pointer. If it has had several, the stack is cut short.
class SampleStacks final : public kernelbridge::StackReader {
public:
    SampleStacks(Stacks& stacks, Thread& thread, KnownCallers& callers)
        : stacks_(stacks), thread_(thread), callers_(callers) {}

    Result read(const kernelbridge::StackSample& sample) override;

private:
    enum class Ending : std::uint8_t { complete, cut, on_own_stack };

    Ending walk(const kernelbridge::StackSample& sample, std::size_t& needed);
    bool go_past_copy(const Unwinder::Walk& live, const Instruction& from, const Frame& frame, Memory& stack_now,
                      Cursor& cursor);

    Stacks& stacks_;
    Thread& thread_;
    KnownCallers& callers_;
    std::vector<Frame> frames_;
};

}  // namespace pmpi
