// What checkpoints, restarts and lost work cost a job that ran in several segments.
#pragma once

#include "analyzer/analyses/chain/segment.hpp"

namespace analyzer {

/// The files that were written together, from the first open to the last close.
struct Checkpoint {
    Interval time;
    std::uint64_t bytes = 0;
    std::vector<std::string> files{};
    bool finished = true;
};

/// Where a segment takes up the job.
struct Resumption {
    /// How a file that was read is known to be one that was written.
    enum class Evidence : std::uint8_t { path, name, size };

    std::size_t segment;  // that wrote the checkpoint
    Time written;         // its end, in that segment
    std::vector<std::string> files;
    std::vector<std::string> read_as;  // for each of them
    Evidence evidence;
};

struct ChainLink {
    Segment segment;
    std::vector<Checkpoint> checkpoints{};
    std::optional<Resumption> resumes{};
    /// From its first event until it had read the checkpoint. The first segment has none.
    Duration restart = 0;
    /// Its work that a later segment does not build on, without the checkpoints in it.
    Duration lost = 0;
    /// Since the end of the segment before.
    std::optional<Duration> pause{};
};

/// The best time between checkpoints, and the share of all time that is then no progress.
struct IntervalAdvice {
    Duration mtbf;
    Duration interval;
    double waste;
    std::optional<double> waste_now;
};

struct Chain {
    std::vector<ChainLink> links;
    bool was_reordered = false;
    Duration length = 0;
    std::uint64_t checkpoints = 0;  // that were finished
    Duration checkpoint_time = 0;
    Duration restart = 0;
    Duration lost = 0;
    std::optional<Duration> mean_checkpoint;
    std::optional<Duration> interval;  // the mean time from a checkpoint's end to the next one's begin
    std::optional<IntervalAdvice> advice;

    /// Those that a segment resumed from.
    std::vector<std::string> files() const;
};

/// Puts the segments in the order of their dates. A checkpoint is found as the files that one writes and a later one
/// reads; writes with a like name or from the same call are then checkpoints too. Throws std::runtime_error.
Chain link_segments(std::vector<Segment> segments, std::optional<Duration> mtbf);

}  // namespace analyzer
