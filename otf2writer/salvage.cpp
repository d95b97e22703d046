#include "otf2writer/salvage.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <system_error>

#include "otf2writer/archive.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/journal.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/process_ranks.hpp"
#include "support/text.hpp"

namespace otf2writer {
namespace {

namespace property = names::rank_property;

/// A file that is there and cannot be read may be readable next time, or by another user.
struct ReadFailure {
    std::string message;

    void note(const std::runtime_error& error) {
        const auto* system = dynamic_cast<const std::system_error*>(&error);
        if (system != nullptr && system->code() != std::errc::no_such_file_or_directory) message = error.what();
    }
};

/// The valid definitions of a log, serialized; none if it cannot be read.
std::string read_log(const std::string& path, ReadFailure& failure) {
    constexpr std::uint64_t largest = 1 << 30;
    try {
        const support::Descriptor file = support::open_file(path, O_RDONLY | O_NONBLOCK);
        std::string bytes(std::min(support::file_size(file.get()), largest), '\0');
        bytes.resize(support::read_at(file.get(), bytes.data(), bytes.size(), 0));
        return std::string(DefinitionLog::body_of(bytes));
    } catch (const std::system_error& error) {
        failure.note(error);
    }
    return {};
}

EventFile::Sink sink_to(const support::Descriptor& file) {
    return [&file](const void* data, std::size_t size, std::uint64_t at) {
        support::write_at(file.get(), data, size, at);
    };
}

/// The whole chunks at the start of an event file, for when its journal cannot say how much of it is good.
EventFile::State whole_chunks(int file) {
    EventFile::State state;
    for (; state.size + EventFile::chunk_size <= support::file_size(file); state.size += EventFile::chunk_size) {
        struct [[gnu::packed]] {
            std::uint16_t mark;
            std::uint64_t first_event, last_event;
            std::uint8_t time_mark;
            std::uint64_t time;
        } start{};
        support::read_at(file, &start, sizeof start, state.size);
        if (start.first_event != state.events + 1 || start.last_event < start.first_event) break;
        if (state.events == 0) state.first_time = start.time;
        state.events = start.last_event;
        state.last_time = start.time;
    }
    return state;
}

/// Puts the events after the last whole chunk into `chunk`. Throws std::runtime_error if any are missing.
void load_last_chunk(const JournalContents& contents, const support::Descriptor& events, EventFile::Chunk& chunk) {
    const std::uint64_t size = contents.state.file.size;
    const std::uint64_t rest = size % EventFile::chunk_size;
    const std::uint64_t on_disk = events ? support::file_size(events.get()) : 0;
    if (on_disk >= (contents.state.closed != 0 ? size : size - rest + EventFile::chunk_size)) {
        support::read_at(events.get(), chunk.data(), rest, size - rest);
    } else if (on_disk >= size - rest && contents.chunk.size() >= rest) {
        std::copy_n(contents.chunk.begin(), rest, chunk.begin());
    } else {
        throw std::runtime_error("its files are cut short");
    }
}

class Salvage {
public:
    Salvage(const Directory& from, const Directory& to, bool running) : from_(from), to_(to), running_(running) {}

    std::string run() {
        const Directory::Listing listing = from_.list_journals();
        make_directories(events_.locations());
        const auto log_of = [&](std::uint32_t number) { return read_log(from_.definition_log(number), failure_); };
        for (const Placement& place : place_journals(listing, log_of)) {
            const auto& all = listing.locations;
            const auto first = std::lower_bound(all.begin(), all.end(), Location{place.number, 0});
            add_rank(place, {first, std::upper_bound(first, all.end(), Location{place.number, UINT32_MAX})});
        }
        if (ranks_.empty() && !failure_.message.empty()) throw NothingToSalvage(failure_.message);
        if (ranks_.empty()) {
            throw NothingToSalvage("no rank left a readable journal in " + from_.journals() +
                                   ": the job ended in MPI_Init, or is from a later version of mpirecord");
        }
        for (std::uint32_t rank = 0; rank < size_; ++rank) {
            if (!ranks_.contains(rank)) add_missing_rank(rank);
        }
        write_archive();
        return failure_.message;
    }

    const std::map<Location, Location>& origins() const { return origins_; }

private:
    struct Rank {
        Renumbering renumbering;
        std::vector<Location> locations;
    };

    void note(std::uint32_t rank, std::string_view name, std::string_view value) {
        catalog_.add({Kind::property, {catalog_.string(name), catalog_.string(value)}, {rank}});
    }

    /// Whether the log is that of `rank` in the same job as the others.
    bool belongs(std::uint32_t rank, const Catalog& own) {
        if (own.count(Kind::rank) != 1) return false;
        const std::vector<std::uint64_t> numbers = own.at(Kind::rank, 0).numbers;
        if (numbers[0] != rank || rank >= numbers[1] || numbers[1] > max_ranks) return false;
        if (size_ == 0) size_ = numbers[1];
        return numbers[1] == size_;
    }

    void add_rank(const Placement& place, std::span<const Location> threads) {
        // Journals first: in a running job, the log then has every definition that they use.
        std::map<Location, std::string> journals;
        for (const Location location : threads) {
            try {
                if (auto bytes = read_journal(from_.journal(location))) journals[location] = std::move(*bytes);
            } catch (const std::runtime_error& error) {
                failure_.note(error);
                journals[location] = {};
            }
        }
        journals.try_emplace({place.number, 0});

        const std::string log = place.renumber(read_log(from_.definition_log(place.number), failure_));
        std::string_view rest = log;
        Catalog own;
        const Renumbering to_own = own.merge(rest);
        if (place.first_thread == 0 ? !belongs(place.rank, own) : !ranks_.contains(place.rank)) return;
        const std::string serialized = own.serialized();
        std::string_view all = serialized;
        Rank& entry = ranks_.emplace(place.rank, Rank{to_own.then(catalog_.merge(all)), {}})->second;
        for (const auto& [name, value] : place.properties) note(place.rank, name, value);

        PerKind<std::uint32_t> defined{};
        for (std::size_t kind = 0; kind < kind_count; ++kind) defined.at(kind) = to_own.at(kind).size();
        for (const auto& [recorded, journal] : journals) {
            const Location location{place.rank, place.first_thread + recorded.thread};
            add_location(recorded, location, journal, defined);
            entry.locations.push_back(location);
            origins_[location] = recorded;
        }
    }

    std::string_view name_of(Ending ending) const {
        switch (ending) {
        case Ending::aborted: return names::ending::aborted;
        case Ending::exited: return names::ending::exited;
        case Ending::finalized: return names::ending::finalized;
        default: return running_ ? names::ending::running : names::ending::killed;
        }
    }

    void add_location(Location recorded, Location location, std::string_view journal,
                      const PerKind<std::uint32_t>& defined) {
        const auto lose = [&](const std::string& what) {
            note(location.rank, property::loss, "Thread " + std::to_string(location.thread) + " lost " + what + ".");
        };
        support::Descriptor source;
        JournalContents contents;
        // Only the journal would tell of another ending than a kill.
        std::string_view ending = running_ ? names::ending::running : names::ending::unknown;
        try {
            source = support::open_file(from_.growing_events(recorded), O_RDONLY | O_NONBLOCK);
            contents = parse_journal(journal, defined);
            ending = name_of(contents.ending);
            load_last_chunk(contents, source, *chunk_);
        } catch (const std::runtime_error& damage) {
            failure_.note(damage);
            lose(std::string("its last events: ") + damage.what());
            contents = {};
            if (source) contents.state.file = whole_chunks(source.get());
        }
        if (location.thread == 0) note(location.rank, property::ending, ending);
        if (contents.damaged_records > 0) lose("its last " + std::to_string(contents.damaged_records) + " records");
        if (contents.error != 0) lose(std::string("all events after a write failed: ") + std::strerror(contents.error));

        const std::uint64_t size = contents.state.file.size;
        // A closed file never changes, so the archive can share it.
        if (contents.state.closed != 0 && support::file_size(source.get()) == size &&
            linkat(AT_FDCWD, from_.growing_events(recorded).c_str(), AT_FDCWD, events_.events(location).c_str(),
                   AT_SYMLINK_FOLLOW) == 0) {
            catalog_.add(location_definition(location, contents.state.file));
            return;
        }
        support::Descriptor target = support::open_file(events_.events(location), O_WRONLY | O_CREAT | O_EXCL);
        copy_bytes(source.get(), target.get(), contents.state.closed != 0 ? size : size - size % EventFile::chunk_size);
        Merger merger(sink_to(target), *chunk_, contents.state);
        if (contents.state.closed == 0) {
            merger.merge_with_probes(contents.ring, contents.head, contents.state.scale, {}, {}, true);
            merger.mark_awaited(contents.awaited);
            merger.leave_all(true);
            merger.close();
        }
        target.close();
        catalog_.add(location_definition(location, merger.state().file));
    }

    void add_missing_rank(std::uint32_t rank) {
        const Location location{rank, 0};
        origins_[location] = {rank, UINT32_MAX};
        catalog_.add({Kind::rank, {catalog_.string("unknown"), catalog_.string("")}, {rank, size_, 0, 0}});
        note(rank, property::ending, names::ending::missing);
        support::Descriptor target = support::open_file(events_.events(location), O_WRONLY | O_CREAT | O_EXCL);
        catalog_.add(location_definition(location, EventFile(sink_to(target), *chunk_, {}).close()));
        target.close();
        ranks_.emplace(rank, Rank{{}, {location}});
    }

    void write_archive() {
        Archive archive(to_, definition_chunk_size(catalog_));
        for (const auto& [number, rank] : ranks_) {
            const std::vector<ClockOffset> offsets = clock_offsets(catalog_, rank.renumbering);
            for (const Location location : rank.locations) {
                archive.write_local_definitions(location, rank.renumbering, offsets);
                move_file(events_.events(location), to_.events(location));
            }
        }
        archive.write_global_definitions(catalog_, false);
        archive.close();
    }

    const Directory& from_;
    const Directory& to_;
    /// libotf2 wants to make the archive's folder itself, which it can only do when all definitions are known.
    const Directory events_{to_.path + "/events"};
    bool running_;
    std::uint32_t size_ = 0;
    std::unique_ptr<EventFile::Chunk> chunk_ = std::make_unique<EventFile::Chunk>();
    ReadFailure failure_;
    Catalog catalog_;
    std::map<Location, Location> origins_;
    std::multimap<std::uint32_t, Rank> ranks_;  // an entry for each program that a process ran
};

}  // namespace

std::string salvage(const Directory& from, const Directory& to, bool running, std::map<Location, Location>* origins) {
    Salvage work(from, to, running);
    std::string unread = work.run();
    if (origins != nullptr) *origins = work.origins();
    return unread;
}

bool written_on_another_machine(const std::string& log) {
    ReadFailure ignored;
    const std::string bytes = read_log(log, ignored);
    std::string_view rest = bytes;
    Catalog own;
    own.merge(rest);
    return own.count(Kind::rank) > 0 && own.at(Kind::rank, 0).references[1] != own.string(boot_id());
}

std::string boot_id() {
    try {
        return std::string(support::trim(support::read_file("/proc/sys/kernel/random/boot_id")));
    } catch (const std::system_error&) {
        return {};
    }
}

}  // namespace otf2writer
