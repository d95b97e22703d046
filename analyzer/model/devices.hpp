// A rank's kernels and copies, and what ties them to each other and to the host. All of it refers to steps, so it holds
// no times.
#pragma once

#include <cstdint>

#include "analyzer/model/trace.hpp"

namespace analyzer {

struct StepPlace {
    StepIndex step = no_step;
    std::uint16_t thread = 0;  // in Rank::threads

    bool exists() const { return step != no_step; }
    bool operator==(const StepPlace&) const = default;
};

/// A kernel or a copy.
struct DeviceOperation {
    std::uint64_t bytes;
    StepPlace place;
    StepPlace launch;  // the host's call, if the trace has it
};

/// `to` could not go on before `from`.
struct DeviceLink {
    enum class Kind : std::uint8_t {
        launch,           // from a call to its operation
        blocking_launch,  // the same, of a call that then waits
        unseen_launch,    // from what the host did when the operation began
        order,            // from an operation to one on another stream
        wait,             // from an operation to a call
    };
    StepPlace from;
    StepPlace to;
    Kind kind;
};

struct DeviceWork : RankPart {
    Column<DeviceOperation> operations;  // in the order of their begins
    Column<DeviceLink> links;
    std::uint64_t launches = 0;         // of kernels
    std::uint64_t synced_launches = 0;  // after which the host synchronizes before it launches anything else

    void retime(const Rank& /*rank*/, const CorrectedTime& /*corrected*/) override {}
};

}  // namespace analyzer
