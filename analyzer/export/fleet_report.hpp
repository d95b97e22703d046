// The reports on a fleet of jobs, and the page of a summary.
#pragma once

#include <string>

#include "analyzer/analyses/fleet/fleet.hpp"
#include "analyzer/base/stages.hpp"

namespace analyzer {

std::string fleet_text(const Fleet& fleet);
std::string fleet_json(const Fleet& fleet);
std::string fleet_page(const Fleet& fleet);

/// The leader makes it, once Results::make_all has run.
std::string summary_page(Results& results);

}  // namespace analyzer
