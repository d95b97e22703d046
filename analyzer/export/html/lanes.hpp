// The timeline of every thread, as page/lanes.js reads it.
//
// In the terms of tracks.hpp, and with times counted from the trace's first event, a lane is:
//   - its thread id, rank, index in the rank, node, and whether it takes part in the analysis;
//   - a PieceTrack;
//   - three SpanTracks: the critical path, the kernel state, and the process that ran instead;
//   - a count of counters, each an id and a LevelTrack;
//   - a count of received messages, each with its arrival (signed, from the last one's), the time since it was sent
//     (signed), the sending thread, its bytes and its tag;
//   - an OperationTrack.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analyzer/export/html/detail.hpp"

namespace analyzer::html {

struct Lanes {
    Detail detail;
    /// An estimate of the longest window that would be kept in full.
    Duration longest_in_full = 0;
    /// On the leader.
    Bytes bytes;
    std::map<std::uint32_t, std::string> kernel_labels;
    std::map<std::uint32_t, std::string> rival_labels;  // the processes that ran instead
    std::map<std::uint32_t, std::string> file_labels;   // as many as there is room for
};

/// Collective, and all arguments must be the same on every process. The result takes at most `most_bytes`, unless a
/// few records for each thread already take more. `page_paths` numbers the call paths as the page does.
Lanes encode_lanes(const Trace& trace, const IdVector<PathId, std::uint32_t>& page_paths,
                   const std::vector<Interval>& interest, std::size_t most_bytes);

}  // namespace analyzer::html
