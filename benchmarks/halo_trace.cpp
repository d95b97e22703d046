// usage: halo-trace DIRECTORY SIDE ROUNDS [SAMPLES]
// Writes the trace of SIDE x SIDE ranks on a torus that exchange halos and then call Allreduce, as
// DIRECTORY/trace.otf2. Each round may have samples, whose stacks are spread evenly over 30,000 calling contexts.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "generated_trace.hpp"

namespace {

using generated::world;

enum Region : OTF2_RegionRef { init, finalize, irecv, isend, waitall, allreduce, compute };
constexpr std::array region_names{"MPI_Init",    "MPI_Finalize",  "MPI_Irecv", "MPI_Isend",
                                  "MPI_Waitall", "MPI_Allreduce", "compute"};
constexpr std::uint64_t round_length = 1'000'000;
constexpr std::uint64_t halo_bytes = 4096;
constexpr std::uint32_t contexts = 30'000;

struct Job {
    std::uint32_t side;
    std::uint32_t rounds;
    std::uint32_t samples;

    std::uint64_t sample_period() const { return round_length * 7 / 10 / (samples + 1); }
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
        call(compute, (round + 1) * round_length, now, [&] {
            for (std::uint32_t sample = 1; sample <= job.samples; ++sample) {
                OTF2_EvtWriter_CallingContextSample(out, nullptr,
                                                    (round + 1) * round_length + sample * job.sample_period(),
                                                    ready(rank, round * job.samples + sample) % contexts, 2, 0);
            }
        });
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

}  // namespace

int main(int argc, char** argv) {
    if (argc < 4 || argc > 5 || std::atoi(argv[2]) < 1 || std::atoi(argv[3]) < 1) {
        std::fputs("usage: halo-trace DIRECTORY SIDE ROUNDS [SAMPLES]\n", stderr);
        return 2;
    }
    const Job job{static_cast<std::uint32_t>(std::atoi(argv[2])), static_cast<std::uint32_t>(std::atoi(argv[3])),
                  static_cast<std::uint32_t>(argc > 4 ? std::atoi(argv[4]) : 0)};
    generated::Trace trace{job.ranks(), 1, (job.rounds + 2) * round_length, {region_names.begin(), region_names.end()}};
    if (job.samples > 0) {
        trace.contexts = contexts;
        trace.sample_period = job.sample_period();
        for (std::uint32_t context = 0; context < contexts; ++context)
            trace.regions.push_back("simulation::Solver<double>::stage_" + std::to_string(context));
    }
    const auto write_events = [&](OTF2_EvtWriter* out, std::uint32_t rank) { write_rank(out, job, rank); };
    return generated::write(argv[1], trace, write_events) ? 0 : 1;
}
