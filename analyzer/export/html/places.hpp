// The places in the program that the page names: call paths, source files and sampled lines.
#pragma once

#include <cstdint>

#include "analyzer/base/text/json_writer.hpp"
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
};

/// A trace may name any file, and a page gets passed around. So this reads only regular files that are named like
/// source code.
SourceText read_source(const std::string& path, const SourceSettings& sources, std::size_t most_bytes);

/// Whether the name ends as those of source files do.
bool is_named_like_source(const std::string& path);

}  // namespace analyzer::html
