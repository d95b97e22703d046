// What it takes to make sense of one location's events: its timer, its id mappings and its attributes.
#pragma once

#include <otf2/OTF2_GeneralDefinitions.h>

#include <array>
#include <cstdint>
#include <vector>

#include "analyzer/import/otf2/archive.hpp"
#include "analyzer/import/otf2/limits.hpp"
#include "analyzer/import/otf2/record_file.hpp"

namespace analyzer {

/// Turns timer ticks into nanoseconds, by a multiplication.
class Timer {
public:
    explicit Timer(std::uint64_t ticks_per_second);

    /// Throws limits::Exceeded for a time beyond limits::time.
    Time nanoseconds(std::uint64_t ticks) const {
        if (ticks > most_ticks_) [[unlikely]]
            limits::throw_exceeded(limits::Limit::last_time);
        if (counts_nanoseconds_) return static_cast<Time>(ticks);
        return static_cast<Time>(static_cast<unsigned __int128>(ticks) * multiplier_ >> shift_);
    }

private:
    std::uint64_t multiplier_ = 0;
    std::uint64_t most_ticks_ = 0;
    unsigned shift_ = 63;
    bool counts_nanoseconds_;
};

/// A location may number things its own way, and give tables from its ids to the global ones.
class LocalDefinitions {
public:
    /// A location need not have a definition file. Throws DamagedFile.
    void read(const Archive& archive, std::uint64_t location, const Timer& timer, std::vector<ClockOffset>& offsets);

    std::uint32_t global(OTF2_MappingType type, std::uint32_t local) const {
        const Mapping& mapping = mappings_[type];
        if (local < mapping.dense.size()) return mapping.dense[local];
        const std::uint32_t* found = mapping.sparse.find(local);
        return found ? *found : local;
    }

private:
    struct Mapping {
        std::vector<std::uint32_t> dense;
        FlatMap<std::uint64_t, std::uint32_t> sparse;
    };

    void read_mapping(Fields fields);

    std::array<Mapping, OTF2_MAPPING_MAX> mappings_;
};

/// An attribute of an event. References are as the location numbers them.
struct EventAttribute {
    std::uint32_t attribute;
    OTF2_Type type;
    std::uint64_t value;
};

inline EventAttribute read_attribute(Fields& fields) {
    EventAttribute read{fields.number32(), fields.byte(), 0};
    if (read.type > OTF2_TYPE_DOUBLE) [[likely]] {  // the id of a definition
        read.value = fields.number();
        return read;
    }
    switch (read.type) {
    case OTF2_TYPE_UINT8:
    case OTF2_TYPE_INT8: read.value = fields.byte(); break;
    case OTF2_TYPE_UINT16:
    case OTF2_TYPE_INT16: read.value = fields.fixed(2); break;
    case OTF2_TYPE_FLOAT: read.value = fields.fixed(4); break;
    case OTF2_TYPE_DOUBLE: read.value = fields.fixed(8); break;
    default: read.value = fields.number();
    }
    return read;
}

}  // namespace analyzer
