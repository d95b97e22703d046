// How long each piece of work takes in a scenario.
#pragma once

#include "analyzer/core/replay/named_code.hpp"
#include "analyzer/core/replay/overlap.hpp"
#include "analyzer/core/replay/predict.hpp"
#include "analyzer/core/replay/transfers.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// A scenario, with its names looked up in a trace.
class Changes {
public:
    /// Collective. Throws UnknownRegion and UnknownCallSite.
    Changes(const Trace& trace, Symbols& symbols, const Scenario& scenario);

    /// The new time over the measured time.
    PerStep factors(const Thread& thread) const;
    /// The same for one path, as far as it does not come from samples.
    double factor(RankId rank, PathId path) const;
    /// Whether the scenario takes away that kernel region's time.
    bool removes(RegionId kernel_region, bool in_call) const;
    const OverlappedCalls& overlapped() const { return overlapped_; }
    const TransferChanges& transfers() const { return transfers_; }

private:
    struct Change {
        NamedCode code;
        IdVector<RankId, double> factors;
    };
    enum class Noise : std::uint8_t { never, outside_calls, always };

    const Trace& trace_;
    OverlappedCalls overlapped_;
    TransferChanges transfers_;
    IdVector<PathId, double> by_path_;
    std::vector<Change> changes_;
    IdVector<RegionId, Noise> noise_;  // empty unless noise is removed
};

/// Follows one thread forward, and adds up the time that it would not have spent.
class Pace {
public:
    /// Nothing changes outside `span`.
    Pace(const Trace& trace, const Changes& changes, const Thread& thread, Interval span);

    /// The thread works from now until `time`.
    void work_until(Time time);
    /// The thread waits from now until `time`, which does not advance `own_time`.
    void wait_until(Time time);
    /// The thread has entered that call, and spends what the scenario adds for its data. Null if that is unchanged.
    const TransferChange* begin_transfer(StepIndex step);

    /// In measured time.
    Time now() const { return now_; }
    /// When the thread would be at this point if it never had to wait.
    Time own_time() const;

    double saved() const { return saved_; }
    double saved_on_path() const { return saved_on_path_; }

private:
    double saving(StepIndex step, Interval piece);
    Duration noise_in(Interval piece, bool in_call);

    const Trace& trace_;
    const Changes& changes_;
    const Thread& thread_;
    Interval span_;
    PerStep factors_;
    Timeline timeline_;
    Cursor<KernelSpan> kernel_;
    ByStep<Poll> polls_;
    ByStep<TransferChange> transfers_;
    StepIndex transfer_begun_ = no_step;
    Overlaps<Interval> path_;
    std::uint64_t next_kernel_ = 0;

    Time noisy_until_ = earliest_time;
    Time now_;
    Duration waited_ = 0;
    double saved_ = 0;  // nanoseconds
    double saved_on_path_ = 0;
};

}  // namespace analyzer
