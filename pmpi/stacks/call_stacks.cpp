#include "pmpi/stacks/call_stacks.hpp"

#include <string_view>

#include "pmpi/core/thread.hpp"
#include "pmpi/stacks/context_tree.hpp"
#include "pmpi/stacks/known_callers.hpp"
#include "pmpi/stacks/stacks.hpp"
#include "pmpi/stacks/unwinder.hpp"

namespace pmpi {
namespace {

constexpr std::uint64_t at_present = UINT64_MAX;  // as a time

bool is_in_binding(const Instruction& instruction, const WrappedFunction& function) {
    if (instruction.file == nullptr) return false;
    const std::string_view path = instruction.file->first;
    return function.library.is_binding(path.substr(path.rfind('/') + 1));
}

}  // namespace

void CallStacks::forget() {
    rows_ = {};
    checks_.clear();
    interpreted_.clear();
    frames_ = 0;
}

CallStacks::NativeStack CallStacks::walk(std::uint64_t pc, std::uint64_t sp, const WrappedFunction& function,
                                         std::vector<Slot>& loads) {
    // Past the end of a coroutine's stack, a search could find a word that is unmapped at the next call. Without a
    // limit, the first thread's stack seems to hold all that was mapped after it was looked up.
    constexpr std::uint64_t largest_stack = std::uint64_t{1} << 36U;
    const bool is_on_stack = thread_.is_on_stack(sp) && thread_.stack_end() - sp < largest_stack;
    Unwinder& unwinder = stacks_.unwinder();
    const std::lock_guard lock(unwinder.mutex());
    const auto frame_pointer = reinterpret_cast<std::uintptr_t>(&frame_pointer_);
    CopiedMemory memory(frame_pointer, std::as_bytes(std::span(&frame_pointer_, 1)), &unwinder.live_stacks());
    const Unwinder::Walk walk{memory, at_present, is_on_stack ? thread_.stack_end() : 0, &loads};

    NativeStack stack;
    Cursor cursor{pc, sp, {Cursor::Register::Is::slot, frame_pointer}};
    Instruction instruction = unwinder.instruction(cursor.address(), at_present);
    Unwinder::Step step = Unwinder::Step::caller;
    for (std::size_t depth = 0; step == Unwinder::Step::caller && depth < max_stack_depth; ++depth) {
        Frame frame{cursor.address(), instruction.function(), cursor.stack_pointer};
        const bool is_left_out = instruction.is_own || (stack.frames.empty() && is_in_binding(instruction, function));
        step = unwinder.step(walk, instruction, cursor);
        frame.stack_end = cursor.stack_pointer;
        if (!is_left_out) stack.frames.push_back(frame);
        if (step != Unwinder::Step::caller) break;
        instruction = unwinder.instruction(cursor.address(), at_present);
        callers_.learn(frame, cursor, instruction.function(), memory);
    }
    stack.complete = step == Unwinder::Step::outermost;
    return stack;
}

/// Returns its end. The new row starts where the known ones fail, and lacks the checks that were passed before.
const CallStacks::Check& CallStacks::add_row(std::uint64_t pc, std::uint64_t sp, const std::vector<Slot>& loads,
                                             std::uint64_t result) {
    std::uint64_t place = sp, value = pc;
    auto next = loads.begin();
    for (const Check* check = row(place, value); check != nullptr && check->slot != &end_of_row_;) {
        const Slot found{reinterpret_cast<std::uintptr_t>(check->slot), *check->slot};
        if (next != loads.end() && *next == found) ++next;
        if (found.value == check->value) {
            ++check;
            continue;
        }
        place = reinterpret_cast<std::uintptr_t>(check);
        value = found.value;
        check = row(place, value);
    }
    const std::size_t first = checks_.size();
    for (; next != loads.end(); ++next)
        checks_.push_back({reinterpret_cast<const std::uint64_t*>(next->address), next->value});
    checks_.push_back({&end_of_row_, result});
    rows_.insert(place, value, reinterpret_cast<std::uintptr_t>(&checks_[first]));
    return checks_.back();
}

std::uint32_t CallStacks::cut_short(const Site& site) noexcept {
    stacks_.count_call_over_budget();
    if (const std::uint64_t known = sites_alone_.find(site.text, 0)) return known - native_row;
    std::uint32_t context = otf2writer::no_id;
    guarded([&] {
        const Frame frame{reinterpret_cast<std::uintptr_t>(site.address) - 1};
        context = stacks_.contexts().define({&frame, 1}, false, at_present);
        sites_alone_.insert(site.text, 0, native_row + context);
    });
    return context;
}

std::uint32_t CallStacks::unwind(std::uint64_t pc, std::uint64_t sp, const Site& site) noexcept {
    if (budget_.is_spent()) return cut_short(site);
    const Check* end = nullptr;
    budget_.spend_on([&] {
        const std::uint32_t epoch = code_epoch;
        std::vector<Slot> loads;
        NativeStack stack = walk(pc, sp, *site.function, loads);
        if (std::exchange(epoch_, epoch) != epoch || checks_.size() + loads.size() >= most_checks ||
            rows_.size() >= most_rows || frames_ >= most_frames)
            forget();
        checks_.reserve(most_checks);
        if (Interpreter* interpreter = stacks_.interpreter(); interpreter && interpreter->is_in(stack.frames)) {
            frames_ += stack.frames.size();
            interpreted_.push_back(std::move(stack));
            end = &add_row(pc, sp, loads, interpreted_row + interpreted_.size() - 1);
        } else {
            end = &add_row(pc, sp, loads,
                           native_row + stacks_.contexts().define(stack.frames, stack.complete, at_present));
        }
    });
    if (end == nullptr) return otf2writer::no_id;
    return end->value < interpreted_row ? end->value - native_row : of_interpreter(*end, site);
}

std::uint32_t CallStacks::of_interpreter(const Check& end, const Site& site) noexcept {
    const NativeStack& stack = interpreted_[end.value - interpreted_row];
    Interpreter& interpreter = *stacks_.interpreter();
    const std::uint64_t fingerprint = interpreter.fingerprint(thread_, stack.frames);
    const auto place = reinterpret_cast<std::uintptr_t>(&end);
    if (const std::uint64_t known = rows_.find(place, fingerprint)) return known - native_row;
    if (budget_.is_spent()) return cut_short(site);
    std::uint32_t context = otf2writer::no_id;
    budget_.spend_on([&] {
        std::vector<Frame> frames = stack.frames;
        bool complete = stack.complete;
        interpreter.rewrite_call(thread_, frames, complete);
        context = stacks_.contexts().define(frames, complete, at_present);
        if (fingerprint != 0) rows_.insert(place, fingerprint, native_row + context);
        if (rows_.size() > most_rows) forget();
    });
    return context;
}

}  // namespace pmpi
