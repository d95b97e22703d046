#pragma once

#include <cstddef>
#include <optional>

#include "support/file.hpp"

namespace pmpi {

/// Reads addresses that may not be mapped. The bytes go through a pipe, so a wrong address is an error and no fault.
class DoubtfulMemory {
public:
    DoubtfulMemory();
    ~DoubtfulMemory();

    /// At most a page.
    bool copy(const void* from, void* to, std::size_t size) const;
    /// Enough bytes for the null-terminated text; nothing if it cannot be read to its end.
    std::optional<std::size_t> room_for(const char* text) const;

private:
    support::Descriptor out_;
    support::Descriptor in_;
};

}  // namespace pmpi
