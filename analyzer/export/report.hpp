// The reports. Each renders what the subjects of the catalogue contribute, once Results::make_all has run.
#pragma once

#include <string>

#include "analyzer/base/stages.hpp"

namespace analyzer {

/// The leader makes these two. An abridged report lacks the communication matrix, and has only the first rows of the
/// plugins' tables.
std::string text_report(Results& results);
std::string json_report(Results& results, bool abridged = false);

/// Collective, since its tables hold every message and wait. The leader writes the file.
void write_hdf5_report(Results& results, const std::string& path);

}  // namespace analyzer
