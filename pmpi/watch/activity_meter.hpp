#pragma once

#include <algorithm>
#include <deque>
#include <span>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/names.hpp"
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
    void begin(std::vector<otf2writer::DefinitionLog::NamedRegion> regions) {
        regions_ = std::move(regions);
        functions_.assign(regions_.size(), {});
        next_thread_ = 0;
    }

    /// Takes each thread in turn, always in the same order.
    void add(const otf2writer::MergeState& state, const otf2writer::Tally& tally,
             std::span<const otf2writer::Awaited> awaited) {
        Reading reading;
        reading.total.length = state.scale.time;
        add_ended(tally, reading);
        add_open(state, tally, reading);
        if (reading.doing == Doing::calling) reading.awaited.assign(awaited.begin(), awaited.end());
        if (next_thread_ == threads_.size()) threads_.emplace_back();
        Reading& last = threads_[next_thread_++];
        reading.change = reading.total.since(last.total);
        last = std::move(reading);
    }

    /// Fills in all that the tallies tell.
    void finish(std::uint64_t now, otf2writer::Status& status) {
        if (threads_.empty()) return;
        const auto claim = [](const Reading& thread) {
            return std::pair(thread.change.calls, thread.doing != Doing::computing);
        };
        const Reading& shown = *std::max_element(
            threads_.begin(), threads_.end(), [&](const Reading& a, const Reading& b) { return claim(a) < claim(b); });
        Activity counts;
        std::uint64_t last_leave = 0;
        status.threads_outside = 0;
        for (const Reading& thread : threads_) {
            counts += thread.change;
            last_leave = std::max(last_leave, thread.last_leave);
            const bool sleeps = 2 * thread.change.asleep > thread.change.length;
            if (thread.call != SIZE_MAX && thread.doing == Doing::computing && !sleeps) ++status.threads_outside;
        }

        if (totals_.empty()) start_ = now;
        Activity total = totals_.empty() ? Activity() : totals_.back();
        counts.length = between(start_ + total.length, now);
        for (const auto time :
             {&Activity::in_mpi, &Activity::preempted, &Activity::preempted_in_mpi, &Activity::asleep}) {
            counts.*time = std::min(shown.change.*time, counts.length);
        }
        totals_.push_back(total += counts);
        while (totals_.size() > 2 && total.length - totals_.front().length > recent_length) totals_.pop_front();
        status.total = total;
        status.recent = total.since(totals_.front());

        status.doing = shown.doing;
        status.doing_for = between(shown.since != 0 ? shown.since : start_, now);
        status.idle_for = between(std::max(last_leave, start_), now);
        status.call = shown.call == SIZE_MAX ? "" : regions_[shown.call].name;
        status.site = shown.site;
        status.awaited = shown.awaited;
        status.functions.clear();
        for (std::size_t at = 0; at < regions_.size(); ++at) {
            if (functions_[at].count == 0) continue;
            status.functions.push_back({regions_[at].name, functions_[at].count, functions_[at].time});
        }
    }

private:
    using Activity = otf2writer::Activity;
    using Doing = otf2writer::Status::Doing;

    /// A thread whose last poll failed longer ago than this has gone on to something else.
    static constexpr std::uint64_t longest_between_polls = 200'000'000;

    static std::uint64_t between(std::uint64_t begin, std::uint64_t end) { return end - std::min(begin, end); }

    static void add_kernel_time(std::string_view region, std::uint64_t time, std::uint64_t in_call,
                                Activity& activity) {
        namespace kernel_region = otf2writer::names::kernel_region;
        if (region == kernel_region::preempted) {
            activity.preempted += time;
            activity.preempted_in_mpi += in_call;
        } else if (region == kernel_region::blocked) {
            activity.asleep += between(in_call, time);
        }
    }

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

    std::size_t find(std::uint32_t region) const {
        const auto found = std::ranges::find_if(regions_, [&](const auto& named) { return named.id == region; });
        return found == regions_.end() ? SIZE_MAX : found - regions_.begin();
    }

    void add_ended(const otf2writer::Tally& tally, Reading& reading) {
        for (std::size_t at = 0; at < regions_.size() && regions_[at].id < tally.regions.size(); ++at) {
            const otf2writer::Tally::Total& total = tally.regions[regions_[at].id];
            if (!regions_[at].is_call) {
                add_kernel_time(regions_[at].name, total.time, total.time_in_call, reading.total);
                continue;
            }
            functions_[at].count += total.count;
            functions_[at].time += total.time;
            reading.total.calls += total.count;
            reading.total.in_mpi += total.time;
            if (total.last_leave > reading.last_leave) {
                reading.last_leave = reading.since = total.last_leave;
                reading.call = at;
            }
        }
        reading.total.calls = between(tally.failed_polls, reading.total.calls);
        reading.total.failed_polls = tally.failed_polls;
        reading.total.sent = tally.sent.count;
        reading.total.sent_bytes = tally.sent.bytes;
        reading.total.received = tally.received.count;
        reading.total.received_bytes = tally.received.bytes;
    }

    void add_open(const otf2writer::MergeState& state, const otf2writer::Tally& tally, Reading& reading) {
        const std::uint64_t now = state.scale.time;
        const bool has_polled = tally.last_poll > reading.last_leave;
        if (has_polled && between(tally.last_poll, now) < longest_between_polls) {
            reading.doing = Doing::polling;
            reading.call = find(tally.polled_region);
        }
        bool in_call = false;
        for (std::uint32_t depth = 0; depth < state.depth; ++depth) {
            const std::size_t at = find(state.open_regions[depth]);
            if (at == SIZE_MAX) continue;
            const otf2writer::Tally::Visit& visit = tally.open[depth];
            const std::uint64_t time = between(visit.enter, now);
            if (!regions_[at].is_call) {
                add_kernel_time(regions_[at].name, time, in_call ? time : 0, reading.total);
                continue;
            }
            // The region of a run of failed polls stays open, though its calls have ended.
            if (state.run.functions > 0 && depth + 1 + state.kernel_depth == state.depth) continue;
            ++functions_[at].count;
            functions_[at].time += time;
            if (!std::exchange(in_call, true)) reading.total.in_mpi += time;
            reading.site = visit.site;
            if (has_polled && state.open_regions[depth] == tally.polled_region) {
                reading.doing = Doing::polling;
            } else {
                reading.doing = Doing::calling;
                reading.since = visit.enter;
            }
            reading.call = at;
        }
    }

    std::vector<otf2writer::DefinitionLog::NamedRegion> regions_;
    std::vector<otf2writer::Status::Function> functions_;  // beside them
    std::vector<Reading> threads_;
    std::size_t next_thread_ = 0;
    std::uint64_t start_ = 0;
    std::deque<otf2writer::Activity> totals_;  // as of each recent reading
};

}  // namespace pmpi
