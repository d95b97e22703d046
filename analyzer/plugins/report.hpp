// The plugins' part of the text and JSON reports.
#pragma once

#include <string_view>
#include <vector>

#include "analyzer/analysis.hpp"
#include "analyzer/report/json_writer.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer::plugins {

struct ListedFinding {
    const Finding* finding;
    std::string_view plugin;  // empty for the analyzer's own
};

/// The analyzer's findings and those of all plugins, the costliest first.
std::vector<ListedFinding> all_findings(const Results& results);

void write_text(Page& page, const Analysis& analysis);
/// The member "plugins". A page has room for only the first rows of each table.
void write_json(JsonWriter& json, const std::vector<Output>& outputs, bool all_rows);

}  // namespace analyzer::plugins
