#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "pmpi/core/code_map.hpp"
#include "pmpi/core/sites.hpp"
#include "pmpi/stacks/interpreter.hpp"
#include "pmpi/stacks/pair_map.hpp"
#include "pmpi/stacks/unwind_budget.hpp"

namespace pmpi {

class KnownCallers;
class Stacks;
class Thread;
struct Slot;

/// The stacks of one thread's wrapped calls, at a load and a compare for each frame.
///
/// Unwinding depends only on the call site, the stack pointer, and the words that it reads: return addresses, and the
/// frame pointers of frames whose size varies. So those words are kept as a row of checks, innermost first, and a call
/// that passes all has the same stack. Where one fails, the value that was found leads to another row, or else the
/// stack is unwound and gets one. Each word is read only after those that prove its frame to be there.
///
/// While the budget for unwinding is spent, a call whose stack is not known gets only its site.
class CallStacks {
public:
    CallStacks(Stacks& stacks, Thread& thread, KnownCallers& callers)
        : stacks_(stacks), thread_(thread), callers_(callers) {}

    /// The context of the call site. The registers are the caller's.
    [[gnu::always_inline]] std::uint32_t at(const void* return_address, const void* stack_pointer,
                                            std::uint64_t frame_pointer, const Site& site) {
        const auto pc = reinterpret_cast<std::uintptr_t>(return_address);
        const auto sp = reinterpret_cast<std::uintptr_t>(stack_pointer);
        frame_pointer_ = frame_pointer;
        if (epoch_ == code_epoch.load(std::memory_order_relaxed)) [[likely]] {
            for (const Check* check = row(sp, pc); check != nullptr;) {
                check = first_to_fail(check);
                if (check->slot == &end_of_row_) [[likely]] {
                    if (check->value > UINT32_MAX + native_row) return of_interpreter(*check, site);
                    return check->value - native_row;
                }
                check = row(reinterpret_cast<std::uintptr_t>(check), *check->slot);
            }
        }
        return unwind(pc, sp, site);
    }

    /// The thread has ended.
    void forget();

private:
    /// A row ends with one of `end_of_row_`, which fails. Its value is `native_row` plus a context, or
    /// `interpreted_row` plus an index of `interpreted_`.
    struct Check {
        const std::uint64_t* slot;
        std::uint64_t value;

        [[gnu::always_inline]] bool fails() const { return __builtin_expect(*slot != value, 0); }
    };
    static constexpr std::uint64_t native_row = std::uint64_t{1} << 32U, interpreted_row = 2 * native_row;
    /// When one of these is reached, all is forgotten.
    static constexpr std::size_t most_checks = 1 << 18, most_rows = 1 << 15, most_frames = 1 << 16;

    struct NativeStack {
        std::vector<Frame> frames;
        bool complete = false;
    };

    [[gnu::always_inline]] const Check* row(std::uint64_t place, std::uint64_t value) const {
        return reinterpret_cast<const Check*>(rows_.find(place, value));
    }
    /// Unrolled by hand, a check takes three instructions. GCC's own unrolling takes five.
    [[gnu::always_inline]] static const Check* first_to_fail(const Check* check) {
        for (;; check += 4) {
            if (check[0].fails()) return check;
            if (check[1].fails()) return check + 1;
            if (check[2].fails()) return check + 2;
            if (check[3].fails()) return check + 3;
        }
    }
    std::uint32_t unwind(std::uint64_t pc, std::uint64_t sp, const Site& site) noexcept;
    std::uint32_t of_interpreter(const Check& end, const Site& site) noexcept;
    std::uint32_t cut_short(const Site& site) noexcept;
    NativeStack walk(std::uint64_t pc, std::uint64_t sp, const WrappedFunction& function, std::vector<Slot>& loads);
    const Check& add_row(std::uint64_t pc, std::uint64_t sp, const std::vector<Slot>& loads, std::uint64_t result);

    std::uint64_t frame_pointer_ = 0;  // checked like a word of the stack
    std::uint64_t end_of_row_ = 0;
    std::uint32_t epoch_ = 0;
    /// By stack pointer and return address, or by the check that failed and the value found. After the end of an
    /// interpreted row it has, by fingerprint, `native_row` plus a context.
    PairMap rows_;
    std::vector<Check> checks_;  // never reallocated
    std::vector<NativeStack> interpreted_;
    std::size_t frames_ = 0;  // in those
    UnwindBudget budget_;
    PairMap sites_alone_;  // by a site's text, `native_row` plus the context that has only that frame

    Stacks& stacks_;
    Thread& thread_;
    KnownCallers& callers_;
};

}  // namespace pmpi
