// Who sent how much to whom. It counts the point-to-point messages sent in the window, received or not.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/model/trace.hpp"

namespace analyzer {

struct Flow {
    RankId sender;
    RankId receiver;
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
};

/// Messages of `least` to `most` bytes: none, one, 2 to 3, 4 to 7, and so on.
struct SizeClass {
    std::uint64_t least;
    std::uint64_t most;
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
};

inline constexpr std::uint64_t largest_tiny_message = 1024;

/// The tiny messages of one rank.
struct TinySends {
    RankId rank;
    PathId path;  // the call that sends the most of them
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
};

/// Entries without messages are left out.
struct Traffic {
    std::vector<Flow> matrix;  // by sender, then receiver
    std::vector<SizeClass> sizes;
    std::vector<TinySends> tiny;  // by rank
};

/// Collective. The result is the leader's.
Traffic measure_traffic(const Trace& trace);

class PatternSearch;
void find_tiny_messages(PatternSearch& search, const Traffic& traffic);

}  // namespace analyzer
