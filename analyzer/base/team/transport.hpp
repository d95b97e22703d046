// How the processes of one analysis reach each other.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "analyzer/base/team/bytes.hpp"

namespace analyzer {

/// This one is for a process that works alone.
class Transport {
public:
    virtual ~Transport() = default;

    virtual std::size_t process() const { return 0; }
    virtual std::size_t processes() const { return 1; }

    /// Collective. `outgoing[p]` goes to process p, and element p of the result came from it.
    virtual std::vector<Bytes> exchange(std::vector<Bytes> outgoing) { return outgoing; }

    /// Collective. Element p of the result is what process p passed.
    virtual std::vector<Bytes> all_gather(const Bytes& mine) { return {mine}; }

    /// Collective. What process `from` passed.
    virtual Bytes broadcast(Bytes bytes, std::size_t from) {
        if (process() != from) bytes.clear();
        return std::move(all_gather(bytes)[from]);
    }

    /// Ends the other processes, which would otherwise wait for one that has failed.
    virtual void abort(int /*status*/) {}
};

/// Starts MPI through the module for the launcher that started this process. mpianalyze itself links no MPI.
std::unique_ptr<Transport> load_mpi_transport();

}  // namespace analyzer

/// What a transport module exports. The caller owns the result.
extern "C" analyzer::Transport* mpianalyze_start_transport_v2();
