#pragma once

#include "analyzer/analysis.hpp"
#include "analyzer/report/json_writer.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {

void write_threads(Page& page, const Analysis& analysis);
/// The keys "openmp" and "other_threads".
void write_threads(JsonWriter& json, const Analysis& analysis);

}  // namespace analyzer
