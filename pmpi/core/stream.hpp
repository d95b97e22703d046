#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "otf2writer/directory.hpp"
#include "otf2writer/journal.hpp"
#include "pmpi/core/kernel_feed.hpp"
#include "pmpi/core/tap.hpp"
#include "pmpi/core/team_link.hpp"

namespace pmpi {

class Metrics;
class ProbeFeed;

/// A location's journal, kernel events and event file. Its thread and the housekeeper both drain it, under its lock.
///
/// Until MPI has started there is no rank and no directory, so the journal is in memory and the events are in a
/// temporary file. After any failure the files stay as of the last checkpoint, for recovery.
class Stream {
public:
    explicit Stream(otf2writer::DefinitionLog& log);

    /// Moves the events into the recording. A stream that is not to `keep_open` its file opens it for each write.
    void assign(const otf2writer::Directory& directory, otf2writer::Location location, bool keep_open);

    /// Has the rank's metrics merged into this stream.
    void carry(Metrics& metrics);

    /// Where the thread may write next.
    struct Room {
        otf2writer::JournalImage* image;  // null if nothing more is recorded
        std::uint64_t limit;              // of `head`
    };
    /// For the thread itself: empties the ring, and moves the journal into its file once that has a name.
    Room make_room();

    /// Merges all that has happened so far into the event file.
    /// Returns whether the kernel's feed asks for another call soon.
    bool drain();

    /// Goes on with this feed from now, and hands back the one before it.
    std::unique_ptr<KernelFeed> exchange_kernel_feed(std::unique_ptr<KernelFeed> feed);
    void set_probe_feed(std::shared_ptr<ProbeFeed> feed);
    /// Leaves open regions, and hands back the kernel feed, which is slow to close. With `close`, ends the file.
    std::unique_ptr<KernelFeed> end(bool close);

    /// Calls `look(merger, journal image, kernel feed or null)` under the lock, so it must be quick.
    template <class Look>
    void inspect(Look look) {
        const std::lock_guard lock(mutex_);
        look(std::as_const(merger_), journal_.image(), kernel_.get());
    }

    /// Nothing unless the file is ended and whole.
    std::optional<otf2writer::EventFile::State> result();

    TeamLink& team_link() { return team_link_; }

private:
    template <class Work>
    void attempt(Work work);
    void merge(bool last);
    void write(const void* data, std::size_t size, std::uint64_t offset);

    otf2writer::DefinitionLog& log_;
    TeamLink team_link_{log_};
    std::mutex mutex_;
    otf2writer::Journal journal_;
    otf2writer::Merger merger_;
    std::unique_ptr<KernelFeed> kernel_;
    std::shared_ptr<ProbeFeed> probes_;
    Metrics* metrics_ = nullptr;
    Tap tap_;
    support::Descriptor events_;
    std::string events_path_;
    std::string journal_path_;  // not empty while the journal is still to be moved there
    bool broken_ = false;
};

}  // namespace pmpi
