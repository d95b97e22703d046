// Packs the intervals of one thread into few bytes, merging those that a Detail does not keep.
//
// Numbers are LEB128, signed ones zigzagged first. Times are nanoseconds. A track starts with the count of its records.
// Merging conserves the time in each state and of each label, so sums over a summary are still right.
#pragma once

#include <cstdint>
#include <map>

#include "analyzer/export/html/detail.hpp"

namespace analyzer::html {

void put(Bytes& bytes, std::uint64_t number);
void put_signed(Bytes& bytes, std::int64_t number);

/// An interval in one state and one call path.
struct Piece {
    /// A wait has the code `wait` plus its WaitKind.
    enum Code : std::uint8_t { computing, mpi, starting_or_ending, file_io, mixed, wait };

    Interval interval{};
    std::uint32_t code = computing;
    std::uint32_t path = 0;
    ThreadId cause = none<ThreadId>;  // of a wait
    /// Parts of its length. The rest is computing.
    Duration in_mpi = 0;
    Duration waiting = 0;
    Duration in_start_or_end = 0;  // or idle
    Duration in_files = 0;
};

struct Track {
    const Detail& detail_;
    Time written_;  // the origin, and then the end of the last record that counts from it
    Bytes records_{};
    std::uint64_t count_ = 0;
};

/// Pieces that follow each other without gaps. After the count comes the first one's begin, and then for each its code,
/// length and path. A wait adds its cause (signed, -1 for none). A mixed piece adds how many it stands for (signed) and
/// its four parts; its path is that of the longest.
class PieceTrack : Track {
public:
    PieceTrack(const Detail& detail, Time origin) : Track{detail, origin} {}

    void add(const Piece& piece);
    void finish(Bytes& bytes);

private:
    void flush();

    Piece pending_;
    std::int64_t merged_ = 0;
    Duration longest_ = 0;
};

/// Labelled intervals that ascend. Each has the gap before it, its length, its label, and how much of the length the
/// label does not cover. Merged intervals give one record for each label.
class SpanTrack : Track {
public:
    SpanTrack(const Detail& detail, Time origin) : Track{detail, origin}, added_(origin) {}

    /// What overlaps earlier ones is cut off.
    void add(Interval interval, std::uint32_t label = 0);
    void finish(Bytes& bytes);

private:
    void flush();

    Time added_;
    Time pending_begin_ = 0;
    std::map<std::uint32_t, Duration> pending_;
};

/// Intervals that ascend, each with the gap before it, its length, and a mean as a 32-bit float.
class LevelTrack : Track {
public:
    LevelTrack(const Detail& detail, Time origin) : Track{detail, origin}, pending_{origin, origin} {}

    void add(Interval interval, double level);
    void finish(Bytes& bytes);

private:
    void flush();

    Interval pending_;
    double integral_ = 0;
};

/// What is known of single pieces beyond their call paths. Each has its begin (signed, from the last one's), its kind,
/// its bytes and its subject. One on a device adds the time since its launch (signed).
class OperationTrack : Track {
public:
    /// The kinds before it are those of FileAction.
    static constexpr std::uint32_t on_device = 16;

    OperationTrack(const Detail& detail, Time origin) : Track{detail, origin} {}

    /// `subject` is the file's label, or one more than the thread that launched it. Returns whether it was kept.
    bool add(Interval interval, std::uint32_t kind, std::uint64_t bytes, std::uint32_t subject, Time launched = 0);
    void finish(Bytes& bytes);
};

}  // namespace analyzer::html
