#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/journal.hpp"
#include "pmpi/core/source.hpp"

namespace otf2writer {
class Summarizer;
struct Sums;
struct Vocabulary;
}  // namespace otf2writer

namespace pmpi {

/// Merges a location's journal with its feeds, into its sinks. Its thread and the housekeeper both drain it, under its
/// lock.
///
/// Until the process has attached there is no rank and no directory, so the journal is in memory. After any failure the
/// files stay as of the last checkpoint, for recovery.
///
/// A stream may end its events and go on as a summary. Its sums then take the place of the journal's chunk.
class Stream {
public:
    explicit Stream(otf2writer::DefinitionLog& log);
    ~Stream();

    /// Before the first event.
    void add_sink(std::unique_ptr<Sink> sink) { sinks_.push_back(std::move(sink)); }
    /// Before the first event. `is_due` is asked after each drain, under the lock, until it gives a vocabulary.
    void summarize_when(std::function<const otf2writer::Vocabulary*()> is_due, bool keeps_events) {
        summary_is_due_ = std::move(is_due);
        keeps_events_ = keeps_events;
    }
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

    /// Calls `look(merge state, tally, journal image)` under the lock, so it must be quick.
    template <class Look>
    void inspect(Look look) {
        const std::lock_guard lock(mutex_);
        if (!summarizer_) return look(merger_.state(), merger_.tally(), journal_.image());
        otf2writer::MergeState state;
        const otf2writer::Tally tally = describe_sums(state);
        look(std::as_const(state), tally, journal_.image());
    }

    /// Nothing unless the file is ended and whole.
    std::optional<otf2writer::EventFile::State> result();
    /// A copy; null unless it has gone on as a summary.
    std::unique_ptr<otf2writer::Sums> sums();

private:
    template <class Work>
    void attempt(Work work);
    void merge(bool last, const Feed* ending = nullptr);
    void commit();
    void close_events();
    void begin_summary(const otf2writer::Vocabulary& vocabulary);
    otf2writer::Tally describe_sums(otf2writer::MergeState& state) const;

    otf2writer::DefinitionLog& log_;
    std::mutex mutex_;
    otf2writer::Journal journal_;
    otf2writer::Merger merger_;
    std::function<const otf2writer::Vocabulary*()> summary_is_due_;
    std::unique_ptr<otf2writer::Summarizer> summarizer_;  // in place of the merger, which is closed then
    bool keeps_events_ = true;
    std::vector<std::shared_ptr<Feed>> feeds_;
    std::vector<std::unique_ptr<Sink>> sinks_;
    std::optional<otf2writer::Location> location_;
    std::string journal_path_;  // not empty while the journal is still to be moved there
    bool broken_ = false;
    bool closed_ = false;
};

}  // namespace pmpi
