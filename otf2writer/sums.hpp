// What a thread adds up when it keeps no events. It has a fixed size, and lives in the thread's journal.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "otf2writer/merger.hpp"

namespace otf2writer {

/// The ids by which a summary tells parameters, attributes and regions apart.
struct Vocabulary {
    std::uint32_t sample, ran_instead, lost, cpu;  // parameters
    std::array<std::uint32_t, 4> files;            // the parameters whose value is a path; that of lookups first
    std::uint32_t has_leaf, duration;              // attributes
    std::uint32_t preempted;                       // a region
};

/// Ids are those of the rank's definition log, and times are nanoseconds. Recovery reads this as it is in memory, so
/// a new layout needs a new version.
struct Sums {
    static constexpr std::uint64_t current_magic = 0x31'53'4d'55'53'49'50'4d;  // "MPISUMS1": the digit is the version
    static constexpr std::size_t max_rows = 2560, max_samples = 2048, max_slots = 64, size_classes = 65;
    static constexpr std::uint64_t first_slot_length = 1 << 20;
    /// In the place of a call site, for calls on files that the recorder has summed: in the run, and before it.
    static constexpr std::uint32_t summed_site = no_id - 1, early_site = no_id - 2;

    // clang-format off
    enum class Of : std::uint32_t {
        //                 id          site        stack
        call,           // region      call site   call stack
        region,         // region
        kernel,         // region      1 inside a call
        rival,          // the name of a process that ran instead
        cpu,            // its number
        peer,           // communicator, and as the site the receiver's rank in it
        opens,          // handle      as for the call that did it
        reads,
        writes,
        syncs,
        closes,
        lookups,        // the name of the file; otherwise the same
        changes,        // making, removing and renaming
        rest,           // whatever found no room
        vacant,         // a row that has been given up
    };
    // clang-format on

    /// What has no room under its own key is added under one with `no_id` in more places.
    struct Key {
        Of of;
        std::uint32_t id, site, stack;
        bool operator==(const Key&) const = default;
    };
    struct Row {
        Key key;
        std::uint64_t count, time, bytes;
        std::uint64_t before;   // of a call: the time since the previous one
        std::uint64_t samples;  // inside it
    };
    /// CPU samples outside calls.
    struct Sample {
        std::uint32_t stack;
        std::uint32_t leaf;  // the code address below the stack; `no_id` if the stack ends in it
        std::uint64_t address;
        std::uint64_t count;
        std::uint64_t slots;  // a bit for each slot of the series that has one of them
    };
    struct Totals {
        std::uint64_t calls, bytes;
        std::uint64_t in_calls;
        std::uint64_t in_files;   // a part of that
        std::uint64_t preempted;  // outside calls
    };
    struct Visit {
        std::uint64_t enter;
        std::uint32_t row;
        std::uint32_t region;
    };

    std::uint64_t magic;
    std::uint64_t consumed;  // journal records
    TickScale scale;
    Vocabulary vocabulary;
    std::uint64_t follows_trace;  // the thread has events from before `begin`
    std::uint64_t closed;         // the ring has nothing more for it
    std::uint64_t begin, end;
    std::uint64_t last_leave;  // of a call
    std::uint64_t in_recorder, paused, paused_since;
    std::uint64_t lost;  // kernel records
    std::uint64_t kernel_since;
    std::uint32_t depth, kernel_depth;
    std::uint32_t call_depth;  // the depth inside the outermost call; 0 outside calls
    std::uint32_t last_call;   // its row, or `no_id`
    std::uint32_t file_row;    // what the current call does to a file, or `no_id`
    std::uint32_t row_count, sample_count, slot_count;
    Totals totals;
    std::uint64_t slot_length;
    std::array<Totals, max_slots> series;  // the totals at the end of each slot, whose length doubles as it fills
    std::array<Tally::Messages, size_classes> sizes;  // of messages, by the width of that number in bits
    std::array<Visit, Tally::max_depth> open;
    std::array<std::uint32_t, 16> open_kernel;  // rows
    std::array<Row, max_rows> rows;
    std::array<Sample, max_samples> samples;

    std::span<const Row> used_rows() const { return {rows.data(), row_count}; }
    std::span<const Sample> used_samples() const { return {samples.data(), sample_count}; }

    /// Whether a Summarizer can be trusted with it. Ids may still be anything.
    bool is_sound() const;
};
static_assert(sizeof(Sums) == 216'904, "a new layout needs a new version, and the old one must still be read");
static_assert(sizeof(Sums) <= sizeof(EventFile::Chunk));

/// Makes at most `limit` rows of the samples, and returns how many. Their counts keep their sum. A rare address joins a
/// neighbour with the same stack, which is nearly always in the same function. If that is not enough, rare samples
/// lose their stacks, and in the end their addresses.
std::size_t thin_samples(std::span<Sums::Sample> samples, std::size_t limit);

}  // namespace otf2writer
