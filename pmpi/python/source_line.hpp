#pragma once

#include <optional>
#include <string>

#include "pmpi/python/walk.hpp"

namespace pmpi::python {

struct SourceLine {
    std::string function;  // qualified from 3.11 on
    std::string file;      // as Python has it
    std::uint32_t first_line;
    std::uint32_t line;
};

/// Names a position. Nothing if the code object cannot be read.
template <class Memory>
std::optional<SourceLine> source_line(const Layout& layout, Memory& memory, Position position);

}  // namespace pmpi::python
