#pragma once

#include <cstdint>
#include <string_view>

namespace pmpi::python {

/// The source line of the instruction `offset` bytes into a code object of Python 3.`minor`, from its line table.
/// An instruction without a line gets that of the last one before it. The table may hold anything.
std::uint32_t line_at(int minor, std::string_view table, std::int32_t first_line, std::int64_t offset);

}  // namespace pmpi::python
