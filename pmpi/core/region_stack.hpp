#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "otf2writer/merger.hpp"

namespace pmpi {

/// Keeps a thread's program regions well nested, whatever order the program leaves them in.
///
/// A function that an exception or longjmp ended calls no exit hook, and is known to be over by its stack pointer.
/// A section that outlives the function it began in, or that overlaps another, is left and entered again, so it still
/// covers all of its time.
class RegionStack {
public:
    /// The rest of the merger's stack is for MPI calls and the kernel.
    static constexpr std::size_t max_depth = otf2writer::MergeState::max_depth - 56;

    /// Where an instrumented function was when it called its entry hook.
    struct Frame {
        std::uintptr_t stack = UINTPTR_MAX;  // stays so for other regions, and on another stack than the thread's
        const void* caller = nullptr;        // an inlined function has that of the one it is in
        const void* hook = nullptr;
    };

    struct Entry {
        std::uint32_t region;
        bool is_section;
        bool recorded;  // its Enter was written
        Frame frame{};
    };

    /// False if the stack is full; the region's time then counts for the deepest one.
    bool push(Entry entry) {
        if (depth_ == max_depth) {
            ++too_deep_;
            return false;
        }
        // An inlined function may call its hook while the stack pointer is lower than it will be later.
        if (depth_ > 0 && is_inlined(entry, entries_[depth_ - 1])) entry.frame.stack = entries_[depth_ - 1].frame.stack;
        entries_[depth_++] = entry;
        lowest_stack_ = std::min(lowest_stack_, entry.frame.stack);
        return true;
    }

    /// Calls `leave()` and `enter(region)` for what is to be written. False if the region is not open.
    template <class Leave, class Enter>
    bool pop(std::uint32_t region, Leave leave, Enter enter) {
        if (too_deep_ > 0) {
            --too_deep_;
            return true;
        }
        std::size_t above = depth_;
        while (above > 0 && entries_[above - 1].region != region) --above;
        if (above > 0) remove(above - 1, leave, enter);
        return above > 0;
    }

    /// Whether a function is open that cannot be, now that the thread runs with this stack pointer.
    bool has_unwound(std::uintptr_t stack) const { return lowest_stack_ < stack; }

    /// Leaves those functions. If `now` is of an entry hook, so is an inlined function that is about to start again.
    template <class Leave, class Enter>
    void unwind(const Frame& now, Leave leave, Enter enter) {
        std::size_t first = depth_;
        for (std::size_t at = depth_; at-- > 0;) {
            const Frame& frame = entries_[at].frame;
            if (frame.stack == UINTPTR_MAX) continue;
            if (frame.stack > now.stack) break;
            if (frame.stack < now.stack || frame.hook == now.hook) first = at;
        }
        if (first == depth_) return;
        too_deep_ = 0;
        remove(first, leave, enter);
    }

private:
    static bool is_inlined(const Entry& inner, const Entry& outer) {
        return inner.frame.caller == outer.frame.caller && inner.frame.hook != outer.frame.hook &&
               inner.frame.stack < outer.frame.stack && outer.frame.stack != UINTPTR_MAX;
    }

    template <class Leave, class Enter>
    void remove(std::size_t position, Leave leave, Enter enter) {
        const bool is_section = entries_[position].is_section;
        const std::size_t old_depth = std::exchange(depth_, position);
        for (std::size_t i = position; i < old_depth; ++i) {
            if (entries_[i].recorded) leave();
        }
        for (std::size_t i = position + 1; i < old_depth; ++i) {
            if (!is_section && !entries_[i].is_section) continue;
            if (entries_[i].recorded) enter(entries_[i].region);
            entries_[depth_++] = entries_[i];
        }
        lowest_stack_ = UINTPTR_MAX;
        for (std::size_t at = depth_; at-- > 0 && lowest_stack_ == UINTPTR_MAX;)
            lowest_stack_ = entries_[at].frame.stack;
    }

    std::uintptr_t lowest_stack_ = UINTPTR_MAX;
    std::size_t depth_ = 0;
    std::size_t too_deep_ = 0;
    std::array<Entry, max_depth> entries_{};
};

}  // namespace pmpi
