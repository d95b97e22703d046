#include "analyzer/core/replay/named_code.hpp"

#include <fmt/core.h>

#include "analyzer/core/replay/predict.hpp"
#include "analyzer/model/timeline.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

/// A function may be named without its parameters, its scope, its class or its return type.
bool is_named(std::string_view full, std::string_view name) {
    for (const std::string_view form : {full, full.substr(0, full.find('('))}) {
        if (!form.ends_with(name)) continue;
        const std::string_view before = form.substr(0, form.size() - name.size());
        if (before.empty() || before.ends_with("::") || before.ends_with(' ') || before.ends_with('.')) return true;
    }
    return false;
}

bool is_at_line(const SourceLocation& place, const std::string& name) {
    return !place.file.empty() && fmt::format("/{}:{}", place.file, place.line).ends_with("/" + name);
}

bool has_frame(const CallStack& stack, const std::string& name) {
    const bool may_be_place = name.find_first_of(":+.") != std::string::npos;
    return std::ranges::any_of(stack.frames, [&](const SourceLocation* frame) {
        if (frame->function.empty())
            return frame->name() == name || frame->brief() == name || frame->module_name() == name;
        return is_named(frame->function, name) ||
               (may_be_place && (is_at_line(*frame, name) || frame->module_name() == name));
    });
}

/// Calls `visit(SampledCode, StepIndex)` for the samples outside MPI.
template <class Visit>
void each_sample(const Trace& trace, const Thread& thread, Visit visit) {
    if (thread.steps.empty()) return;
    Timeline timeline(thread);
    for (const Instant& instant : thread.instants) {
        if (instant.parameter != trace.definitions.sample_parameter || !instant.is_string) continue;
        const StepIndex step = timeline.step_at(instant.time);
        if (!trace.region_of(timeline.path(step)).is_call()) visit(instant.code(), step);
    }
}

/// A step with this many samples has a share of its own.
constexpr int samples_of_long_step = 8;

/// Of one step, or of the short steps of a call path.
struct Stretch {
    double samples = 0;
    double named = 0;  // of the samples
    Duration time = 0;

    /// Time asleep has no samples, and is in no function. One sample more or less is chance.
    double share(Duration period) const {
        if (samples == 0 || time <= 0) return 0;
        const double running = period > 0 ? (samples + 1) * seconds(period) / seconds(time) : 1;
        return std::min(1.0, running) * named / samples;
    }
};

/// A function's file I/O is part of it, even where its other calls are not.
bool is_own_work(const Region& region) {
    return !region.is_call() || region.kind == RegionKind::file_call;
}

}  // namespace

NamedCode::NamedCode(const Trace& trace, Symbols& symbols, const std::string& name, bool with_calls)
    : trace_(trace), paths_(trace.paths.size()) {
    if (find_paths(symbols, name)) return;
    const bool is_sampled = find_samples(symbols, name);
    if (!find_callers(symbols, name, with_calls) && !is_sampled) throw UnknownRegion(name);
}

bool NamedCode::find_paths(Symbols& symbols, const std::string& name) {
    IdVector<RegionId, char> named;
    for (const Region& region : trace_.definitions.regions) named.add(is_named(region.name, name));
    const std::size_t colon = name.rfind(':');
    const bool is_line = colon != std::string::npos && colon + 1 < name.size() &&
                         name.find_first_not_of("0123456789", colon + 1) == std::string::npos;
    const bool is_description = name.find(' ') != std::string::npos;
    bool found = false;
    for (PathId id{}; number(id) < paths_.size(); id = PathId{number(id) + 1}) {
        const CallPath& path = trace_.paths[id];
        const bool inherited = path.parent != none<PathId> && holds(path.parent) && is_own_work(trace_.region_of(id));
        const bool leads_to_line = is_line && path.leads_to != none<RegionId> && path.site != none<StringId> &&
                                   is_at_line(symbols.locate(id), name);
        paths_[id] =
            named[path.region] || inherited || leads_to_line || (is_description && symbols.describe(id) == name);
        found = found || holds(id);
    }
    return found;
}

bool NamedCode::find_samples(Symbols& symbols, const std::string& name) {
    if (trace_.definitions.sample_parameter == none<ParameterId>) return false;
    FlatMap<std::uint64_t, char> seen;
    for (const Rank& rank : trace_.ranks) {
        for (const Thread& thread : rank.threads) {
            each_sample(trace_, thread, [&](SampledCode code, StepIndex) {
                if (std::exchange(seen[code.key()], 1) != 0) return;
                const bool is_leaf = code.leaf != none<StringId> && is_named(symbols.function_at(code.leaf), name);
                if (is_leaf || has_frame(symbols.stack(code), name)) samples_[code.key()] = 1;
            });
        }
    }
    return !trace_.team.all_gather(std::vector<char>(samples_.size() > 0 ? 1 : 0)).empty();
}

/// Without samples, a function is known only by the MPI calls that it makes, and stands for the code before them.
bool NamedCode::find_callers(Symbols& symbols, const std::string& name, bool with_calls) {
    const bool has_samples = trace_.definitions.sample_period_of(RankId{0}) > 0;
    bool found = false;
    for (PathId id{}; number(id) < paths_.size(); id = PathId{number(id) + 1}) {
        const bool leads_up = trace_.paths[id].leads_to != none<RegionId>;
        if ((!leads_up && !trace_.region_of(id).is_call()) || !has_frame(symbols.stack(id), name)) continue;
        paths_[id] = leads_up ? !has_samples : with_calls || is_own_work(trace_.region_of(id));
        found = true;
    }
    return found;
}

PerStep NamedCode::shares(const Thread& thread) const {
    PerStep shares;
    for (const PathId path : thread.paths) shares.by_node.add(holds(path) ? 1 : 0);
    if (samples_.size() == 0) return shares;

    std::map<StepIndex, Stretch> steps;
    each_sample(trace_, thread, [&](SampledCode code, StepIndex step) {
        ++steps[step].samples;
        steps[step].named += samples_.find(code.key()) ? 1 : 0;
    });
    Timeline timeline(thread);
    IdVector<NodeId, Stretch> nodes(thread.paths.size());
    std::erase_if(steps, [&](const auto& step) {
        if (step.second.samples >= samples_of_long_step) return false;
        nodes[timeline.node(step.first)].samples += step.second.samples;
        nodes[timeline.node(step.first)].named += step.second.named;
        return true;
    });
    const auto add_time = [&](Interval interval, int sign) {
        timeline.each_piece(interval, [&](StepIndex step, Interval piece) {
            const auto own = steps.find(step);
            (own == steps.end() ? nodes[timeline.node(step)] : own->second).time += sign * piece.length();
        });
    };
    add_time(thread.extent(), 1);
    // Time that was lost to preemption shrinks with the work.
    const Definitions& definitions = trace_.definitions;
    for (const KernelSpan& span : thread.kernel_spans) {
        if (definitions.regions[span.region].name == otf2writer::names::kernel_region::preempted)
            add_time({span.begin, span.end}, -1);
    }
    const Duration period = definitions.sample_period_of(definitions.rank_of(thread.id));
    for (std::uint32_t node = 0; node < nodes.size(); ++node)
        shares.by_node[NodeId{node}] += nodes[NodeId{node}].share(period);
    for (const auto& [step, stretch] : steps) shares.by_step[step] = stretch.share(period);
    return shares;
}

double NamedCode::time_of(const Rank& rank) const {
    double sum = 0;
    for (const Thread& thread : rank.threads) {
        if (!thread.takes_part(trace_.definitions) && !trace_.definitions.threads[thread.id].is_stream) continue;
        const PerStep parts = shares(thread);
        Timeline timeline(thread);
        timeline.each_piece({thread.start(), thread.extent().end}, [&](StepIndex step, Interval piece) {
            sum += parts.at(step, timeline.node(step)) * seconds(piece.length());
        });
    }
    return sum;
}

}  // namespace analyzer
