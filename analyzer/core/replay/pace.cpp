#include "analyzer/core/replay/pace.hpp"

#include <cmath>
#include <numeric>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

/// A rank with less than this part of the mean is taken not to run the code, so the trace cannot tell when it would.
constexpr double least_share_of_mean = 0.05;

/// Collective. What brings each rank's time in the code to the mean.
IdVector<RankId, double> balancing_factors(const Trace& trace, const NamedCode& code) {
    const std::vector<double> times = per_rank(trace, [&](const Rank& rank) { return code.time_of(rank); });
    const double mean = std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(times.size());
    IdVector<RankId, double> factors;
    for (const double time : times) factors.add(time > least_share_of_mean * mean ? mean / time : 1);
    return factors;
}

}  // namespace

Changes::Changes(const Trace& trace, Symbols& symbols, const Scenario& scenario)
    : trace_(trace),
      overlapped_(trace, symbols, scenario.overlapped),
      transfers_(trace, symbols, scenario),
      by_path_(trace_.paths.size(), 1.0) {
    for (const Speedup& speedup : scenario.speedups)
        changes_.push_back(
            {{trace, symbols, speedup.name, true}, IdVector<RankId, double>(trace.rank_count(), 1 / speedup.factor)});
    for (const std::string& name : scenario.balanced) {
        NamedCode code(trace, symbols, name, false);
        IdVector<RankId, double> factors = balancing_factors(trace, code);
        changes_.push_back({std::move(code), std::move(factors)});
    }
    for (std::uint32_t path = 0; path < by_path_.size() && scenario.ideal_network; ++path) {
        if (trace_.region_of(PathId{path}).does == Does::communicate) by_path_[PathId{path}] = 0;
    }
    for (std::uint32_t path = 0; path < by_path_.size() && scenario.without_io; ++path) {
        if (trace_.region_of(PathId{path}).does == Does::file_io) by_path_[PathId{path}] = 0;
    }
    if (!scenario.without_noise) return;
    namespace kernel = otf2writer::names::kernel_region;
    for (const Region& region : trace_.definitions.regions) {
        // Inside a call, interrupts are how the data arrives.
        const bool interrupt = region.name.starts_with(kernel::irq) || region.name.starts_with(kernel::softirq);
        noise_.add(region.name == kernel::preempted ? Noise::always : interrupt ? Noise::outside_calls : Noise::never);
    }
}

PerStep Changes::factors(const Thread& thread) const {
    PerStep factors;
    for (const PathId path : thread.paths) factors.by_node.add(by_path_[path]);
    Timeline timeline(thread);
    for (const auto& [code, by_rank] : changes_) {
        const double change = by_rank[trace_.definitions.rank_of(thread.id)] - 1;
        const PerStep shares = code.shares(thread);
        for (const auto& [step, share] : shares.by_step)
            factors.by_step.emplace(step, factors.by_node[timeline.node(step)]);
        for (auto& [step, factor] : factors.by_step) factor *= 1 + shares.at(step, timeline.node(step)) * change;
        for (std::uint32_t node = 0; node < thread.paths.size(); ++node)
            factors.by_node[NodeId{node}] *= 1 + shares.by_node[NodeId{node}] * change;
    }
    return factors;
}

double Changes::factor(RankId rank, PathId path) const {
    double product = by_path_[path];
    for (const auto& [code, by_rank] : changes_) product *= code.holds(path) ? by_rank[rank] : 1;
    return product;
}

bool Changes::removes(RegionId kernel_region, bool in_call) const {
    return !noise_.empty() && noise_[kernel_region] > (in_call ? Noise::outside_calls : Noise::never);
}

Pace::Pace(const Trace& trace, const Changes& changes, const Thread& thread, Interval span)
    : trace_(trace),
      changes_(changes),
      thread_(thread),
      span_(span),
      factors_(changes.factors(thread)),
      timeline_(thread),
      kernel_(thread.kernel_spans),
      polls_(thread.polls),
      transfers_(changes.transfers().of(thread.id)),
      path_(thread.critical_path),
      now_(thread.extent().begin) {}

Time Pace::own_time() const {
    constexpr double most = 1e18;
    return now_ - waited_ - std::llround(std::clamp(saved_, -most, most));
}

void Pace::wait_until(Time time) {
    waited_ += Interval{now_, time}.within(span_).length();
    now_ = std::max(now_, time);
}

const TransferChange* Pace::begin_transfer(StepIndex step) {
    const TransferChange* change = transfers_.find(step);
    if (change && std::exchange(transfer_begun_, step) != step) saved_ -= static_cast<double>(change->added);
    return change;
}

void Pace::work_until(Time time) {
    const Interval worked = Interval{now_, time}.within(span_);
    now_ = std::max(now_, time);
    timeline_.each_piece(worked, [&](StepIndex step, Interval piece) {
        const double saved = saving(step, piece);
        if (saved == 0) return;
        saved_ += saved;
        path_.each(piece,
                   [&](Interval part, const Interval&) { saved_on_path_ += saved * part.length() / piece.length(); });
    });
}

double Pace::saving(StepIndex step, Interval piece) {
    const NodeId node = timeline_.node(step);
    const PathId path = thread_.paths[node];
    double factor = factors_.at(step, node);
    if (const TransferChange* change = begin_transfer(step)) factor *= change->kept;
    if (const Poll* poll = polls_.find(step); poll && trace_.paths[path].parent != none<PathId>) {
        // Between the calls of a run of polls lies their caller's work.
        const double own = std::min(1.0, static_cast<double>(poll->between_calls) /
                                             static_cast<double>(timeline_.end_of(step) - timeline_.begin_of(step)));
        factor += own * (changes_.factor(trace_.definitions.rank_of(thread_.id), trace_.paths[path].parent) - factor);
    }
    const Duration noise = noise_in(piece, trace_.region_of(path).is_call());
    return static_cast<double>(noise) + static_cast<double>(piece.length() - noise) * (1 - factor);
}

Duration Pace::noise_in(Interval piece, bool in_call) {
    Duration noise = Interval{piece.begin, noisy_until_}.within(piece).length();
    for (; next_kernel_ < kernel_.size() && kernel_[next_kernel_].begin < piece.end; ++next_kernel_) {
        const KernelSpan span = kernel_[next_kernel_];
        if (span.end <= noisy_until_ || !changes_.removes(span.region, in_call)) continue;
        noise += Interval{std::max(span.begin, noisy_until_), span.end}.within(piece).length();
        noisy_until_ = span.end;
    }
    return noise;
}

}  // namespace analyzer
