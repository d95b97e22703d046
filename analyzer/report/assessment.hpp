// The parts of the reports that judge a run: findings, efficiency, sections and traffic.
#pragma once

#include "analyzer/analysis.hpp"
#include "analyzer/report/json_writer.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {

/// The three costliest findings, or the verdict.
void write_findings(Page& page, const Analysis& analysis);
/// One line on efficiency, and the longest sections.
void write_efficiency(Page& page, const Efficiency& efficiency);

/// The members "findings", "healthy", "efficiency", "sections" and "traffic".
void write_assessment(JsonWriter& json, const Analysis& analysis, bool with_matrix);

}  // namespace analyzer
