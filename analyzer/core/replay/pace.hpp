// How long each piece of work takes in a scenario.
#pragma once

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/core/replay/predict.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// A scenario, with its names looked up in a trace.
class Changes {
public:
    /// Collective. Throws UnknownRegion.
    Changes(const Trace& trace, Symbols& symbols, const Scenario& scenario);

    /// For each call path of the thread, its new time over its measured time.
    IdVector<NodeId, double> factors(const Thread& thread) const;
    double factor(PathId path) const { return by_path_[path]; }
    /// Whether the scenario takes away that kernel region's time.
    bool removes(RegionId kernel_region, bool in_call) const;

private:
    bool speed_up_paths(Symbols& symbols, const Speedup& speedup);
    bool speed_up_samples(Symbols& symbols, const Speedup& speedup);

    enum class Noise : std::uint8_t { never, outside_calls, always };

    const Trace& trace_;
    IdVector<PathId, double> by_path_;
    FlatMap<std::uint64_t, double> by_sample_;  // the factors of the sampled addresses that change
    IdVector<RegionId, Noise> noise_;           // empty unless noise is removed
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
    IdVector<NodeId, double> factors_;
    Timeline timeline_;
    Cursor<KernelSpan> kernel_;
    ByStep<Poll> polls_;
    Overlaps<Interval> path_;
    std::uint64_t next_kernel_ = 0;

    Time noisy_until_ = earliest_time;
    Time now_;
    Duration waited_ = 0;
    double saved_ = 0;  // nanoseconds
    double saved_on_path_ = 0;
};

}  // namespace analyzer
