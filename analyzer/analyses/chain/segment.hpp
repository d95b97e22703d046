// What `chain` keeps of one run of a restarted job: when it wrote and read which files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/base/stages.hpp"
#include "analyzer/model/ids.hpp"

namespace analyzer {

/// One rank's writes to a file or its reads of it, from the open to the close.
struct FileVisit {
    enum class Kind : std::uint8_t {
        read,
        written,
        burst,       // writes that follow each other closely, to a file that stays open for most of the run
        unfinished,  // the run was ended while the file was being written
    };

    std::string path;  // after all renames
    Interval time;
    std::uint64_t bytes;
    std::uint64_t writer;  // stands for the call stack, alike in all runs of one program; 0 if it is not known
    RankId rank;
    Kind kind;
};

/// Times count from its first event.
struct Segment {
    std::string trace;
    std::size_t ranks = 0;
    std::optional<Time> date;  // of the first event, in nanoseconds since 1970
    Duration length = 0;
    Interval work;  // from the end of MPI_Init until MPI_Finalize, or the last event
    std::string ending;
    bool has_files = false;
    std::vector<FileVisit> writes;  // by their begins
    std::vector<FileVisit> reads;   // of what it found there, and not of what it wrote itself

    bool ended_early() const;
};

/// Collective. The result is the leader's.
Segment summarize_segment(Results& results, const std::string& name);

}  // namespace analyzer
