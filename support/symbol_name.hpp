// From the symbols of a binary to the names in its source.
#pragma once

#include <string>
#include <string_view>

namespace support {

/// "Pair::compute(int, int)" from "_ZN4Pair7computeEii". Other symbols stay as they are.
std::string demangled(const std::string& symbol);

/// "Pair::compute" from "Pair::compute(int, int) const".
std::string without_parameters(std::string_view name);

/// "module::procedure" or "procedure", by the conventions of GNU, Intel and LLVM. Empty for other symbols.
std::string fortran_name(std::string_view symbol);

}  // namespace support
