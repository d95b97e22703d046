// The names with which file I/O stands in a trace. docs/trace-format.md gives their meaning.
#pragma once

#include <string_view>

namespace otf2writer::names::io {

/// The source file of the C library's regions, and the name of their I/O paradigm.
inline constexpr std::string_view posix = "POSIX";

// What OTF2 has no record for. These parameters are STRING: the file's path.
inline constexpr std::string_view lookup = "io:lookup";  // stat, access, or an open that failed
inline constexpr std::string_view change = "io:change";  // mkdir, truncate and the like
inline constexpr std::string_view remove = "io:remove";
inline constexpr std::string_view rename = "io:rename";
inline constexpr std::string_view renamed_to = "io:renamed_to";  // follows a rename that succeeded
/// UINT64: the size of the file, before the record of its first open for reading.
inline constexpr std::string_view size = "io:size";

}  // namespace otf2writer::names::io
