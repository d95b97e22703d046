// The seams of the recorder: sources bring events in through feeds, and sinks take the merged events out.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "otf2writer/directory.hpp"
#include "otf2writer/merger.hpp"
#include "pmpi/core/options.hpp"

namespace pmpi {

class Recorder;
class Thread;

/// One kind of event, with its settings and its part in the life of the process.
///
/// Every recorder has one of each, so a constructor does no work. A forked child gets a new recorder or none, and so a
/// source never sees a fork. An exception from a hook stops the recording, and the job goes on.
class Source {
public:
    explicit Source(Recorder& recorder) : recorder_(recorder) {}
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    virtual ~Source() = default;

    virtual std::vector<Option> options() { return {}; }
    /// Its lines of `mpirecord --check`.
    virtual std::string check() { return {}; }
    /// In the mpirecord command, before it becomes that program. Returns a sentence for the user, or nothing.
    virtual std::string prepare_launch(const std::string& /*program*/) { return {}; }

    /// The process has its rank and directory.
    virtual void attach() {}
    /// A location has been made, and has no events yet.
    virtual void add_location(Thread& /*thread*/) {}
    /// On the thread itself, at its first event after `attach`.
    virtual void start_thread(Thread& /*thread*/) {}
    /// The thread has ended, and another may get its location.
    virtual void end_thread(Thread& /*thread*/) {}
    /// Whether threads that only compute, and so never call the recorder, are worth a location.
    virtual bool wants_workers() { return false; }
    /// Before the constructors of libraries that have just been loaded.
    virtual void load_libraries() {}
    /// On the housekeeper, a few times a second, after all streams have been drained. True asks for the next one soon.
    virtual bool tick() { return false; }

    /// The run is over, and everything else still works.
    virtual void before_end() {}
    /// The housekeeper has stopped and the event files are about to end. Sources are told in reverse order.
    virtual void end() {}
    /// `finished` says that the trace is whole and the journals are gone.
    virtual void after_end(bool /*finished*/) {}

protected:
    Recorder& recorder_;
};

/// Where the recorder holds the source of a type.
template <class Type>
inline std::size_t source_index = SIZE_MAX;

template <class... Types>
std::vector<std::unique_ptr<Source>> make_sources(Recorder& recorder) {
    std::vector<std::unique_ptr<Source>> sources;
    ((source_index<Types> = sources.size(), sources.push_back(std::make_unique<Types>(recorder))), ...);
    return sources;
}

/// The product's list, in pmpi/sources.
std::vector<std::unique_ptr<Source>> all_sources(Recorder& recorder);

/// Records that a drain merges by time with those that the thread wrote itself. Its stream calls it under a lock.
class Feed {
public:
    virtual ~Feed() = default;

    /// The records up to `now`, in order, with times in nanoseconds. They last until the next call. The `last` read of
    /// a thread leaves the regions that are open.
    virtual std::span<const otf2writer::Record> read(const otf2writer::TickScale& now, bool last) = 0;
    /// Whether its regions hold the thread's own events, as a function's do. Otherwise they interrupt the thread.
    virtual bool encloses() const { return false; }
    /// Whether another read soon would be worth its cost.
    virtual bool is_urgent() const { return false; }
    /// The location has its number.
    virtual void assign(otf2writer::Location /*location*/) {}
};

/// Where a location's merged events go. Its stream calls it under a lock, often on the program's thread.
/// A std::system_error stops the recording, and leaves the journal as of the last drain.
class Sink {
public:
    virtual ~Sink() = default;

    /// The location has its number. A sink that is not to `keep_open` a file opens it for each write.
    virtual void assign(const otf2writer::Directory& directory, otf2writer::Location location, bool keep_open) = 0;
    /// A chunk of OTF2 records that is full, or the last, with its place in the location's event file.
    virtual void write(std::span<const std::uint8_t> chunk, std::uint64_t offset) = 0;
    /// After each drain, with the chunk that is being filled. The merger has the sums so far.
    virtual void drained(const otf2writer::Merger& /*merger*/, const otf2writer::EventFile::Chunk& /*chunk*/) {}
    virtual void close() {}
};

}  // namespace pmpi
