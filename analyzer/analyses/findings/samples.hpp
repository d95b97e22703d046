// Names the code at fault in a program without instrumentation.
#pragma once

#include <vector>

#include "analyzer/analyses/findings/finding.hpp"

namespace analyzer {

/// Collective; the findings are the leader's. Where one blames the code that leads up to an MPI call, this looks at the
/// CPU samples there. The function in which the ranks at fault spend most more time than the others becomes its place.
void name_sampled_code(const Trace& trace, std::vector<Finding>& findings, Symbols& symbols);

}  // namespace analyzer
