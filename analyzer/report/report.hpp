// The reports. Each shows the same results, and computes nothing.
#pragma once

#include <string>

#include "analyzer/analysis.hpp"

namespace analyzer {

/// The leader makes these two.
std::string text_report(const Analysis& analysis);
/// The communication matrix can have as many entries as the square of the ranks.
std::string json_report(const Analysis& analysis, bool with_matrix = true);

/// Collective, since its tables hold every message and wait. The leader writes the file.
void write_hdf5_report(const Analysis& analysis, const std::string& path);

}  // namespace analyzer
