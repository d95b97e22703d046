#pragma once

#include <string>

#include "analyzer/model/settings.hpp"
#include "analyzer/model/trace.hpp"
#include "naming/archive_names.hpp"

namespace analyzer {

/// Collective. The names that the trace keeps, once the leader has waited for them or added those that were lacking.
naming::ArchiveNames complete_names(const Trace& trace, const std::vector<std::string>& anchors,
                                    const Settings& settings);

}  // namespace analyzer
