#include "analyzer/import/otf2/location.hpp"

#include <otf2/OTF2_IdMap.h>
#include <unistd.h>

#include "analyzer/import/otf2/compact_files.hpp"

namespace analyzer {

Timer::Timer(std::uint64_t ticks_per_second) : counts_nanoseconds_(ticks_per_second == 1'000'000'000) {
    using Wide = unsigned __int128;
    constexpr Wide second = 1'000'000'000;
    const auto multiplier = [&] { return ((second << shift_) + ticks_per_second - 1) / ticks_per_second; };
    while (multiplier() > UINT64_MAX) --shift_;
    multiplier_ = static_cast<std::uint64_t>(multiplier());
    most_ticks_ =
        static_cast<std::uint64_t>(std::min<Wide>(UINT64_MAX, Wide{limits::time} * ticks_per_second / second));
}

void LocalDefinitions::read(const Archive& archive, std::uint64_t location, const Timer& timer,
                            std::vector<ClockOffset>& offsets) {
    constexpr std::uint8_t mapping_record = 5;
    constexpr std::uint8_t clock_offset_record = 6;
    const std::string path = archive.file_of(location, ".def");
    if (!archive.compact && access(path.c_str(), F_OK) != 0) return;
    RecordFile file = archive.compact ? compact_definitions(archive, location)
                                      : RecordFile(path, RecordFile::Kind::definitions, archive.definition_chunk_size);
    for (Record record; file.next(record);) {
        if (record.type == mapping_record) read_mapping(record.fields);
        if (record.type != clock_offset_record) continue;
        const Time time = timer.nanoseconds(record.fields.fixed(8));
        const std::uint64_t ticks = record.fields.number();
        const Duration offset =
            static_cast<std::int64_t>(ticks) < 0 ? -timer.nanoseconds(-ticks) : timer.nanoseconds(ticks);
        if (offsets.empty() || time > offsets.back().time) offsets.push_back({time, offset});
    }
}

void LocalDefinitions::read_mapping(Fields fields) {
    const OTF2_MappingType type = fields.byte();
    if (type >= OTF2_MAPPING_MAX) return;
    Mapping& mapping = mappings_[type];
    const std::uint64_t size = fields.number();
    const bool dense = fields.byte() == OTF2_ID_MAP_DENSE;
    for (std::uint64_t entry = 0; entry < size; ++entry) {
        const std::uint32_t first = fields.number32();
        if (dense) {
            mapping.dense.push_back(first);
        } else {
            mapping.sparse[first] = fields.number32();
        }
    }
}

}  // namespace analyzer
