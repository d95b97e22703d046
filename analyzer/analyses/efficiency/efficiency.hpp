// How well a run uses its ranks: the POP hierarchy of efficiencies, and the named sections.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/core/profile/profile.hpp"

namespace analyzer {

/// Times are seconds, with everything that the section calls.
struct Section {
    std::string name;
    std::uint64_t visits = 0;  // on all ranks
    double mean = 0;           // time per rank
    double most = 0;
    double waiting = 0;        // per rank
    double imbalance = 0;      // the largest time without waiting, less the mean
    double on_path = 0;        // of the critical path
    double speedup_bound = 0;  // all useful time over `most`: the speedup over one rank if nothing else took any time
};

/// All of it is about the critical path's interval. Useful time is time outside MPI; a rank with several threads that
/// call MPI has that of the busiest.
///
///     parallel = load_balance * communication        communication = serialization * transfer
///
/// The time on an ideal network is taken as the useful time on the critical path, or of the busiest rank if that is
/// more. That needs no replay, and is a lower bound: `predict --ideal-network` also finds a path that moves.
struct Efficiency {
    Duration length = 0;       // of the interval, less what was not recorded
    double parallel = 1;       // mean useful time / length
    double load_balance = 1;   // mean / largest useful time
    double communication = 1;  // largest useful time / length
    double serialization = 1;  // largest useful time / time on an ideal network
    double transfer = 1;       // time on an ideal network / length

    std::vector<Section> sections;  // the longest first
};

/// Collective. The profile and the result are the leader's.
Efficiency measure_efficiency(const Trace& trace, const Profile& profile, const CriticalPath& path);

}  // namespace analyzer
