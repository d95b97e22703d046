// The first stage: from an OTF2 archive to columns.
#pragma once

#include <string>

#include "analyzer/model/settings.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Collective. Reads this process's share of the ranks, with their raw times. Damage to a rank's files becomes an
/// anomaly. Damage to the anchor or the global definitions throws, with one line for the user.
Trace read_trace(const Team& team, const std::string& anchor, const Settings& settings);

}  // namespace analyzer
