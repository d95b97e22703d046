#pragma once

#include <ctime>

#include "pmpi/job/peers.hpp"
#include "pmpi/mpi/library.hpp"

namespace pmpi {

/// Peers on a duplicate of a communicator that holds every rank, in the world's order.
class MpiPeers final : public Peers {
public:
    explicit MpiPeers(MPI_Comm world) : Peers(ask(real.Comm_rank, world), ask(real.Comm_size, world)) {
        real.Comm_dup(world, &communicator_);
        real.Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
    }
    MpiPeers(const MpiPeers&) = delete;
    MpiPeers& operator=(const MpiPeers&) = delete;
    ~MpiPeers() override { real.Comm_free(&communicator_); }

    void send(std::uint32_t to, const void* data, std::size_t size) override {
        real.Send(data, static_cast<int>(size), MPI_BYTE, static_cast<int>(to), 0, communicator_);
    }
    void receive(std::uint32_t from, void* data, std::size_t size) override {
        real.Recv(data, static_cast<int>(size), MPI_BYTE, static_cast<int>(from), 0, communicator_, MPI_STATUS_IGNORE);
    }
    void doze_until_message(std::uint32_t from) override {
        doze([&](int* done) { return real.Iprobe(static_cast<int>(from), 0, communicator_, done, MPI_STATUS_IGNORE); });
    }
    void doze_until_all() override {
        MPI_Request barrier = MPI_REQUEST_NULL;
        real.Ibarrier(communicator_, &barrier);
        doze([&](int* done) { return real.Test(&barrier, done, MPI_STATUS_IGNORE); });
    }
    void broadcast(void* data, std::size_t size) override {
        real.Bcast(data, static_cast<int>(size), MPI_BYTE, 0, communicator_);
    }
    std::int64_t minimum(std::int64_t value) override {
        real.Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MIN, communicator_);
        return value;
    }
    std::vector<std::int64_t> gather_to_all(std::int64_t value) override {
        std::vector<std::int64_t> values(size());
        real.Allgather(&value, 1, MPI_INT64_T, values.data(), 1, MPI_INT64_T, communicator_);
        return values;
    }

private:
    template <class Test>
    static void doze(Test test) {
        constexpr timespec nap{0, 300'000};
        // A library may look at the network on only some of the calls, and report on the next.
        constexpr int tests_per_nap = 16;
        for (int done = 0, tests = 1; test(&done) == MPI_SUCCESS && done == 0; ++tests) {
            if (tests % tests_per_nap == 0) nanosleep(&nap, nullptr);
        }
    }

    static std::uint32_t ask(int (*query)(MPI_Comm, int*), MPI_Comm communicator) {
        int answer = 0;
        query(communicator, &answer);
        return answer;
    }

    MPI_Comm communicator_ = MPI_COMM_NULL;
};

}  // namespace pmpi
