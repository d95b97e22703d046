// The parts of an OTF2 archive that libotf2 writes: definitions and the anchor. Failures throw std::runtime_error.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "otf2writer/catalog.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/event_file.hpp"

struct OTF2_Archive_struct;

namespace otf2writer {

inline constexpr std::uint32_t max_ranks = 1 << 22;

struct ClockOffset {
    std::uint64_t time;
    std::int64_t offset;
};

/// The definition of a location whose event file has been closed.
Definition location_definition(Location location, const EventFile::State& file);

/// The clock offsets of the rank whose definitions `own` stands for.
std::vector<ClockOffset> clock_offsets(const Catalog& catalog, const Renumbering& own);

/// All writers of one archive must agree on this, and it must hold the longest definition.
std::uint64_t definition_chunk_size(const Catalog& unified);

/// An archive in an empty directory, from which the caller moves the files that it wants.
class Archive {
public:
    Archive(const Directory& directory, std::uint64_t chunk_size);
    Archive(const Archive&) = delete;
    Archive& operator=(const Archive&) = delete;
    ~Archive();

    /// Events keep their rank's own ids; `renumbering` tells readers the unified ones.
    void write_local_definitions(Location location, const Renumbering& renumbering,
                                 std::span<const ClockOffset> offsets);
    /// `complete` says that every message has both of its records.
    void write_global_definitions(Catalog& unified, bool complete);
    void close();

private:
    struct ErrorCapture;
    std::unique_ptr<ErrorCapture> errors_;
    OTF2_Archive_struct* archive_ = nullptr;
};

}  // namespace otf2writer
