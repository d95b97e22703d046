#pragma once

#include <cstdint>

#include "analyzer/base/store/store.hpp"
#include "otf2writer/directory.hpp"

namespace analyzer {

/// Makes columns spill for as long as it lives.
class MemoryLimit {
public:
    explicit MemoryLimit(std::uint64_t bytes) { store::configure(bytes, otf2writer::temporary_directory()); }
    ~MemoryLimit() { store::configure(UINT64_MAX, otf2writer::temporary_directory()); }
};

}  // namespace analyzer
