// Where a recording keeps the names of its code, and what the ranks and recovery do for that. naming/ does the rest.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "otf2writer/directory.hpp"

namespace otf2writer {

/// They are in the folder of the journals while the job runs, and in that of the locations afterwards.
struct NamesFolder {
    std::string path;

    std::string file() const { return path + "/names"; }
    /// Hard links to the user's binaries, until their names are in `file()`.
    std::string held() const { return path + "/held"; }
};

/// The file starts with this line, which holds the version of the format. Its records are serialized definitions of
/// strings, whose first number is one of these.
inline constexpr std::string_view names_heading = "mpirecord names 1\n";
enum class NamesRecord : std::uint8_t { start, addresses, source, progress };

/// The keeper finds its connection to rank 0 here.
inline constexpr int keeper_connection = 3;

/// Makes the file, without names, and the folder of links. Throws std::system_error.
void begin_names(const NamesFolder& folder, bool with_source);

/// Gives another trace of the same run a copy of the names, if there are any and it can be made.
void copy_names(const NamesFolder& from, const NamesFolder& to);

/// What stands for the build id of a file that has none: its size and the time of its last change.
std::string stand_in_build_id(const struct stat& file);

}  // namespace otf2writer
