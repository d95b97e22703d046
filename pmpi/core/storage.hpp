#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "pmpi/core/source.hpp"

namespace pmpi {

/// For an Option, since the program may change its directory.
std::string absolute_path(const std::string& path);

class BlockWriter;
class StationLink;

/// In which form a process's events are kept, and where its journals are.
///
/// The journals are mapped, and a client that a shared file system evicts gets SIGBUS for that. So there they go to a
/// station on the node. A compact recording always has one, which spares its output all files but the node's few.
class Storage {
public:
    explicit Storage(Recorder& recorder);
    ~Storage();

    std::vector<Option> options();
    otf2writer::RecordingMode mode() const { return mode_; }

    /// Where a new location's events go. Null if the mode keeps none.
    std::unique_ptr<Sink> make_sink();
    /// The bytes of events that this process has stored so far.
    std::uint64_t written() const { return written_; }

    /// Makes the place for the journals. Returns `Directory::scratch`. Throws std::system_error.
    std::string open(const otf2writer::Directory& output, std::uint64_t job);
    /// Whether this process speaks for its node: the first of those that share a scratch folder, or any without one.
    bool leads_node() const;
    /// On the housekeeper.
    void tick();

    // The steps that finish a compact recording, once all streams have ended. They throw std::system_error.

    /// `archive` has the local definitions of these, the process's locations.
    void index_locations(std::span<const otf2writer::Location> locations, const otf2writer::Directory& archive);
    /// When all processes have done that: puts the node's files in their place, if this one leads it.
    void deliver_node();

    /// `finished` says that the recording is whole, and the journals are not needed any more.
    void close(bool finished);
    /// For a process that has only kept the node's folder open for others. The last to leave brings over what is in it.
    void leave();

private:
    void join_station(const otf2writer::Directory& output, std::uint64_t job);

    Recorder& recorder_;
    otf2writer::RecordingMode mode_ = otf2writer::RecordingMode::trace;
    std::string scratch_;
    std::atomic<std::uint64_t> written_ = 0;
    std::unique_ptr<BlockWriter> blocks_;
    std::unique_ptr<StationLink> station_;
};

}  // namespace pmpi
