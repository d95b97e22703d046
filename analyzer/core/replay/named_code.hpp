// The part of a trace that a name in a scenario stands for.
#pragma once

#include <map>
#include <string>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer {

/// A number for each step of a thread: that of its call path, unless the step has one of its own.
struct PerStep {
    IdVector<NodeId, double> by_node;
    std::map<StepIndex, double> by_step{};

    double at(StepIndex step, NodeId node) const {
        const auto found = by_step.find(step);
        return found == by_step.end() ? by_node[node] : found->second;
    }
};

/// Whole call paths where the trace measures the code, and else the samples that have it on their stacks.
class NamedCode {
public:
    /// Collective. Throws UnknownRegion. `with_calls` adds the MPI calls that have the name on their stacks.
    NamedCode(const Trace& trace, Symbols& symbols, const std::string& name, bool with_calls);

    bool holds(PathId path) const { return paths_[path] != 0; }

    /// The part of the time that is in this code. A short step has too few samples to tell, and so is like the other
    /// short steps of its call path.
    PerStep shares(const Thread& thread) const;
    /// The seconds that the rank's threads spend in it.
    double time_of(const Rank& rank) const;

private:
    bool find_paths(Symbols& symbols, const std::string& name);
    bool find_samples(Symbols& symbols, const std::string& name);
    bool find_callers(Symbols& symbols, const std::string& name, bool with_calls);

    const Trace& trace_;
    IdVector<PathId, char> paths_;
    FlatMap<std::uint64_t, char> samples_;  // by SampledCode::key
};

}  // namespace analyzer
