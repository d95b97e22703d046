#pragma once

#include <cstdint>
#include <string>

namespace naming {

/// A function, real or inlined, and the line that executes in it. What is not known is empty, or 0.
struct Frame {
    std::string function;
    std::string file;
    std::uint32_t line = 0;

    bool operator==(const Frame&) const = default;
};

}  // namespace naming
