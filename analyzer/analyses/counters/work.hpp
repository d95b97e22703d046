// What hardware counters say about the program's own code: how much work it is, and how well that runs.
#pragma once

#include <string>
#include <vector>

#include "analyzer/analyses/findings/search.hpp"

namespace analyzer {

/// From one reading of the counters to the next. A count that was not recorded is 0.
struct Work {
    double seconds = 0;
    double instructions = 0;
    double cycles = 0;
    double misses = 0;

    Work& operator+=(const Work& other) {
        return *this = {seconds + other.seconds, instructions + other.instructions, cycles + other.cycles,
                        misses + other.misses};
    }
};

/// On the leader. It has no rows unless instructions were counted.
struct WorkProfile {
    struct Row {
        RankId rank;
        PathId path;
        Work work;
    };

    std::vector<Row> rows;
    std::string misses_counter;  // the name of the one for the outermost cache; empty if there is none

    /// A sentence, after a space, on whether `ranks` do more than the others in those rows of the profile, or the same
    /// more slowly. Empty if the counters do not tell.
    std::string compare(const PatternSearch& search, std::span<const std::uint32_t> profile_rows,
                        const std::vector<RankId>& ranks, bool& is_same_work) const;
};

}  // namespace analyzer
