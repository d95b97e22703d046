// An OTF2 archive's global definitions, and the way from its ids to ours.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/model/anomalies.hpp"
#include "analyzer/model/definitions.hpp"

namespace otf2writer {
class CompactArchive;
}

namespace analyzer {

/// OTF2 ids may be sparse, and events may name ids that nothing defines.
template <class Id>
class RefMap {
public:
    /// The first definition of an id stays.
    void define(std::uint64_t ref, Id id) { ids_.find_or_add(ref, id); }
    Id operator[](std::uint64_t ref) const {
        const Id* id = ids_.find(ref);
        return id ? *id : none<Id>;
    }

private:
    FlatMap<std::uint64_t, Id> ids_;
};

/// What the reading of events needs, beside Definitions.
struct Archive {
    struct MetricMember {
        CounterId counter;
        double scale;
    };

    struct IoHandle {
        StringId file;
        bool of_mpi;
    };

    std::string stem;  // the anchor's path without ".otf2", which is also the directory of the event files
    std::shared_ptr<const otf2writer::CompactArchive> compact;  // has those files, unless it is null
    std::uint64_t first_tick = 0;                               // of any location, on the first rank's clock
    std::uint64_t event_chunk_size = 0;
    std::uint64_t definition_chunk_size = 0;

    RefMap<StringId> strings;
    RefMap<RegionId> regions;
    RefMap<ContextId> contexts;
    RefMap<RegionId> context_regions;
    RefMap<GroupId> groups;
    RefMap<CommId> communicators;
    RefMap<CommId> windows;
    RefMap<CommId> file_handles;
    RefMap<StringId> files;
    FlatMap<std::uint64_t, IoHandle> io_handles;
    RefMap<TriggerId> triggers;
    RefMap<ParameterId> parameters;
    RefMap<AttributeId> attributes;
    FlatMap<std::uint64_t, std::uint32_t> metrics;  // to an index of metric_classes
    std::vector<std::vector<MetricMember>> metric_classes;

    std::string file_of(std::uint64_t location, const char* extension) const {
        return stem + "/" + std::to_string(location) + extension;
    }
};

/// The anchor file that `path` names: the file itself, or the only one in that directory or just below it.
std::string find_anchor(const std::string& path);

/// Reads the anchor and the global definitions. Throws, with one line for the user, if they cannot be used.
Archive open_archive(const std::string& anchor, Definitions& definitions, Anomalies& anomalies);

}  // namespace analyzer
