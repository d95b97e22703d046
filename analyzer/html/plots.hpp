// The data of the page's communication matrix and clock plots, cut down to what a screen can show.
#pragma once

#include "analyzer/analysis.hpp"
#include "analyzer/report/json_writer.hpp"

namespace analyzer::html {

/// The member "matrix": the index, messages and bytes of each cell that has any, with a row for each sender. In a large
/// job, a row or column stands for a block of ranks.
void write_matrix(JsonWriter& json, const Analysis& analysis);

/// The member "clock_plots". If not all fit into about `most_bytes`, it has those of the least certain clocks.
void write_clock_plots(JsonWriter& json, const Analysis& analysis, std::size_t most_bytes);

}  // namespace analyzer::html
