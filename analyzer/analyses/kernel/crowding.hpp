// The threads that compete for cores: how many there are, whose they are, and how long they spin.
#pragma once

#include <vector>

#include "analyzer/analyses/findings/search.hpp"

namespace analyzer {

struct Crowding {
    struct OfRank {
        std::uint32_t busy_threads = 0;
        std::vector<std::uint32_t> cpus{};  // that they ran on, ascending
        const Library* owner = nullptr;     // that started most of those besides the first
    };

    IdVector<RankId, OfRank> ranks;
    /// Of the threads that call MPI, in an OpenMP runtime that was not recorded. It comes from samples.
    std::vector<LostTime> spinning;
};

/// Collective. The result is the leader's.
Crowding measure_crowding(const Trace& trace, const CriticalPath& path, Symbols& symbols);

}  // namespace analyzer
