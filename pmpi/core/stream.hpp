#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/journal.hpp"
#include "pmpi/core/source.hpp"

namespace pmpi {

/// Merges a location's journal with its feeds, into its sinks. Its thread and the housekeeper both drain it, under its
/// lock.
///
/// Until the process has attached there is no rank and no directory, so the journal is in memory. After any failure the
/// files stay as of the last checkpoint, for recovery.
class Stream {
public:
    explicit Stream(otf2writer::DefinitionLog& log);

    /// Before the first event.
    void add_sink(std::unique_ptr<Sink> sink) { sinks_.push_back(std::move(sink)); }
    /// Reads `old` for the last time, and goes on with `feed` from there. Either may be null.
    void replace_feed(const Feed* old, std::shared_ptr<Feed> feed);
    void add_feed(std::shared_ptr<Feed> feed) { replace_feed(nullptr, std::move(feed)); }

    /// Moves the events into the recording.
    void assign(const otf2writer::Directory& directory, otf2writer::Location location, bool keep_open);

    /// Where the thread may write next.
    struct Room {
        otf2writer::JournalImage* image;  // null if nothing more is recorded
        std::uint64_t limit;              // of `head`
    };
    /// For the thread itself: empties the ring, and moves the journal into its file once that has a name.
    Room make_room();

    /// Merges all that has happened so far. Returns whether a feed asks for another call soon.
    bool drain();

    /// Leaves open regions. With `close`, ends the file.
    void end(bool close);

    /// Calls `look(merger, journal image)` under the lock, so it must be quick.
    template <class Look>
    void inspect(Look look) {
        const std::lock_guard lock(mutex_);
        look(std::as_const(merger_), journal_.image());
    }

    /// Nothing unless the file is ended and whole.
    std::optional<otf2writer::EventFile::State> result();

private:
    template <class Work>
    void attempt(Work work);
    void merge(bool last, const Feed* ending = nullptr);

    otf2writer::DefinitionLog& log_;
    std::mutex mutex_;
    otf2writer::Journal journal_;
    otf2writer::Merger merger_;
    std::vector<std::shared_ptr<Feed>> feeds_;
    std::vector<std::unique_ptr<Sink>> sinks_;
    std::optional<otf2writer::Location> location_;
    std::string journal_path_;  // not empty while the journal is still to be moved there
    bool broken_ = false;
};

}  // namespace pmpi
