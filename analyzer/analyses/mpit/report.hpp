// The MPI library's part of the comparison of two runs.
#pragma once

#include <vector>

#include "analyzer/analyses/mpit/library.hpp"
#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {

void write_setting_changes(Page& page, const std::vector<SettingChange>& changes);
/// The key "settings".
void write_setting_changes(JsonWriter& json, const std::vector<SettingChange>& changes);

}  // namespace analyzer
