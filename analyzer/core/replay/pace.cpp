#include "analyzer/core/replay/pace.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstdlib>
#include <set>

#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

/// A C++ function may be named without its parameters, its scope or its return type.
bool is_named(std::string_view full, std::string_view name) {
    for (const std::string_view form : {full, full.substr(0, full.find('('))}) {
        if (!form.ends_with(name)) continue;
        const std::string_view before = form.substr(0, form.size() - name.size());
        if (before.empty() || before.ends_with("::") || before.ends_with(' ')) return true;
    }
    return false;
}

template <class Visit>
void each_sample(const Trace& trace, const Thread& thread, Visit visit) {
    if (thread.steps.empty()) return;
    Timeline timeline(thread);
    for (const Instant& instant : thread.instants) {
        if (instant.parameter != trace.definitions.sample_parameter || !instant.is_string) continue;
        const NodeId node = timeline.node(timeline.step_at(instant.time));
        if (!trace.region_of(thread.paths[node]).is_call()) visit(instant.string(), node);
    }
}

}  // namespace

Changes::Changes(const Trace& trace, Symbols& symbols, const Scenario& scenario)
    : trace_(trace), by_path_(trace_.paths.size(), 1.0) {
    for (const Speedup& speedup : scenario.speedups) {
        if (!speed_up_paths(symbols, speedup) && !speed_up_samples(symbols, speedup)) throw UnknownRegion(speedup.name);
    }
    for (std::uint32_t path = 0; path < by_path_.size() && scenario.ideal_network; ++path) {
        if (trace_.region_of(PathId{path}).does == Does::communicate) by_path_[PathId{path}] = 0;
    }
    if (!scenario.without_noise) return;
    namespace kernel = otf2writer::names::kernel_region;
    for (const Region& region : trace_.definitions.regions) {
        // Inside a call, interrupts are how the data arrives.
        const bool interrupt = region.name.starts_with(kernel::irq) || region.name.starts_with(kernel::softirq);
        noise_.add(region.name == kernel::preempted ? Noise::always : interrupt ? Noise::outside_calls : Noise::never);
    }
}

bool Changes::speed_up_paths(Symbols& symbols, const Speedup& speedup) {
    IdVector<RegionId, char> named;
    for (const Region& region : trace_.definitions.regions) named.add(is_named(region.name, speedup.name));
    const std::size_t colon = speedup.name.rfind(':');
    const bool is_line = colon != std::string::npos && colon + 1 < speedup.name.size() &&
                         speedup.name.find_first_not_of("0123456789", colon + 1) == std::string::npos;
    const auto is_at_line = [&](const CallPath& path) {
        if (path.leads_to == none<RegionId> || path.site == none<StringId>) return false;
        const SourceLocation& site = symbols.locate(path.site);
        return fmt::format("/{}:{}", site.file, site.line).ends_with("/" + speedup.name) ||
               fmt::format("{}:{}", site.file, site.line) == speedup.name;
    };

    bool found = false;
    IdVector<PathId, char> inside;
    for (const CallPath& path : trace_.paths) {
        const bool inherited =
            path.parent != none<PathId> && inside[path.parent] && !trace_.definitions.regions[path.region].is_call();
        const PathId id = inside.add(named[path.region] || inherited || (is_line && is_at_line(path)));
        if (!inside[id]) continue;
        by_path_[id] /= speedup.factor;
        found = true;
    }
    return found;
}

bool Changes::speed_up_samples(Symbols& symbols, const Speedup& speedup) {
    if (trace_.definitions.sample_parameter == none<ParameterId>) return false;
    std::vector<std::set<StringId>> by_rank(trace_.ranks.size());
    trace_.team.parallel(by_rank.size(), [&](std::size_t at) {
        for (const Thread& thread : trace_.ranks[at].threads)
            each_sample(trace_, thread, [&](StringId address, NodeId) { by_rank[at].insert(address); });
    });
    std::set<StringId> addresses;
    for (std::set<StringId>& part : by_rank) addresses.merge(part);
    std::vector<char> found;
    for (const StringId address : addresses) {
        if (!is_named(symbols.function_at(address), speedup.name)) continue;
        by_sample_.find_or_add(number(address), 1) /= speedup.factor;
        found = {1};
    }
    return !trace_.team.all_gather(found).empty();
}

IdVector<NodeId, double> Changes::factors(const Thread& thread) const {
    IdVector<NodeId, double> factors;
    for (const PathId path : thread.paths) factors.add(by_path_[path]);
    if (by_sample_.size() == 0) return factors;

    // Samples are too few to scale single steps. So a whole call path is scaled, by the share of its time on a CPU that
    // the sampled function has.
    struct Samples {
        double count = 0;
        double saved = 0;
        Duration time = 0;
    };
    IdVector<NodeId, Samples> samples(factors.size());
    each_sample(trace_, thread, [&](StringId address, NodeId node) {
        ++samples[node].count;
        if (const double* factor = by_sample_.find(number(address))) samples[node].saved += 1 - *factor;
    });
    Timeline timeline(thread);
    timeline.each_piece(thread.extent(),
                        [&](StepIndex step, Interval piece) { samples[timeline.node(step)].time += piece.length(); });
    const Definitions& definitions = trace_.definitions;
    // Time that was lost to preemption shrinks with the work, so it does not count as time off the CPU. Sleep does.
    for (const KernelSpan& span : thread.kernel_spans) {
        if (definitions.regions[span.region].name != otf2writer::names::kernel_region::preempted) continue;
        timeline.each_piece({span.begin, span.end}, [&](StepIndex step, Interval piece) {
            samples[timeline.node(step)].time -= piece.length();
        });
    }
    const auto period = static_cast<double>(definitions.sample_period_of(definitions.rank_of(thread.id)));
    for (std::uint32_t node = 0; node < factors.size(); ++node) {
        const Samples& here = samples[NodeId{node}];
        if (here.count == 0 || here.time <= 0) continue;
        const double running = period > 0 ? std::min(1.0, here.count * period / here.time) : 1;
        factors[NodeId{node}] *= 1 - running * here.saved / here.count;
    }
    return factors;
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
    double factor = factors_[node];
    if (const Poll* poll = polls_.find(step); poll && trace_.paths[path].parent != none<PathId>) {
        // Between the calls of a run of polls lies their caller's work.
        const double own = std::min(1.0, static_cast<double>(poll->between_calls) /
                                             static_cast<double>(timeline_.end_of(step) - timeline_.begin_of(step)));
        factor += own * (changes_.factor(trace_.paths[path].parent) - factor);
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
