// A copy of a node's station, in two files among the output's journals.
//
// Each round appends what has changed to one file. When that has grown, a new generation starts in the other, with all
// that there is. So one of the two is whole at any instant, and their size does not grow with the run.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "otf2writer/station.hpp"

namespace otf2writer {

/// Failures throw std::system_error, and the next round makes up for them.
class MirrorWriter {
public:
    /// Makes the files, or goes on with those of an earlier writer.
    MirrorWriter(Station station, const NodeFiles& files);

    /// `last` says that no process writes in the station any more.
    void copy(bool last);

private:
    struct Copied {
        std::string bytes;       // of a file that is rewritten
        std::uint64_t size = 0;  // of one that only grows
    };

    void add_changes(std::string& changes, const std::string& name, bool last);

    Station station_;
    std::string boot_id_;
    std::array<support::Descriptor, 2> files_;
    bool flushes_;
    std::uint64_t generation_ = 0;
    std::uint64_t size_ = 0;  // of the generation's file; 0 if the next round is to start another
    std::uint64_t first_size_ = 0;
    std::map<std::string, Copied> copied_;
};

/// What a mirror holds. The statuses are apart from the rest, so that watching a job reads little.
struct Mirrored {
    Station station;
    std::string boot_id;
    bool is_last = false;
    /// By name. With the statuses come the definition logs, as empty files.
    std::map<std::string, std::string> files;

    /// Throws DamagedBlock.
    void apply(std::string_view changes);
};

class MirrorReader {
public:
    /// `part` is BlockKind::journals or BlockKind::statuses.
    MirrorReader(NodeFiles files, BlockKind part) : files_(std::move(files)), part_(part) {}
    /// One for each node of a running or killed job that has a station.
    static std::vector<MirrorReader> all_in(const Directory& directory, BlockKind part);

    /// Reads what is new, as far as it is sound. Throws std::system_error.
    const Mirrored& read();
    const Mirrored& contents() const { return contents_; }
    const NodeFiles& files() const { return files_; }
    /// Whether this is the node of the station, and that is still there.
    bool can_reach_station() const;

private:
    bool read_generation(int file, std::uint64_t generation);

    NodeFiles files_;
    BlockKind part_;
    Mirrored contents_;
    std::uint64_t generation_ = 0;
    std::uint64_t offset_ = 0;
};

/// A copy of a station's file that is of one instant. Nothing if it is gone, or is still being made.
std::optional<std::string> read_station_file(const Station& station, const std::string& name);
/// The names of its journals, definition logs and statuses. The logs come last, and so define all that the rest use.
std::vector<std::string> list_station(const Station& station);

}  // namespace otf2writer
