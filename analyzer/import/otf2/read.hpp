// The first stage: from an OTF2 archive to columns.
#pragma once

#include <string>
#include <vector>

#include "analyzer/model/settings.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Collective. Reads this process's share of the ranks, with their raw times. Damage to a rank's files becomes an
/// anomaly. Damage to the anchor or the global definitions throws, with one line for the user. Several archives are
/// joined.
Trace read_trace(const Team& team, const std::vector<std::string>& anchors, const Settings& settings);

}  // namespace analyzer
