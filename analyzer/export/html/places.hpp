// The page's data beside the timeline: call paths, source files, sampled lines and plots.
#pragma once

#include <cstdint>

#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/analyses/traffic/traffic.hpp"
#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/core/clocks/clocks.hpp"
#include "analyzer/core/profile/file_profile.hpp"
#include "analyzer/core/profile/profile.hpp"
#include "analyzer/export/html/source_files.hpp"
#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer::html {

/// Templates give functions names of any length.
std::string shortened(const std::string& name);

/// Writes the members "paths", "folded_paths" and "frames", in about `most_bytes` or less. Returns each call path's
/// number in the page. If there are too many, the smallest count as their callers.
IdVector<PathId, std::uint32_t> write_places(JsonWriter& json, const Trace& trace, Symbols& symbols,
                                             const Profile& profile, SourceFiles& files, std::size_t most_bytes);

/// The member "samples": the file, the number, and the seconds on the critical path without and with callees, of the
/// lines that have the most.
void write_sampled_lines(JsonWriter& json, Symbols& symbols, const ContextProfile& contexts, SourceFiles& files);

/// The member "file_calls": for the costliest files, the places that spend the most time on each.
void write_file_calls(JsonWriter& json, const Trace& trace, const FileProfile& profile,
                      const IdVector<PathId, std::uint32_t>& page_paths);

/// The member "matrix": the index, messages and bytes of each cell that has any, with a row for each sender. In a large
/// job, a row or column stands for a block of ranks. The heaviest pairs of single ranks are listed too.
void write_matrix(JsonWriter& json, const Trace& trace, const Traffic& traffic);

/// The member "clock_plots". If not all fit into about `most_bytes`, it has those of the least certain clocks.
void write_clock_plots(JsonWriter& json, const Trace& trace, const Clocks& clocks, std::size_t most_bytes);

}  // namespace analyzer::html
