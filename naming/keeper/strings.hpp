// Tells a keeper the strings of a recording: from the journals while the job runs, and from the finished trace.
#pragma once

#include <cstdint>
#include <vector>

#include "naming/keeper.hpp"
#include "otf2writer/directory.hpp"

namespace naming {

class JournalStrings {
public:
    JournalStrings(otf2writer::Directory directory, std::uint32_t ranks)
        : directory_(std::move(directory)), read_so_far_(ranks) {}

    /// What is new in the logs of that many ranks, or of all if they are fewer. The ranks take turns.
    void note(std::size_t ranks, Keeper& keeper);

private:
    otf2writer::Directory directory_;
    std::vector<std::uint64_t> read_so_far_;
    std::uint32_t next_rank_ = 0;
};

/// False if the trace's definitions cannot be read.
bool note_trace_strings(const otf2writer::Directory& directory, Keeper& keeper);
/// The same for a summary. Throws std::runtime_error.
bool note_summary_strings(const otf2writer::Directory& directory, Keeper& keeper);

}  // namespace naming
