// The data of the page's communication matrix and clock plots, cut down to what a screen can show.
#pragma once

#include "analyzer/analyses/traffic/traffic.hpp"
#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/core/clocks/clocks.hpp"

namespace analyzer::html {

/// The member "matrix": the index, messages and bytes of each cell that has any, with a row for each sender. In a large
/// job, a row or column stands for a block of ranks.
void write_matrix(JsonWriter& json, const Trace& trace, const Traffic& traffic);

/// The member "clock_plots". If not all fit into about `most_bytes`, it has those of the least certain clocks.
void write_clock_plots(JsonWriter& json, const Trace& trace, const Clocks& clocks, std::size_t most_bytes);

}  // namespace analyzer::html
