// What was lost, doubtful or absent in a trace. Every report shows it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/model/ids.hpp"

namespace analyzer {

enum class Severity : std::uint8_t {
    loss,     // the report is marked incomplete
    warning,  // some figures may be wrong
    note,     // the trace lacks something
};

/// Declare each kind once, as a constexpr beside the code that finds it.
struct AnomalyKind {
    std::string_view name;  // in the JSON; it never changes
    Severity severity;
    std::string_view message;  // a sentence; the report adds the count and the ranks
};

/// The anomalies of one rank, or of the trace as a whole.
class Anomalies {
public:
    struct Entry {
        const AnomalyKind* kind;
        std::uint64_t count;
        std::string detail;
    };

    /// A count of zero adds nothing. `detail` follows the kind's message, and each different one gets its own line.
    void add(const AnomalyKind& kind, std::uint64_t count = 1, std::string_view detail = {});

    const std::vector<Entry>& entries() const { return entries_; }

private:
    std::vector<Entry> entries_;
};

/// One line of the report.
struct Anomaly {
    std::string kind;
    Severity severity;
    std::uint64_t count;
    std::vector<RankId> ranks;  // ascending; empty if it concerns the whole trace
    std::string message;
};

/// The anomalies that the stages so far have found, so a command asks for this last.
struct AnomalyReport {
    std::vector<Anomaly> list;
    bool complete = true;  // nothing was lost
};

struct Trace;

/// Collective. The anomalies of the trace and of all ranks, gravest first, on the leader.
std::vector<Anomaly> collect_anomalies(const Trace& trace);

/// "rank 3" or "ranks 0-2, 7", cut short if long. The ranks must ascend.
std::string name_ranks(const std::vector<RankId>& ranks);

}  // namespace analyzer
