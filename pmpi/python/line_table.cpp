#include "pmpi/python/line_table.hpp"

#include <algorithm>

namespace pmpi::python {
namespace {

/// 3.9 has pairs of bytes: how far to go on in the code, and by how much the line changes there.
std::int64_t change_in_steps(std::string_view table, std::int64_t offset) {
    std::int64_t change = 0;
    for (; table.size() >= 2; table.remove_prefix(2)) {
        offset -= static_cast<std::uint8_t>(table[0]);
        if (offset < 0) break;
        change += static_cast<std::int8_t>(table[1]);
    }
    return change;
}

/// 3.10 has pairs of bytes: the length of a range of code, and by how much the line changes at its start.
std::int64_t change_in_ranges(std::string_view table, std::int64_t offset) {
    constexpr std::int8_t no_line = -128;
    std::int64_t change = 0;
    for (; table.size() >= 2 && offset >= 0; table.remove_prefix(2)) {
        if (const auto step = static_cast<std::int8_t>(table[1]); step != no_line) change += step;
        offset -= static_cast<std::uint8_t>(table[0]);
    }
    return change;
}

/// Six bits a byte, the lowest first, with the sign in the lowest bit.
std::int64_t signed_number(std::string_view bytes) {
    constexpr unsigned bits = 6, more = 1U << bits, most_bytes = 6;
    std::uint64_t value = 0;
    unsigned shift = 0;
    for (const unsigned char byte : bytes.substr(0, most_bytes)) {
        value |= std::uint64_t{byte & (more - 1)} << shift;
        shift += bits;
        if ((byte & more) == 0) break;
    }
    const auto magnitude = static_cast<std::int64_t>(value >> 1U);
    return (value & 1U) != 0 ? -magnitude : magnitude;
}

/// From 3.11 on, only an entry's first byte has its top bit set. It holds the entry's form and its number of
/// instructions. Most of the other bytes are columns.
std::int64_t change_in_locations(std::string_view table, std::int64_t offset) {
    constexpr unsigned starts_entry = 0x80, same_line = 10, no_columns = 13, long_form = 14, instruction_size = 2;
    std::int64_t change = 0;
    for (; !table.empty() && offset >= 0; table.remove_prefix(1)) {
        const unsigned byte = static_cast<std::uint8_t>(table[0]);
        if ((byte & starts_entry) == 0) continue;
        const unsigned form = byte >> 3U & 15U;
        if (form == no_columns || form == long_form) change += signed_number(table.substr(1));
        if (form > same_line && form < no_columns) change += form - same_line;
        offset -= ((byte & 7U) + 1) * instruction_size;
    }
    return change;
}

}  // namespace

std::uint32_t line_at(int minor, std::string_view table, std::int32_t first_line, std::int64_t offset) {
    const auto change = minor <= 9 ? change_in_steps : minor == 10 ? change_in_ranges : change_in_locations;
    const std::int64_t line = first_line + (offset < 0 ? 0 : change(table, offset));
    // The first instruction of a module is on line 0.
    return static_cast<std::uint32_t>(std::clamp<std::int64_t>(line, 1, INT32_MAX));
}

}  // namespace pmpi::python
