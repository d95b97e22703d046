#pragma once

#include <cstdint>

#include "support/elf_view.hpp"

namespace naming {

/// The start of the .eh_frame entry that covers the address, or 0. libdw tells only of the rows inside an entry.
std::uint64_t unwind_entry_start(const support::ElfView& elf, std::uint64_t address);

}  // namespace naming
