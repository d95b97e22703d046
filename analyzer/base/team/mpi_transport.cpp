// The transport over MPI, built as one module for each MPI library.
#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "analyzer/base/team/transport.hpp"

namespace analyzer {
namespace {

class MpiTransport final : public Transport {
public:
    MpiTransport() {
        int provided = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
        MPI_Comm_rank(MPI_COMM_WORLD, &process_);
        MPI_Comm_size(MPI_COMM_WORLD, &processes_);
    }
    ~MpiTransport() override { MPI_Finalize(); }

    std::size_t process() const override { return process_; }
    std::size_t processes() const override { return processes_; }

    std::vector<Bytes> exchange(std::vector<Bytes> outgoing) override {
        return transfer([&](int peer) -> const Bytes& { return outgoing[peer]; });
    }

    std::vector<Bytes> all_gather(const Bytes& mine) override {
        const std::uint64_t size = mine.size();
        std::vector<std::uint64_t> sizes(processes_);
        MPI_Allgather(&size, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD);
        const std::uint64_t total = std::accumulate(sizes.begin(), sizes.end(), std::uint64_t{0});
        if (total > piece) return transfer([&](int /*peer*/) -> const Bytes& { return mine; });

        const std::vector<int> counts(sizes.begin(), sizes.end());
        std::vector<int> offsets(processes_);
        std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), 0);
        Bytes all(total, '\0');
        MPI_Allgatherv(mine.data(), counts[process_], MPI_BYTE, all.data(), counts.data(), offsets.data(), MPI_BYTE,
                       MPI_COMM_WORLD);
        std::vector<Bytes> parts(processes_);
        for (int peer = 0; peer < processes_; ++peer) parts[peer] = all.substr(offsets[peer], counts[peer]);
        return parts;
    }

    Bytes broadcast(Bytes bytes, std::size_t from) override {
        const auto root = static_cast<int>(from);
        std::uint64_t size = bytes.size();
        MPI_Bcast(&size, 1, MPI_UINT64_T, root, MPI_COMM_WORLD);
        bytes.resize(size);
        for (std::size_t at = 0; at < size; at += piece)
            MPI_Bcast(bytes.data() + at, static_cast<int>(std::min(piece, size - at)), MPI_BYTE, root, MPI_COMM_WORLD);
        return bytes;
    }

    void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

private:
    /// Counts in MPI are ints, so longer data travels in pieces.
    static constexpr std::size_t piece = std::size_t{1} << 30;

    template <class Outgoing>
    std::vector<Bytes> transfer(Outgoing outgoing) const {
        std::vector<std::uint64_t> sending(processes_);
        std::vector<std::uint64_t> receiving(processes_);
        for (int peer = 0; peer < processes_; ++peer) sending[peer] = outgoing(peer).size();
        MPI_Alltoall(sending.data(), 1, MPI_UINT64_T, receiving.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD);

        std::vector<Bytes> incoming(processes_);
        std::vector<MPI_Request> requests;
        for (int peer = 0; peer < processes_; ++peer) {
            incoming[peer].resize(receiving[peer]);
            for (std::size_t at = 0; at < receiving[peer]; at += piece) {
                MPI_Irecv(incoming[peer].data() + at, static_cast<int>(std::min(piece, receiving[peer] - at)), MPI_BYTE,
                          peer, 0, MPI_COMM_WORLD, &requests.emplace_back());
            }
            for (std::size_t at = 0; at < sending[peer]; at += piece) {
                MPI_Isend(outgoing(peer).data() + at, static_cast<int>(std::min(piece, sending[peer] - at)), MPI_BYTE,
                          peer, 0, MPI_COMM_WORLD, &requests.emplace_back());
            }
        }
        std::vector<MPI_Status> statuses(requests.size());
        MPI_Waitall(static_cast<int>(requests.size()), requests.data(), statuses.data());
        return incoming;
    }

    int process_ = 0;
    int processes_ = 1;
};

}  // namespace
}  // namespace analyzer

analyzer::Transport* mpianalyze_start_transport_v2() {
    return new analyzer::MpiTransport;
}
