// From each thread's raw times to the common time base.
#pragma once

#include <vector>

#include "analyzer/model/ids.hpp"
#include "sync/time_map.hpp"

namespace analyzer {

struct Correction {
    /// Threads that share a clock share an index, unless the trace's own offsets are applied thread by thread.
    IdVector<ThreadId, clocksync::ClockId> index;
    std::vector<clocksync::TimeMap> models;
    std::vector<clocksync::TimeMap> repairs;  // applied after the models; empty if none was needed

    Time operator()(ThreadId thread, Time time) const {
        time = models[index[thread]](time);
        return repairs.empty() ? time : repairs[index[thread]](time);
    }

    clocksync::TimeMap map(ThreadId thread) const {
        return repairs.empty() ? models[index[thread]] : models[index[thread]].then(repairs[index[thread]]);
    }

    bool is_identity() const {
        return repairs.empty() && std::ranges::all_of(models, [](auto& map) { return map.is_identity(); });
    }
};

}  // namespace analyzer
