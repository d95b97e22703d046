// What a trace says about kernels, copies and the host's calls beside their regions, until they are tied together.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/model/trace.hpp"

namespace analyzer {

struct DeviceNote {
    enum class Kind : std::uint8_t {
        bytes,
        stream,  // its place in Rank::threads
        // The number of a launch:
        launch,
        follows,
        awaits,
    };
    std::uint64_t value;
    StepIndex step;
    Kind kind;
};

struct DeviceNotes : RankPart {
    std::vector<Column<DeviceNote>> of_thread;  // each in the order of its steps

    void retime(const Rank& /*rank*/, const CorrectedTime& /*corrected*/) override {}
};

/// Makes the rank's DeviceWork from its timelines and its notes, which it uses up.
void tie_device_work(const Trace& trace, Rank& rank);

}  // namespace analyzer
