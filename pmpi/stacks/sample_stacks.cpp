#include "pmpi/stacks/sample_stacks.hpp"

#include <algorithm>

#include "pmpi/core/clock.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/stacks/context_tree.hpp"
#include "pmpi/stacks/machine.hpp"
#include "pmpi/stacks/stacks.hpp"

namespace pmpi {
namespace {

/// Ages of a sample in nanoseconds: what a woken thread waits for an idle CPU, and for a busy one.
constexpr std::uint64_t immediate = 250'000, recent = 5'000'000;

/// Whether this is the frame in which the recorder moved to a stack of its own.
bool switches_stacks(const Instruction& instruction, const Cursor& cursor, Memory& memory) {
    constexpr std::uint64_t largest_own_frame = 64 << 10;
    if (!instruction.is_own || !instruction.row || instruction.row->frame_address.base != machine::frame_pointer)
        return false;
    const Cursor::Register& frame = cursor.frame_pointer;
    const std::optional<std::uint64_t> value =
        frame.is == Cursor::Register::Is::slot ? memory.load(frame.number) : frame.number;
    return value && *value - cursor.stack_pointer > largest_own_frame;
}

}  // namespace

/// Returns whether the cursor has moved to the caller.
bool SampleStacks::go_past_copy(const Unwinder::Walk& live, const Instruction& from, const Frame& frame,
                                Memory& stack_now, Cursor& cursor) {
    Unwinder& unwinder = stacks_.unwinder();
    const std::uint64_t age = read_clock() - live.time;
    const bool is_still_there = cursor.return_slot != 0 &&
                                (stack_now.load(cursor.return_slot).value_or(0) & machine::address_bits) == cursor.pc;
    const auto calls_it = [&](const std::optional<Cursor>& caller) {
        const std::uint64_t callee = caller ? unwinder.callee_before(caller->pc).value_or(0) : 0;
        return callee != 0 && unwinder.instruction(callee, live.time).function() == frame.function;
    };
    if (Cursor caller = cursor; unwinder.step(live, from, caller) == Unwinder::Step::caller) {
        // A call through a pointer may lead anywhere, and one of another function may have ended in a jump. What a
        // search finds may be left over from any later call.
        const bool may_call_it = from.row && age < (unwinder.callee_before(caller.pc) == 0 ? recent : immediate);
        if (is_still_there || calls_it(caller) || (may_call_it && !calls_it(callers_.caller_of(frame)))) {
            callers_.learn(frame, caller, unwinder.instruction(caller.address(), live.time).function(), live.memory);
            if (age < recent) {
                cursor = caller;
                return true;
            }
        }
    }
    const std::optional<Cursor> known = callers_.caller_of(frame);
    if (known) cursor = *known;
    return known.has_value();
}

SampleStacks::Ending SampleStacks::walk(const kernelbridge::StackSample& sample, std::size_t& needed) {
    using Is = Cursor::Register::Is;
    Unwinder& unwinder = stacks_.unwinder();
    const std::lock_guard lock(unwinder.mutex());
    const auto time = static_cast<std::uint64_t>(sample.time);
    const std::uint64_t bottom = sample.registers[machine::stack_pointer];
    Memory& stack_now = unwinder.live_stacks();
    CopiedMemory copy(bottom, sample.stack), extended(bottom, sample.stack, &stack_now);

    Cursor cursor{.pc = sample.address,
                  .stack_pointer = bottom,
                  .frame_pointer = {Is::value, sample.registers[machine::frame_pointer]},
                  .base_register = {Is::value, sample.registers[machine::base_register]},
                  .interrupted = true,
                  .all = sample.registers};
    Instruction instruction = unwinder.instruction(cursor.address(), time);
    for (std::size_t depth = 0; depth < max_stack_depth; ++depth) {
        Frame frame{cursor.address(), instruction.function(), cursor.stack_pointer};
        if (switches_stacks(instruction, cursor, copy)) return Ending::on_own_stack;
        Unwinder::Step step = bottom != 0 ? unwinder.step({copy, time}, instruction, cursor) : Unwinder::Step::lost;
        const bool is_past_copy = step == Unwinder::Step::unreadable;
        if (is_past_copy) {
            needed = std::max(needed, sample.stack.size() + 1);
            if (go_past_copy({extended, time}, instruction, frame, stack_now, cursor)) step = Unwinder::Step::caller;
        }
        frame.stack_end = cursor.stack_pointer;
        if (depth == 0 || !instruction.is_own) frames_.push_back(frame);
        if (step != Unwinder::Step::caller) return step == Unwinder::Step::outermost ? Ending::complete : Ending::cut;
        needed = std::max(needed, cursor.stack_pointer - bottom);
        instruction = unwinder.instruction(cursor.address(), time);
        if (!is_past_copy) callers_.learn(frame, cursor, instruction.function(), copy);
    }
    return Ending::cut;
}

kernelbridge::StackReader::Result SampleStacks::read(const kernelbridge::StackSample& sample) {
    frames_.clear();
    std::size_t needed = 0;
    const Ending ending = walk(sample, needed);
    const auto time = static_cast<std::uint64_t>(sample.time);
    if (ending == Ending::on_own_stack)
        return {SampledStack{.context = stacks_.contexts().of_recorder(), .in_recorder = true}.number(), 0};

    bool complete = ending == Ending::complete;
    if (Interpreter* interpreter = stacks_.interpreter(); interpreter != nullptr && !frames_.empty())
        interpreter->rewrite_sample({thread_, time, sample.registers[machine::stack_pointer], sample.stack}, frames_,
                                    complete);
    const bool starts_with_leaf =
        !frames_.empty() && frames_[0].interpreted == Frame::native && frames_[0].address == sample.address;
    const std::span<const Frame> frames = std::span(frames_).subspan(starts_with_leaf ? 1 : 0);
    const std::uint32_t context = stacks_.contexts().define(frames, complete, time);
    return {SampledStack{context, !starts_with_leaf && !frames.empty()}.number(), needed};
}

}  // namespace pmpi
