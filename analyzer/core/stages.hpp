// The stages from a trace's files to its profile.
#pragma once

#include <string>
#include <vector>

#include "analyzer/base/stages.hpp"

namespace analyzer {

struct TraceFile {
    std::string anchor;
    std::vector<std::string> joined{};  // the anchors of more recordings

    std::vector<std::string> all() const {
        std::vector<std::string> anchors = joined;
        anchors.insert(anchors.begin(), anchor);
        return anchors;
    }
};

/// Their inputs are a Team, a TraceFile and Settings.
void add_core_stages(Stages& stages);

}  // namespace analyzer
