// How long a run would have taken if something had been different.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "analyzer/core/path/critical_path.hpp"
#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer {

struct Speedup {
    /// A region with all that it calls outside MPI, a frame of the stacks with all that it calls, or an MPI function.
    std::string name;
    double factor;  // above 0; infinity takes the code away
};

struct Scenario {
    std::vector<Speedup> speedups{};
    bool without_noise = false;             // no preemption, and no interrupts outside MPI
    bool ideal_network = false;             // communication takes no time
    Duration latency = 0;                   // added to each message, and to each level of a collective's tree
    std::vector<std::string> balanced{};    // named as for a speedup; each rank gets the mean time there
    bool shared_memory = false;             // ranks of a node synchronize, and copy nothing
    double bandwidth = 0;                   // bytes per second of each rank's link; 0 leaves transfers as they were
    std::vector<std::string> overlapped{};  // blocking calls that complete at the next MPI call instead
    bool without_io = false;                // reading and writing files takes no time
};

/// Every process throws it, with a name of the scenario that the trace does not have.
class UnknownRegion : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The same for a call that is to be overlapped.
class UnknownCallSite : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// What shared memory saves one call site, on all ranks together.
struct SavedCopies {
    std::string call_site;
    Duration time = 0;
    std::uint64_t bytes = 0;  // received there
};

/// Both lengths are from the start of the critical path to where the last rank enters MPI_Finalize.
struct Prediction {
    Duration measured = 0;
    Duration predicted = 0;
    /// What the scenario takes off the measured critical path, not counting latency.
    Duration saved_on_path = 0;
    /// Seconds that it takes off all ranks together.
    double saved_work = 0;
    std::vector<SavedCopies> copies{};      // on the leader, the longest first
    std::vector<std::string> overlapped{};  // the calls that the scenario's names stand for
};

/// Collective. Replays the run: each thread does its work at the scenario's pace, and a call goes on once the calls
/// that it depends on have been reached. All dependencies count, whether or not anyone waited, so the path may move.
Prediction predict(const Trace& trace, Symbols& symbols, const CriticalPath& critical_path, const Scenario& scenario);

}  // namespace analyzer
