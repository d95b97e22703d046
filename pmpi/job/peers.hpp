#pragma once

#include <cstdint>
#include <vector>

namespace pmpi {

/// The job's other ranks, over a communicator of the recorder's own. It is used only while MPI starts and ends.
///
/// Every rank makes the same calls whatever went wrong locally, so that none waits for one that has given up.
class Peers {
public:
    Peers(std::uint32_t rank, std::uint32_t size) : rank_(rank), size_(size) {}
    virtual ~Peers() = default;

    std::uint32_t rank() const { return rank_; }
    std::uint32_t size() const { return size_; }

    virtual void send(std::uint32_t to, const void* data, std::size_t size) = 0;
    virtual void receive(std::uint32_t from, void* data, std::size_t size) = 0;
    /// These two sleep while they wait, where MPI would spin: until `from` has sent something, and until all have
    /// called.
    virtual void doze_until_message(std::uint32_t from) = 0;
    virtual void doze_until_all() = 0;
    /// From rank 0.
    virtual void broadcast(void* data, std::size_t size) = 0;
    virtual std::int64_t minimum(std::int64_t value) = 0;
    virtual std::vector<std::int64_t> gather_to_all(std::int64_t value) = 0;

    bool all_agree(bool value) { return minimum(value ? 1 : 0) == 1; }

private:
    std::uint32_t rank_;
    std::uint32_t size_;
};

}  // namespace pmpi
