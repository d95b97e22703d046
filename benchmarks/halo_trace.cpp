// usage: halo-trace DIRECTORY SIDE ROUNDS
// Writes the trace of SIDE x SIDE ranks on a torus that exchange halos and then call Allreduce, as
// DIRECTORY/trace.otf2.
#include <otf2/otf2.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace {

enum Region : OTF2_RegionRef { init, finalize, irecv, isend, waitall, allreduce, compute };
constexpr std::array region_names{"MPI_Init",    "MPI_Finalize",  "MPI_Irecv", "MPI_Isend",
                                  "MPI_Waitall", "MPI_Allreduce", "compute"};
constexpr OTF2_StringRef empty = region_names.size();
constexpr OTF2_CommRef world = 0;
constexpr std::uint64_t round_length = 1'000'000;
constexpr std::uint64_t halo_bytes = 4096;

struct Job {
    std::uint32_t side;
    std::uint32_t rounds;

    std::uint32_t ranks() const { return side * side; }

    /// Opposite directions differ in their lowest bit.
    std::uint32_t neighbour(std::uint32_t rank, std::uint32_t direction) const {
        const std::uint32_t shift = direction % 2 == 0 ? 1 : side - 1;
        return direction < 2 ? rank / side * side + (rank + shift) % side : (rank + shift * side) % ranks();
    }
};

/// When a rank has done the computing of a round, which takes it between 70 and 90 per cent of the round.
std::uint64_t ready(std::uint32_t rank, std::uint32_t round) {
    std::uint64_t noise = (std::uint64_t{rank} << 32 | round) * 0x9e3779b97f4a7c15;
    noise = (noise ^ noise >> 29) * 0xbf58476d1ce4e5b9;
    return (round + 1) * round_length + round_length * 7 / 10 + (noise >> 32) % (round_length / 5);
}

void write_rank(OTF2_EvtWriter* out, const Job& job, std::uint32_t rank) {
    const auto call = [&](Region region, std::uint64_t begin, std::uint64_t end, const auto& records) {
        OTF2_EvtWriter_Enter(out, nullptr, begin, region);
        records();
        OTF2_EvtWriter_Leave(out, nullptr, end, region);
    };
    call(init, 0, round_length, [] {});
    for (std::uint32_t round = 0; round < job.rounds; ++round) {
        std::uint64_t now = ready(rank, round);
        std::uint64_t arrived = now;
        call(compute, (round + 1) * round_length, now, [] {});
        for (std::uint32_t way = 0; way < 4; ++way, now += 400) {
            const std::uint32_t peer = job.neighbour(rank, way);
            call(irecv, now, now + 100, [&] { OTF2_EvtWriter_MpiIrecvRequest(out, nullptr, now, 8 * round + way); });
            call(isend, now + 200, now + 300, [&] {
                OTF2_EvtWriter_MpiIsend(out, nullptr, now + 200, peer, world, way, halo_bytes, 8 * round + 4 + way);
            });
            arrived = std::max(arrived, ready(peer, round));
        }
        arrived += 5000;
        call(waitall, now, arrived, [&] {
            for (std::uint32_t way = 0; way < 4; ++way) {
                OTF2_EvtWriter_MpiIrecv(out, nullptr, arrived, job.neighbour(rank, way), world, way ^ 1, halo_bytes,
                                        8 * round + way);
                OTF2_EvtWriter_MpiIsendComplete(out, nullptr, arrived, 8 * round + 4 + way);
            }
        });
        const std::uint64_t end = (round + 2) * round_length;
        call(allreduce, arrived + 100, end, [&] {
            OTF2_EvtWriter_MpiCollectiveBegin(out, nullptr, arrived + 100);
            OTF2_EvtWriter_MpiCollectiveEnd(out, nullptr, end, OTF2_COLLECTIVE_OP_ALLREDUCE, world,
                                            OTF2_COLLECTIVE_ROOT_NONE, 8, 8);
        });
    }
    call(finalize, (job.rounds + 1) * round_length, (job.rounds + 2) * round_length, [] {});
}

void write_definitions(OTF2_GlobalDefWriter* out, const Job& job) {
    OTF2_GlobalDefWriter_WriteClockProperties(out, 1'000'000'000, 0, (job.rounds + 2) * round_length,
                                              OTF2_UNDEFINED_TIMESTAMP);
    for (OTF2_StringRef name = 0; name <= empty; ++name)
        OTF2_GlobalDefWriter_WriteString(out, name, name == empty ? "" : region_names[name]);
    for (OTF2_RegionRef region = 0; region < region_names.size(); ++region) {
        OTF2_GlobalDefWriter_WriteRegion(out, region, region, region, empty, OTF2_REGION_ROLE_FUNCTION,
                                         region == compute ? OTF2_PARADIGM_USER : OTF2_PARADIGM_MPI,
                                         OTF2_REGION_FLAG_NONE, empty, 0, 0);
    }
    OTF2_GlobalDefWriter_WriteSystemTreeNode(out, 0, empty, empty, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    std::vector<std::uint64_t> ranks(job.ranks());
    std::iota(ranks.begin(), ranks.end(), 0);
    for (const std::uint64_t rank : ranks) {
        OTF2_GlobalDefWriter_WriteLocationGroup(out, rank, empty, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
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

}  // namespace

int main(int argc, char** argv) {
    if (argc != 4 || std::atoi(argv[2]) < 1 || std::atoi(argv[3]) < 1) {
        std::fputs("usage: halo-trace DIRECTORY SIDE ROUNDS\n", stderr);
        return 2;
    }
    const Job job{static_cast<std::uint32_t>(std::atoi(argv[2])), static_cast<std::uint32_t>(std::atoi(argv[3]))};
    OTF2_Archive* archive = OTF2_Archive_Open(argv[1], "trace", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
                                              OTF2_CHUNK_SIZE_MAX / 4, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    const OTF2_FlushCallbacks flush{
        [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; }, nullptr};
    OTF2_Archive_SetFlushCallbacks(archive, &flush, nullptr);
    if (OTF2_Archive_SetSerialCollectiveCallbacks(archive) != OTF2_SUCCESS) return 1;
    OTF2_Archive_OpenEvtFiles(archive);
    for (std::uint32_t rank = 0; rank < job.ranks(); ++rank) {
        OTF2_EvtWriter* out = OTF2_Archive_GetEvtWriter(archive, rank);
        write_rank(out, job, rank);
        if (OTF2_Archive_CloseEvtWriter(archive, out) != OTF2_SUCCESS) return 1;
    }
    OTF2_Archive_CloseEvtFiles(archive);
    write_definitions(OTF2_Archive_GetGlobalDefWriter(archive), job);
    return OTF2_Archive_Close(archive) == OTF2_SUCCESS ? 0 : 1;
}
