// Numbers the processes of a recording, which do not know of each other while they run.
//
// Each program that a process runs keeps journals under a provisional number, and its definition log says that the job
// has 0 ranks. Once all logs are at hand, the programs of one process become one rank. The ranks of each MPI job come
// first, and then the other processes in the order of their starts.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "otf2writer/directory.hpp"

namespace otf2writer {

/// What a program knows of its process.
struct ProcessOrigin {
    std::uint64_t pid_namespace = 0;
    std::uint64_t pid = 0;
    std::uint64_t birth = 0;  // in the kernel's ticks; it tells processes with one pid apart
    std::uint64_t parent_pid = 0;
    std::uint64_t start = 0;  // of the program, on the clock of the events

    std::string text() const;
};

/// What a program knows once MPI has started.
struct WorldPlace {
    std::uint64_t job = 0;  // the same on all its ranks, and larger for a later one
    std::uint64_t rank = 0;
    std::uint64_t ranks = 0;

    std::string text() const;
};

/// Where the journals of one number go in the trace.
struct Placement {
    std::uint32_t number = 0;
    std::uint32_t rank = 0;
    std::uint32_t first_thread = 0;
    std::uint32_t first_of_world = 0;  // the rank that its MPI job calls 0
    std::uint32_t ranks = 0;           // of the trace; 0 if the number was the rank all along
    bool is_mpi_rank = false;
    /// Only the last program of a process has these.
    std::vector<std::pair<std::string_view, std::string>> properties{};
    /// A time, and what to add to it for rank 0's clock, if the process has another clock and no better measure.
    std::optional<std::pair<std::uint64_t, std::uint64_t>> offset_by_date{};

    /// The serialized definitions, with the trace's numbers. Every id that an event can name stays as it is.
    std::string renumber(std::string log) const;
};

/// By rank. `read_log` gives the serialized definitions of a number. In a recording of processes, a log that does not
/// tell of its process is left out.
std::vector<Placement> place_journals(const Directory::Listing& listing,
                                      const std::function<std::string(std::uint32_t)>& read_log);

}  // namespace otf2writer
