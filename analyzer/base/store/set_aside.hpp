// Room under the memory limit for data that is not in columns.
#pragma once

#include <cstdint>

namespace analyzer::store {

/// Columns leave `bytes` of their limit unused from now on, but at most three quarters of it.
void set_aside(std::uint64_t bytes);

}  // namespace analyzer::store
