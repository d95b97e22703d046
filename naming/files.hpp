// What can be told of a file from its name and its times.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>

namespace naming {

/// Whether the name ends as those of source files do.
bool is_named_like_source(const std::string& path);

/// Whether it is in a directory that belongs to the system's packages.
bool is_system_file(const std::string& path);

/// Whether it is a file that the user may well rebuild or delete.
bool is_users_own(const std::string& path, const struct stat& file);

/// In nanoseconds since 1970.
std::uint64_t modified_at(const struct stat& file);
/// The same, but moving another file into its place counts too.
std::uint64_t changed_at(const struct stat& file);

}  // namespace naming
