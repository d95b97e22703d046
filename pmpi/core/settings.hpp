// What a user can set. Each option of mpirecord is a variable too: --sample-period is MPIRECORD_SAMPLE_PERIOD.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernelbridge/thread_events.hpp"

namespace pmpi {

struct Option {
    std::string_view name;
    std::string_view value;  // empty for a switch
    std::string_view help;

    std::string variable() const;
};

std::span<const Option> options();

/// The classes of MPI calls. Those in `local` are left out unless they are included.
inline constexpr std::array<std::string_view, 9> call_classes{"p2p", "poll",     "collective", "communicator", "rma",
                                                              "io",  "datatype", "other",      "local"};

/// Chooses calls and program functions by class or by name, with wildcards and in any letter case.
struct Filter {
    std::vector<std::string> excluded;
    std::vector<std::string> included;  // wins over `excluded`

    /// `call_class` is empty for a function of the program.
    bool records(std::string_view name, std::string_view call_class) const;
};

struct Settings {
    std::string output;  // empty for a name made of program, job and time
    kernelbridge::EventSettings kernel;
    std::string papi;
    std::string probe;
    std::uint64_t probe_limit = 25'000;  // traps a second in one thread; 0 for no limit
    std::string mpit;
    std::string plugin;
    bool openmp = false;
    std::string libomp;  // empty for the system's
    enum class Handshake { automatic, directory, off } handshake = Handshake::automatic;
    Filter filter;
    std::uint64_t watch_interval = 750'000'000;  // nanoseconds; 0 if nothing is to be published
    /// A sentence for each setting that was not understood, and so has its default.
    std::vector<std::string> problems;

    /// From a null-terminated list of NAME=VALUE.
    static Settings from_environment(const char* const* environment);
};

/// A sentence for each item of the filter that looks like a class or an MPI function and is neither.
std::vector<std::string> check_filter(const Filter& filter, std::span<const std::string_view> mpi_functions);

}  // namespace pmpi
