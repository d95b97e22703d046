// Everything that was measured, added up by thread and call path.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/core/delay/delay.hpp"

namespace analyzer {

/// Times leave out callees, and what lies outside the window.
struct ProfileRow {
    RankId rank;
    ThreadId thread;
    PathId path;
    bool takes_part;              // see Thread::takes_part
    std::uint16_t team_size = 1;  // how many threads of the rank work in its parallel region
    std::uint64_t visits = 0;
    Duration time = 0;
    Duration waiting = 0;
    Duration on_path = 0;
    DelayCost delay{};
};

struct WaitRow {
    RankId rank;
    PathId path;
    WaitKind kind;
    std::uint64_t count = 0;
    Duration time = 0;
    Duration wrong_order = 0;  // the part of it with Wait::wrong_order
    Interval longest{};
};

/// CPU samples on the critical path.
struct SampleRow {
    StringId address;  // a code address, or in another tool's trace the name of a function
    RegionId call;     // the MPI function that was running, recorder_region, or none
    Duration time;
};

/// Rows are in the order of the ranks. Those that would be all zero are left out.
struct Profile {
    std::vector<ProfileRow> rows;
    std::vector<WaitRow> waits;
    std::vector<SampleRow> path_samples;

    std::uint64_t events = 0;
};

/// Collective. The result is the leader's.
Profile build_profile(const Trace& trace, const DelayCosts& costs);

/// For each path, the innermost parallel region that it lies in, or none. Waking a team counts as one.
IdVector<PathId, RegionId> parallel_regions(const Trace& trace);

}  // namespace analyzer
