// File I/O, added up by rank, file and call path.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analyzer/model/files.hpp"

namespace analyzer {

struct FileRow {
    RankId rank;
    StringId file;
    PathId path;  // of the call; none for calls that were summed
    FileAction action;
    FileOperation::Layer layer;
    bool is_early;
    bool is_collective;
    bool is_synchronous;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;  // for opens, the file's size if it is known
    Duration time = 0;
    Interval longest{};
};

/// Beneath MPI-IO, reads and writes are those that reached the C library, as far as the trace has them.
struct FileTotal {
    std::string path;
    std::vector<RankId> ranks{};
    std::uint64_t opens = 0, reads = 0, writes = 0, syncs = 0, lookups = 0;
    std::uint64_t bytes_read = 0, bytes_written = 0;
    double time = 0;  // seconds, summed over the ranks

    void add(const FileRow& row);
};

/// Of the operations that end inside the window. Files that MPI uses for its own ends are left out.
struct FileProfile {
    std::vector<FileRow> rows;     // in the order of the ranks
    std::vector<FileTotal> files;  // the costliest first
    FileTotal all{};
    FileTotal early{};  // the part of it that came before the trace's first event
};

/// Collective. The result is the leader's.
FileProfile profile_files(const Trace& trace);

/// With a sign in place of each number, so that steps and ranks make no difference.
std::string pattern_of(const std::string& path);
/// The files that the rows are of, the one with the most time first.
std::vector<StringId> files_by_time(std::span<const FileRow* const> rows);
/// "out.dat", "a.dat and b.dat", or "a.dat and 12 more files". There must be one.
std::string name_files(const Trace& trace, const std::vector<StringId>& files);
/// " It writes 1.50 GiB to out.dat.", for the calls in those paths; nothing if they move little.
std::string describe_transfers(const Trace& trace, const FileProfile& profile, const std::vector<PathId>& sorted_paths);

}  // namespace analyzer
