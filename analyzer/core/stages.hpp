// The stages from a trace's files to its profile.
#pragma once

#include <string>

#include "analyzer/base/stages.hpp"

namespace analyzer {

struct TraceFile {
    std::string anchor;
};

/// Their inputs are a Team, a TraceFile and Settings.
void add_core_stages(Stages& stages);

}  // namespace analyzer
