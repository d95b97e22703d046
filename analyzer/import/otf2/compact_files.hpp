// A location's files, as a compact recording holds them. These throw DamagedFile.
#pragma once

#include "analyzer/import/otf2/archive.hpp"
#include "analyzer/import/otf2/record_file.hpp"

namespace analyzer {

RecordFile compact_definitions(const Archive& archive, std::uint64_t location);

/// A chunk that is neither a location's first nor its last, before it is read.
struct ChunkAhead {
    Interval span;    // from its first event to the next chunk's
    Interval around;  // the same, with the chunks on either side
    /// Reads its records, without their times.
    std::function<std::span<const std::uint8_t>()> outline;
};

/// The chunks for which `pass_over` is true are left out.
RecordFile compact_events(const Archive& archive, std::uint64_t location,
                          std::function<bool(const ChunkAhead&)> pass_over = {});

}  // namespace analyzer
