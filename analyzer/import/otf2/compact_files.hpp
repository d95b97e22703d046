// A location's files, as a compact recording holds them. These throw DamagedFile.
#pragma once

#include "analyzer/import/otf2/archive.hpp"
#include "analyzer/import/otf2/record_file.hpp"

namespace analyzer {

RecordFile compact_definitions(const Archive& archive, std::uint64_t location);
RecordFile compact_events(const Archive& archive, std::uint64_t location);

}  // namespace analyzer
