#pragma once

#include <deque>
#include <span>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/status.hpp"

namespace pmpi {

/// Makes a rank's status from the tallies of its threads.
///
/// Counts are summed over the threads. Shares of time and the current call are those of one thread, chosen anew for
/// each reading: the one that ended the most calls since the last, or else the first that is in a call.
class ActivityMeter {
public:
    static constexpr std::uint64_t recent_length = 2'500'000'000;

    /// Starts a reading.
    void begin(std::vector<otf2writer::DefinitionLog::NamedRegion> regions);
    /// Takes each thread in turn, always in the same order.
    void add(const otf2writer::MergeState& state, const otf2writer::Tally& tally,
             std::span<const otf2writer::Awaited> awaited);
    /// Fills in all that the tallies tell.
    void finish(std::uint64_t now, otf2writer::Status& status);

private:
    struct Reading {
        otf2writer::Activity total;  // its length is the time of the reading
        otf2writer::Activity change;
        otf2writer::Status::Doing doing{};
        std::uint64_t since = 0;
        std::uint64_t last_leave = 0;
        std::size_t call = SIZE_MAX;  // in `regions_`
        std::uint32_t site = otf2writer::no_id;
        std::vector<otf2writer::Awaited> awaited;
    };

    std::size_t find(std::uint32_t region) const;
    void add_ended(const otf2writer::Tally& tally, Reading& reading);
    void add_open(const otf2writer::MergeState& state, const otf2writer::Tally& tally, Reading& reading);

    std::vector<otf2writer::DefinitionLog::NamedRegion> regions_;
    std::vector<otf2writer::Status::Function> functions_;  // beside them
    std::vector<Reading> threads_;
    std::size_t next_thread_ = 0;
    std::uint64_t start_ = 0;
    std::deque<otf2writer::Activity> totals_;  // as of each recent reading
};

}  // namespace pmpi
