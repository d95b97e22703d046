// What may be done with the MPI library's control variables: which values are stored, and which may be changed.
#pragma once

#include <string>
#include <string_view>

#include "pmpi/mpit/tool_interface.hpp"

namespace pmpi {

/// What a trace holds for a variable with that text. Traces are passed around, so whatever may be a secret is replaced.
std::string storable_text(std::string_view name, std::string_view text);

struct WriteRule {
    enum When : std::uint8_t { never, at_any_time, if_ranks_agree } when;
    std::string_view reason{};  // for `never`; follows the variable's name
};

/// The scope that a library declares is not enough: both families call variables local that ranks must agree on, and
/// accept writes to those that they sized their buffers by.
WriteRule write_rule(const ControlVariable& variable);

}  // namespace pmpi
