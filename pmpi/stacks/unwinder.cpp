#include "pmpi/stacks/unwinder.hpp"

#include <algorithm>
#include <string_view>

#include "pmpi/stacks/machine.hpp"

namespace pmpi {
namespace {

using Register = Cursor::Register;
using Step = Unwinder::Step;

constexpr std::uint64_t word_size = sizeof(std::uint64_t);

/// Applies the rules of one row to one frame.
class Evaluation {
public:
    Evaluation(const Unwinder::Walk& walk, const Cursor& frame) : walk_(walk), frame_(frame) {}

    /// Why a value was missing.
    Step failure() const { return failure_; }

    std::optional<std::uint64_t> value_of(const Register& known) {
        if (known.is == Register::Is::unknown) return std::nullopt;
        if (known.is == Register::Is::value) return known.number;
        const std::optional<std::uint64_t> value = walk_.memory.load(known.number);
        if (!value) failure_ = Step::unreadable;
        // The hot path reads these again, and may not read a word that is not aligned.
        if (!value || known.number % word_size != 0) return std::nullopt;
        if (walk_.loads != nullptr) walk_.loads->push_back({known.number, *value});
        return value;
    }

    std::optional<std::uint64_t> find_frame_address(const UnwindRule& rule) {
        frame_address_ = value_of(apply(rule, {}));
        if (frame_address_) *frame_address_ += rule.addend;
        return frame_address_;
    }

    Register apply(const UnwindRule& rule, const Register& present) {
        if (rule.kind == UnwindRule::Kind::unchanged) return present;
        if (rule.kind != UnwindRule::Kind::sum && rule.kind != UnwindRule::Kind::slot) return {};
        const std::optional<std::uint64_t> base = value_of(named(rule.base));
        if (!base) return {};
        const std::uint64_t sum = *base + rule.offset;
        if (rule.kind == UnwindRule::Kind::sum) return {Register::Is::value, sum};
        // In an epilogue, a register that has been popped still has the rule for its slot.
        return sum < frame_.stack_pointer ? present : Register{Register::Is::slot, sum};
    }

    Register named(std::uint8_t number) const {
        if (number == UnwindRule::frame_address && frame_address_) return {Register::Is::value, *frame_address_};
        if (number == machine::stack_pointer) return {Register::Is::value, frame_.stack_pointer};
        if (number == machine::frame_pointer) return frame_.frame_pointer;
        if (number == machine::base_register) return frame_.base_register;
        return number < frame_.all.size() ? Register{Register::Is::value, frame_.all[number]} : Register();
    }

private:
    const Unwinder::Walk& walk_;
    const Cursor& frame_;
    std::optional<std::uint64_t> frame_address_;
    Step failure_ = Step::lost;
};

}  // namespace

/// Finds the caller of a frame that has no usable row. A word is taken for its return address if it follows a call that
/// can have led here, and the unwind tables lead from it to more such words.
class Unwinder::Search {
public:
    Search(Unwinder& unwinder, const Walk& walk, const Instruction& from, const Cursor& frame)
        : unwinder_(unwinder), walk_(walk), trial_{walk.memory, walk.time}, from_(from), frame_(frame) {}

    Step run(Cursor& caller) {
        const std::uint64_t bottom = frame_.stack_pointer;
        const bool found = (frame_.interrupted && (in_link_register() || past_realignment() || scan(bottom, near))) ||
                           (!is_cut_ && (in_frame_record() || scan(bottom, far)));
        if (!found && (is_cut_ || !doubtful_)) return is_cut_ ? Step::unreadable : Step::lost;
        caller = found ? found_ : *doubtful_;
        if (walk_.loads != nullptr && caller.return_slot != 0)
            walk_.loads->push_back({caller.return_slot, walk_.memory.load(caller.return_slot).value_or(0)});
        return Step::caller;
    }

private:
    /// Distances in bytes: what a function's saved registers take, and what its locals may.
    static constexpr std::uint64_t near = 256, far = 16 << 10, largest_frame = 1 << 20;
    static constexpr int steps_to_confirm = 4;

    bool is_in_frame(std::uint64_t address) const { return address - frame_.stack_pointer < largest_frame; }

    bool in_link_register() {
        if (!machine::has_link_register || frame_.all.empty()) return false;
        found_ = {frame_.all[machine::return_address] & machine::address_bits, frame_.stack_pointer,
                  frame_.frame_pointer};
        return unwinder_.callee_before(found_.pc) && leads_on(found_);
    }

    /// The kernels of BLAS libraries align a large buffer on the stack, and keep the old stack pointer in a register.
    bool past_realignment() {
        constexpr std::uint64_t alignment = 512;
        if (frame_.all.empty() || frame_.stack_pointer % alignment != 0) return false;
        return std::ranges::any_of(machine::preserved_registers, [&](std::uint8_t number) {
            const std::uint64_t old = frame_.all[number];
            return !is_cut_ && old % word_size == 0 && is_in_frame(old) && old > frame_.stack_pointer + near &&
                   scan(old, near);
        });
    }

    bool in_frame_record() {
        const std::uint64_t record = Evaluation(trial_, frame_).value_of(frame_.frame_pointer).value_or(0);
        if (record % word_size != 0 || record - frame_.stack_pointer >= far) return false;
        if (!try_slot(record + word_size, record, {Register::Is::slot, record})) return false;
        Evaluation(walk_, frame_).value_of(frame_.frame_pointer);
        return true;
    }

    bool scan(std::uint64_t begin, std::uint64_t size) {
        for (std::uint64_t slot = begin; slot < begin + size && !is_cut_; slot += word_size) {
            if (try_slot(slot, std::max(begin, slot - near), frame_.frame_pointer)) return true;
        }
        return false;
    }

    /// If the frame pointer does not fit, the function has saved it somewhere from `saved` on.
    bool try_slot(std::uint64_t slot, std::uint64_t saved, Register frame_pointer) {
        if (slot >= walk_.search_end || slot % word_size != 0) return false;
        const std::optional<std::uint64_t> word = walk_.memory.load(slot);
        is_cut_ = !word;
        const std::uint64_t pc = word.value_or(0) & machine::address_bits;
        if (unwinder_.code_.module_at(pc, walk_.time).file == nullptr) return false;
        const std::optional<std::uint64_t> callee = unwinder_.callee_before(pc);
        if (!callee) return false;
        found_ = {.pc = pc, .stack_pointer = slot + word_size, .frame_pointer = frame_pointer, .return_slot = slot};
        for (std::uint64_t place = slot; !leads_on(found_);) {
            if (place == saved || is_cut_) return false;
            found_.frame_pointer = {Register::Is::slot, place -= word_size};
        }
        // A call of another function has left its address behind, unless that function jumped here.
        if (*callee == 0 || slot == frame_.stack_pointer || can_be_frames_function(*callee)) return true;
        if (!doubtful_) doubtful_ = found_;
        return false;
    }

    bool leads_on(Cursor cursor) {
        for (int count = 0; count < steps_to_confirm; ++count) {
            const Instruction at = unwinder_.instruction(cursor.address(), walk_.time);
            if (!at.row || at.row->is_signal_frame) return true;
            const bool by_frame_pointer = at.row->frame_address.base == machine::frame_pointer;
            if (by_frame_pointer && !is_in_frame(Evaluation(trial_, cursor).value_of(cursor.frame_pointer).value_or(0)))
                return count > 1;
            const Step step = unwinder_.follow(trial_, *at.row, cursor);
            // Frames that end this soon may be left over inside the one that is searched, so more must be read.
            if (step == Step::unreadable) is_cut_ = !walk_.memory.load(found_.stack_pointer + near);
            if (step == Step::unreadable) return !is_cut_;
            if (step != Step::caller) return step == Step::outermost && is_start(at);
            const Instruction next = unwinder_.instruction(cursor.address(), walk_.time);
            const std::optional<std::uint64_t> callee = unwinder_.callee_before(cursor.pc);
            if (!callee) return next.row && next.row->is_signal_frame;
            // This is the frame's own return address, and those below it are left over from an earlier call.
            if (*callee != 0 && can_be_frames_function(*callee)) return false;
        }
        return true;
    }

    bool can_be_frames_function(std::uint64_t callee) {
        return unwinder_.instruction(callee, walk_.time).function() == from_.function();
    }

    static bool is_start(const Instruction& at) { return at.row->return_address.kind == UnwindRule::Kind::undefined; }

    Unwinder& unwinder_;
    const Walk& walk_;
    const Walk trial_;
    const Instruction& from_;
    const Cursor frame_;
    Cursor found_;
    std::optional<Cursor> doubtful_;
    bool is_cut_ = false;
};

Instruction Unwinder::instruction(std::uint64_t address, std::uint64_t time) {
    const CodeMap::Module module = code_.module_at(address, time);
    if (module.file == nullptr) return {};
    rows_.resize(1U << row_index_bits);
    CachedRow& cached = rows_[address * 0x9e3779b97f4a7c15 >> (64 - row_index_bits)];
    if (cached.address == address && cached.base == module.base && cached.instruction.file == module.file)
        return cached.instruction;

    const std::string_view path = module.file->first;
    Instruction found{module.file, std::nullopt, path.substr(path.rfind('/') + 1).starts_with("libmpirecord")};
    if (module.unwind_table == 0) return found;
    if (const std::uint32_t epoch = code_epoch; std::exchange(epoch_, epoch) != epoch) modules_.forget();
    const std::uint64_t failures = modules_.failures();
    found.row = find_unwind_row(modules_, module.unwind_table, address);
    // The library may have been unloaded just now, and may come back.
    if (modules_.failures() == failures) cached = {address, module.base, found};
    return found;
}

std::optional<std::uint64_t> Unwinder::callee_before(std::uint64_t address) {
    return machine::callee_before(modules_, address);
}

Step Unwinder::step(const Walk& walk, const Instruction& from, Cursor& cursor) {
    const std::size_t loads = walk.loads != nullptr ? walk.loads->size() : 0;
    const auto take_back = [&] {
        if (walk.loads != nullptr) walk.loads->resize(loads);
    };
    Step result = from.row ? follow(walk, *from.row, cursor) : Step::lost;
    if (result != Step::caller) take_back();
    if (result == Step::lost) result = Search(*this, walk, from, cursor).run(cursor);
    return result;
}

Step Unwinder::follow(const Walk& walk, const UnwindRow& row, Cursor& cursor) {
    if (row.return_address.kind == UnwindRule::Kind::undefined) return Step::outermost;
    Evaluation evaluation(walk, cursor);
    const std::optional<std::uint64_t> top = evaluation.find_frame_address(row.frame_address);
    if (!top) return evaluation.failure();
    const Register link = machine::has_link_register ? evaluation.named(machine::return_address) : Register();
    const Register return_address = evaluation.apply(row.return_address, link);
    const std::optional<std::uint64_t> pc = evaluation.value_of(return_address);
    if (!pc) return evaluation.failure();
    const Cursor caller{.pc = *pc & machine::address_bits,
                        .stack_pointer = *top,
                        .frame_pointer = evaluation.apply(row.frame_pointer, cursor.frame_pointer),
                        .base_register = evaluation.apply(row.base_register, cursor.base_register),
                        .interrupted = row.is_signal_frame,
                        .return_slot = return_address.is == Register::Is::slot ? return_address.number : 0};
    const Step result = judge(walk.time, caller);
    if (result == Step::caller) cursor = caller;
    return result;
}

/// Whether what a row gave for the caller is one.
Step Unwinder::judge(std::uint64_t time, const Cursor& caller) {
    if (caller.interrupted) return Step::caller;
    const Instruction before = instruction(caller.address(), time);
    if (before.row && (caller.pc < before.row->function_end || before.row->is_signal_frame)) return Step::caller;
    if (callee_before(caller.pc)) return Step::caller;
    // A coroutine's first function returns to the start of another, which nothing called.
    return caller.pc != 0 && instruction(caller.pc, time).function() == caller.pc ? Step::outermost : Step::lost;
}

}  // namespace pmpi
