// Reads .eh_frame, which says for each instruction where the caller's registers are.
//
// libgcc's unwinder takes the loader's lock and faults on a bad stack. libunwind would take over the program's
// exceptions, and libdw would bring libelf into the process. None of them tells which words of a stack it has read.
#pragma once

#include <cstdint>
#include <optional>

#include "pmpi/stacks/memory.hpp"

namespace pmpi {

/// How to get a value of the caller's from the registers of a frame.
struct UnwindRule {
    enum class Kind : std::uint8_t {
        unchanged,
        undefined,  // of the return address: this is the outermost frame
        unknown,    // too complex, or damaged
        sum,        // base + offset
        slot,       // the word at base + offset, plus addend
    };
    /// A base beside the registers: the canonical frame address, which is the caller's stack pointer.
    static constexpr std::uint8_t frame_address = 255;

    Kind kind = Kind::unchanged;
    std::uint8_t base = 0;
    std::int16_t addend = 0;
    std::int32_t offset = 0;

    bool operator==(const UnwindRule&) const = default;
};

/// The rules for one instruction, for those registers by which compilers address frames.
struct UnwindRow {
    std::uint64_t function = 0;
    std::uint64_t function_end = 0;
    UnwindRule frame_address{UnwindRule::Kind::unknown};
    UnwindRule return_address;
    UnwindRule frame_pointer;
    UnwindRule base_register;
    bool is_signal_frame = false;  // its caller was interrupted, and made no call
};

/// `table` is the address of a module's .eh_frame_hdr. Whatever the memory holds, this ends soon.
std::optional<UnwindRow> find_unwind_row(Memory& memory, std::uint64_t table, std::uint64_t address);

}  // namespace pmpi
