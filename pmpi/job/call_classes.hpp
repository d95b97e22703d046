#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pmpi/core/options.hpp"

namespace pmpi {

/// The classes of MPI calls.
inline constexpr std::array<std::string_view, 9> call_classes{"p2p", "poll",     "collective", "communicator", "rma",
                                                              "io",  "datatype", "other",      Filter::local};

/// A sentence for each item of the filter that looks like a class or an MPI function and is neither.
std::vector<std::string> check_filter(const Filter& filter, std::span<const std::string_view> mpi_functions);

}  // namespace pmpi
