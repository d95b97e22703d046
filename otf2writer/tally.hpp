#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace otf2writer {

/// What a Merger has written so far, added up for those who watch the running job. No journal holds it.
struct Tally {
    static constexpr std::size_t max_depth = 256;
    static constexpr std::size_t max_regions = 1 << 20;

    /// Of the visits that have ended.
    struct Total {
        std::uint64_t count = 0;
        std::uint64_t time = 0;
        std::uint64_t last_leave = 0;    // other than of a failed poll
        std::uint64_t time_in_call = 0;  // the part inside an MPI call, for a kernel region
    };

    struct Visit {
        std::uint64_t enter = 0;
        std::uint32_t site = UINT32_MAX;  // MPI calls have one
        std::uint32_t stack = UINT32_MAX;
    };

    struct Messages {
        std::uint64_t count = 0;
        std::uint64_t bytes = 0;
    };

    /// Null past the limit.
    Total* total(std::uint32_t region) {
        if (region >= max_regions) return nullptr;
        if (region >= regions.size()) regions.resize(region + 1);
        return &regions[region];
    }

    std::vector<Total> regions;  // by id, as far as any has been left
    Messages sent;
    Messages received;
    std::uint64_t failed_polls = 0;
    std::uint64_t last_poll = 0;  // when the last of them ended
    std::uint32_t polled_region = 0;
    std::array<Visit, max_depth> open{};  // beside MergeState::open_regions
};

}  // namespace otf2writer
