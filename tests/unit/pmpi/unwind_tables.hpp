// A module's unwind table with one function, made from its instructions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pmpi/stacks/unwind_table.hpp"

inline constexpr std::uint64_t table_address = 0x10000, function_address = 0x11000, function_size = 0x100;

/// The frame address starts as register 7 plus 8, with the return address, in column 16, just below it.
inline std::optional<pmpi::UnwindRow> row_of(std::span<const std::uint8_t> instructions, std::uint64_t offset) {
    std::vector<std::uint8_t> bytes{1, 0x03, 0x03, 0x3b};
    const auto word = [&](std::uint64_t value) {
        for (unsigned shift = 0; shift < 32; shift += 8) bytes.push_back(static_cast<std::uint8_t>(value >> shift));
    };
    const std::vector<std::uint8_t> common{0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x03, 0x0c, 7, 8, 0x90, 1};
    const std::uint64_t common_at = 20, own_at = common_at + 4 + common.size();
    for (const std::uint64_t value : {0UL, 1UL, function_address - table_address, own_at, common.size()}) word(value);
    for (const std::uint8_t byte : common) bytes.push_back(byte);
    for (const std::uint64_t value :
         {13 + instructions.size(), own_at + 4 - common_at, function_address, function_size})
        word(value);
    bytes.push_back(0);
    for (const std::uint8_t byte : instructions) bytes.push_back(byte);
    pmpi::CopiedMemory memory(table_address, std::as_bytes(std::span(bytes)));
    return pmpi::find_unwind_row(memory, table_address, function_address + offset);
}
