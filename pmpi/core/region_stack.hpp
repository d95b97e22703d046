#pragma once

#include <array>
#include <cstdint>

#include "otf2writer/merger.hpp"

namespace pmpi {

/// Keeps a thread's program regions well nested, whatever order the program leaves them in.
///
/// A function that longjmp skipped is left along with the next one that returns. A section that outlives the function
/// it began in, or that overlaps another, is left and entered again, so it still covers all of its time.
class RegionStack {
public:
    /// The rest of the merger's stack is for MPI calls and the kernel.
    static constexpr std::size_t max_depth = otf2writer::MergeState::max_depth - 56;

    struct Entry {
        std::uint32_t region;
        bool is_section;
        bool recorded;  // its Enter was written
    };

    /// False if the stack is full; the region's time then counts for the deepest one.
    bool push(const Entry& entry) {
        if (depth_ == max_depth) {
            ++too_deep_;
            return false;
        }
        entries_[depth_++] = entry;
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
        if (above == 0) return false;
        const bool is_section = entries_[above - 1].is_section;
        const std::size_t old_depth = std::exchange(depth_, above - 1);
        for (std::size_t i = depth_; i < old_depth; ++i) {
            if (entries_[i].recorded) leave();
        }
        for (std::size_t i = above; i < old_depth; ++i) {
            if (!is_section && !entries_[i].is_section) continue;
            if (entries_[i].recorded) enter(entries_[i].region);
            entries_[depth_++] = entries_[i];
        }
        return true;
    }

private:
    std::size_t depth_ = 0;
    std::size_t too_deep_ = 0;
    std::array<Entry, max_depth> entries_{};
};

}  // namespace pmpi
