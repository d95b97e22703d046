#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "otf2writer/definitions.hpp"
#include "otf2writer/merger.hpp"
#include "otf2writer/record.hpp"
#include "support/file.hpp"

namespace otf2writer {

/// How the rank ended, as far as it could tell.
enum class Ending : std::uint32_t { unknown, aborted, exited, finalized };

/// A thread's journal, as it is in memory and on disk.
///
/// At every instant, the events up to the checkpoint's size and the ring from the checkpoint's `consumed` to `head`
/// hold each record exactly once. The last of those events are in `chunk`, unless the event file has that chunk whole.
/// Both `head` and `generation` change by a single store, made after what they stand for is in place.
struct JournalImage {
    static constexpr std::uint64_t current_magic = 0x32'4c'4e'52'4a'49'50'4d;  // "MPIJRNL2": the digit is the version
    static constexpr std::uint64_t magic_without_stacks = 0x31'4c'4e'52'4a'49'50'4d;
    static constexpr std::size_t capacity = 4096;
    static constexpr std::size_t max_awaited = 64;

    struct Checkpoint {
        MergeState state;
        std::uint64_t checksum;
    };

    std::uint64_t magic;
    std::uint64_t head;        // records written so far
    std::uint64_t generation;  // its lowest bit selects the checkpoint
    std::uint32_t error;       // the errno that ended the recording, or 0
    std::uint32_t awaited_count;
    std::array<Awaited, max_awaited> awaited;
    std::array<Checkpoint, 2> checkpoints;
    Ending ending;  // in thread 0's journal
    alignas(64) std::array<Record, capacity> ring;
    EventFile::Chunk chunk;
};
static_assert(sizeof(JournalImage) == 462'272, "a new layout needs a new version, and the old one must still be read");

/// Owns the mapping of a journal, whose address never changes. Failures throw std::system_error.
class Journal {
public:
    /// In memory alone, for the time before MPI has started.
    Journal();

    /// Goes on in a new file. No thread may store into the image meanwhile.
    void move_to(const std::string& path);

    JournalImage& image() const { return *reinterpret_cast<JournalImage*>(mapping_.data()); }

    /// Records that the event file holds all that `state` says.
    void commit(const MergeState& state);

private:
    support::Mapping mapping_;
};

/// What a journal file holds, checked so that a Merger can be trusted with it.
struct JournalContents {
    MergeState state;
    std::vector<Record> ring;
    std::uint64_t head = 0;
    std::vector<Awaited> awaited;
    int error = 0;
    Ending ending = Ending::unknown;
    std::string_view chunk{};           // as much of it as there is, inside the bytes that were parsed
    std::uint64_t damaged_records = 0;  // left out, from the first bad one on
};

/// `defined` is the number of definitions of each kind. Throws std::runtime_error if nothing can be used.
JournalContents parse_journal(std::string_view bytes, const PerKind<std::uint32_t>& defined);

/// Reads a journal that may be in use. Nothing if its thread died while making it.
std::optional<std::string> read_journal(const std::string& path);

}  // namespace otf2writer
