// What unwinding needs to know of the processor.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "pmpi/stacks/memory.hpp"

namespace pmpi::machine {

// Registers have their DWARF numbers. Compilers address a frame by the base register if it is realigned and also varies
// in size.
#if defined(__x86_64__)
inline constexpr std::uint8_t stack_pointer = 7, frame_pointer = 6, base_register = 3, return_address = 16;
inline constexpr std::array<std::uint8_t, 6> preserved_registers{3, 6, 12, 13, 14, 15};
inline constexpr bool has_link_register = false;
inline constexpr std::uint64_t address_bits = UINT64_MAX;
#else
inline constexpr std::uint8_t stack_pointer = 31, frame_pointer = 29, base_register = 19, return_address = 30;
inline constexpr std::array<std::uint8_t, 3> preserved_registers{19, 20, 29};
inline constexpr bool has_link_register = true;
inline constexpr std::uint64_t address_bits = (std::uint64_t{1} << 48U) - 1;  // the rest may hold a signature
#endif

/// If the instruction before the address can be a call: the function that it calls, or 0 if that is not known.
std::optional<std::uint64_t> callee_before(Memory& code, std::uint64_t address);

}  // namespace pmpi::machine
