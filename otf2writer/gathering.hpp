#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "otf2writer/mirror.hpp"

namespace otf2writer {

/// Copies what is left in a station to its mirror, and removes the station. The caller holds the gate, and has found no
/// member. Throws std::system_error, and then the station stays.
void close_station(const Station& station, const NodeFiles& files);

/// The ranks that have a definition log, in the directory or on a node; sorted. Throws std::system_error.
std::vector<std::uint32_t> recording_ranks(const Directory& directory);

/// The journals of a running or killed job as one ordinary folder, wherever its nodes kept them.
///
/// Whole chunks of a compact recording are not unpacked. Their journals are made to look as if they began with the last
/// chunk, and `pack` joins the two parts afterwards.
class Gathering {
public:
    /// What must be copied goes into a temporary folder whose name starts with `prefix`. Throws std::runtime_error.
    Gathering(const Directory& directory, const std::string& prefix, bool running);

    const Directory& journals() const { return scratch_ ? scratch_->directory() : directory_; }

    /// For a compact recording, turns the archive that was salvaged from `journals()` into a compact one. `origins`
    /// has each of its locations, with the one that it was in the journals. Throws std::runtime_error.
    void pack(const Directory& archive, const std::map<Location, Location>& origins) const;

private:
    void find_chunks();
    void add_node(MirrorReader& mirror, bool running);
    void start_at_last_chunk(Location location);

    Directory directory_;
    std::optional<Scratch> scratch_;
    std::vector<NodeFiles> block_files_;
    std::map<std::uint64_t, std::vector<ChunkPlace>> chunks_;  // by location
    std::set<std::uint64_t> whole_;  // locations that were closed, and have all their chunks there
};

}  // namespace otf2writer
