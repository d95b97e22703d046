// Which transport carried the messages between two ranks, and which settings decide whether its senders wait.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/analyses/findings/finding.hpp"
#include "analyzer/analyses/mpit/settings.hpp"

namespace analyzer {

/// A message up to the eager limit is sent at once. A larger one waits until its receive has been posted.
struct Route {
    enum class Kind : std::uint8_t { open_mpi, ucx, mpich_memory };

    Kind kind = Kind::open_mpi;
    std::string name;      // for a sentence
    std::string variable;  // of the limit
    bool under_open_mpi = false;
    std::uint64_t limit = 0;  // in bytes of data
    bool limit_is_known = true;
    /// Open MPI's shared memory sends this much at once, whatever its limit.
    std::uint64_t always_eager = 0;
    /// With its flag "inplace", it lets anything larger wait for the receiver's next MPI call. This clears the flag.
    std::optional<Setting> copying{};
    /// MPICH hands messages from this size on to the kernel, which also needs the receive.
    std::optional<Setting> handover{};

    std::uint64_t most_without_waiting() const;
    /// The largest message that is "just above" the limit. Beyond it, buffers and copies cost more than they save.
    std::uint64_t most_worth_sending_at_once() const;

    /// What lets messages of that size leave at once.
    std::vector<Setting> settings_to_send(std::uint64_t bytes) const;
    /// What makes messages of about that size wait. Empty if nothing does.
    std::vector<Setting> settings_to_hold_back(std::uint64_t bytes) const;
};

/// Nothing if the transport, or its limit, cannot be told. `device` is MPICH's.
std::optional<Route> find_route(const LibrarySettings& settings, std::string_view device, bool within_node);

/// As mpirun takes them and as variables, for the middle of a sentence.
std::string how_to_pass(const std::vector<Setting>& settings, bool under_open_mpi);

Setting open_mpi_setting(const std::string& name, std::uint64_t value);

}  // namespace analyzer
