// The reports. Each shows the same results, and computes nothing.
#pragma once

#include <string>

#include "analyzer/analysis.hpp"

namespace analyzer {

/// The leader makes these two.
std::string text_report(const Analysis& analysis);
std::string json_report(const Analysis& analysis);

/// Collective, since its tables hold every message and wait. The leader writes the file.
void write_hdf5_report(const Analysis& analysis, const std::string& path);

}  // namespace analyzer
