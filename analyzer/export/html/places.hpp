// The page's data beside the timeline: call paths, source files, sampled lines and plots.
#pragma once

#include <cstdint>

#include "analyzer/analyses/traffic/traffic.hpp"
#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/core/clocks/clocks.hpp"
#include "analyzer/core/profile/profile.hpp"
#include "analyzer/export/html/html.hpp"
#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer::html {

/// Writes the members "paths", "folded_paths", "samples" and "files", in about `most_bytes` or less. Returns each call
/// path's number in the page. If there are too many, the smallest count as their callers.
IdVector<PathId, std::uint32_t> write_places(JsonWriter& json, const Trace& trace, Symbols& symbols,
                                             const Profile& profile, const SourceSettings& sources,
                                             std::size_t most_bytes);

struct SourceText {
    std::string text;
    std::string problem;  // a sentence, if there is no text
    std::string doubt{};  // a sentence, if the text may not be what was built
};

/// The text that the trace keeps, or else the file's. A trace may name any file, and a page gets passed around. So this
/// reads only regular files that are named like source code.
SourceText read_source(const std::string& path, const SourceSettings& sources, const naming::KeptNames& kept,
                       std::size_t most_bytes);

/// The member "matrix": the index, messages and bytes of each cell that has any, with a row for each sender. In a large
/// job, a row or column stands for a block of ranks.
void write_matrix(JsonWriter& json, const Trace& trace, const Traffic& traffic);

/// The member "clock_plots". If not all fit into about `most_bytes`, it has those of the least certain clocks.
void write_clock_plots(JsonWriter& json, const Trace& trace, const Clocks& clocks, std::size_t most_bytes);

}  // namespace analyzer::html
