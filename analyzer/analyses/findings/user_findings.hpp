// What the patterns that users write have found.
#pragma once

#include "analyzer/analyses/findings/finding.hpp"

namespace analyzer {

/// The variant of each such finding. Its kind is the stem of the pattern's file.
inline constexpr std::string_view user_variant = "sql";

/// They claim no lost time, so their costs may overlap with any other finding's.
struct UserFindings {
    std::vector<Finding> list;  // the costliest first
};

}  // namespace analyzer
