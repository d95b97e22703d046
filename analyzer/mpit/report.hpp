// The MPI library's part of the text and JSON reports.
#pragma once

#include <vector>

#include "analyzer/mpit/library.hpp"
#include "analyzer/report/json_writer.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {

void write_library(Page& page, const MpiLibrary& library);
/// The key "mpit".
void write_library(JsonWriter& json, const MpiLibrary& library);

void write_setting_changes(Page& page, const std::vector<SettingChange>& changes);
/// The key "settings".
void write_setting_changes(JsonWriter& json, const std::vector<SettingChange>& changes);

}  // namespace analyzer
