// Writes a trace of single-threaded ranks through libotf2, one rank at a time.
#pragma once

#include <otf2/otf2.h>

#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

namespace generated {

inline constexpr OTF2_CommRef world = 0;

struct Trace {
    std::uint32_t ranks;
    std::uint32_t nodes;  // which the ranks are dealt to in turn
    std::uint64_t length;
    std::vector<std::string> regions;  // by their ids
    /// Parameter 0 is mpirecord's note of a successful probe, with attributes 0 to 2: peer, tag and communicator.
    bool has_probes = false;
    /// The last regions are also calling contexts, numbered from 0, each of which calls three others. Generator 0
    /// samples them with the period.
    std::uint32_t contexts = 0;
    std::uint64_t sample_period = 0;
};

inline void write_definitions(OTF2_GlobalDefWriter* out, const Trace& trace) {
    OTF2_GlobalDefWriter_WriteClockProperties(out, 1'000'000'000, 0, trace.length, OTF2_UNDEFINED_TIMESTAMP);
    OTF2_StringRef strings = 0;
    const auto string = [&](const std::string& text) {
        OTF2_GlobalDefWriter_WriteString(out, strings, text.c_str());
        return strings++;
    };
    const OTF2_StringRef empty = string("");
    for (OTF2_RegionRef region = 0; region < trace.regions.size(); ++region) {
        const OTF2_StringRef name = string(trace.regions[region]);
        const bool is_mpi = trace.regions[region].starts_with("MPI_");
        OTF2_GlobalDefWriter_WriteRegion(out, region, name, name, empty, OTF2_REGION_ROLE_FUNCTION,
                                         is_mpi ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_USER, OTF2_REGION_FLAG_NONE, empty,
                                         0, 0);
    }
    for (OTF2_CallingContextRef context = 0; context < trace.contexts; ++context) {
        OTF2_GlobalDefWriter_WriteCallingContext(out, context, trace.regions.size() - trace.contexts + context,
                                                 OTF2_UNDEFINED_SOURCE_CODE_LOCATION,
                                                 context == 0 ? OTF2_UNDEFINED_CALLING_CONTEXT : (context - 1) / 3);
    }
    if (trace.contexts > 0) {
        OTF2_GlobalDefWriter_WriteInterruptGenerator(out, 0, string("timer"), OTF2_INTERRUPT_GENERATOR_MODE_TIME,
                                                     OTF2_BASE_DECIMAL, -9, trace.sample_period);
    }
    if (trace.has_probes) {
        OTF2_GlobalDefWriter_WriteParameter(out, 0, string("mpirecord:probed"), OTF2_PARAMETER_TYPE_STRING);
        OTF2_GlobalDefWriter_WriteAttribute(out, 0, string("PEER"), empty, OTF2_TYPE_UINT32);
        OTF2_GlobalDefWriter_WriteAttribute(out, 1, string("TAG"), empty, OTF2_TYPE_UINT32);
        OTF2_GlobalDefWriter_WriteAttribute(out, 2, string("COMMUNICATOR"), empty, OTF2_TYPE_COMM);
    }
    for (std::uint32_t node = 0; node < trace.nodes; ++node) {
        const OTF2_StringRef name = trace.nodes == 1 ? empty : string("node" + std::to_string(node));
        OTF2_GlobalDefWriter_WriteSystemTreeNode(out, node, name, empty, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    }
    std::vector<std::uint64_t> ranks(trace.ranks);
    std::iota(ranks.begin(), ranks.end(), 0);
    for (const std::uint64_t rank : ranks) {
        OTF2_GlobalDefWriter_WriteLocationGroup(out, rank, empty, OTF2_LOCATION_GROUP_TYPE_PROCESS, rank % trace.nodes,
                                                OTF2_UNDEFINED_LOCATION_GROUP);
        OTF2_GlobalDefWriter_WriteLocation(out, rank, empty, OTF2_LOCATION_TYPE_CPU_THREAD, 0, rank);
    }
    for (const OTF2_GroupRef group : {0, 1}) {
        OTF2_GlobalDefWriter_WriteGroup(out, group, empty,
                                        group == 0 ? OTF2_GROUP_TYPE_COMM_LOCATIONS : OTF2_GROUP_TYPE_COMM_GROUP,
                                        OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, ranks.size(), ranks.data());
    }
    OTF2_GlobalDefWriter_WriteComm(out, world, empty, 1, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
}

/// Writes `directory`/trace.otf2, and returns whether that worked.
inline bool write(const char* directory, const Trace& trace,
                  const std::function<void(OTF2_EvtWriter*, std::uint32_t rank)>& write_rank) {
    OTF2_Archive* archive = OTF2_Archive_Open(directory, "trace", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                              OTF2_CHUNK_SIZE_MAX / 4, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    const OTF2_FlushCallbacks flush{
        [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; }, nullptr};
    OTF2_Archive_SetFlushCallbacks(archive, &flush, nullptr);
    if (OTF2_Archive_SetSerialCollectiveCallbacks(archive) != OTF2_SUCCESS) return false;
    OTF2_Archive_OpenEvtFiles(archive);
    for (std::uint32_t rank = 0; rank < trace.ranks; ++rank) {
        OTF2_EvtWriter* out = OTF2_Archive_GetEvtWriter(archive, rank);
        write_rank(out, rank);
        if (OTF2_Archive_CloseEvtWriter(archive, out) != OTF2_SUCCESS) return false;
    }
    OTF2_Archive_CloseEvtFiles(archive);
    write_definitions(OTF2_Archive_GetGlobalDefWriter(archive), trace);
    return OTF2_Archive_Close(archive) == OTF2_SUCCESS;
}

}  // namespace generated
