// How long the calls of each call site take, and the sites where a few slow calls hold most of the time.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "analyzer/core/path/critical_path.hpp"
#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer {

/// Classes of durations begin at 0, and then at 1, 2, 5, 10, 20 and so on nanoseconds. The last has no end.
inline constexpr std::size_t duration_classes = 44;
Duration least_of_class(std::size_t duration_class);

struct CallSum {
    std::uint64_t calls = 0;
    Duration time = 0;
    Duration waiting = 0;

    void operator+=(const CallSum& more) {
        calls += more.calls;
        time += more.time;
        waiting += more.waiting;
    }
};

/// Of one call path or call site, over all ranks.
struct Distribution {
    PathId path = none<PathId>;
    std::array<CallSum, duration_classes> classes{};
    /// In calls that take over ten times the median of their own thread there. A rank that is always slow has none.
    Duration unusual_time = 0;
    RankId longest_rank = none<RankId>;
    Interval longest{};

    void operator+=(const Distribution& more);
    CallSum total() const;
    /// The class of the median call.
    std::size_t median_class() const;
};

struct Tail {
    std::string where;
    Distribution distribution;
    std::size_t first_class;  // of the slow calls
    CallSum slow;
};

/// It is the leader's. Calls that start or end MPI, and those that begin before the window, are left out.
struct Durations {
    std::vector<Distribution> by_path;
    std::vector<Tail> tails;  // the costliest first
};

/// Collective.
Durations measure_durations(const Trace& trace, Symbols& symbols, const CriticalPath& path);

}  // namespace analyzer
