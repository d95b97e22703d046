#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "pmpi/core/source.hpp"

namespace pmpi {

/// In which form a process's events are kept, and where its journals are.
class Storage {
public:
    explicit Storage(Recorder& recorder) : recorder_(recorder) {}

    std::vector<Option> options();
    otf2writer::RecordingMode mode() const { return mode_; }

    /// Where a new location's events go. Null if the mode keeps none.
    std::unique_ptr<Sink> make_sink();
    /// The bytes of events that this process has stored so far.
    std::uint64_t written() const { return written_; }

    /// Makes the place for the journals. Returns `Directory::scratch`. Throws std::system_error.
    std::string open(const otf2writer::Directory& output, std::uint64_t job);
    /// Whether this process speaks for its node: the first of those that share a scratch folder, or any without one.
    bool leads_node() const { return true; }
    /// On the housekeeper.
    void tick() {}
    /// `finished` says that the recording is whole, and the journals are not needed any more.
    void close(bool /*finished*/) {}

private:
    Recorder& recorder_;
    otf2writer::RecordingMode mode_ = otf2writer::RecordingMode::trace;
    std::atomic<std::uint64_t> written_ = 0;
};

}  // namespace pmpi
