// From the symbols of a binary to the names in its source.
#pragma once

#include <string>
#include <string_view>

namespace support {

/// "Pair::compute(int, int)" from "_ZN4Pair7computeEii". Other symbols stay as they are.
std::string demangled(const std::string& symbol);

/// "Pair::compute" from "Pair::compute(int, int) const".
std::string without_parameters(std::string_view name);

}  // namespace support
