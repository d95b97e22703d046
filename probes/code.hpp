// The machine code of an x86-64 ELF file.
#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "probes/plan.hpp"

namespace probes {

struct Range {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    bool contains(std::uint64_t address) const { return address >= begin && address < end; }
};

struct Instruction {
    enum class Flow : std::uint8_t { onward, call, jump, returns, unusual };

    std::uint64_t address = 0;
    std::uint64_t next = 0;
    Flow flow = Flow::onward;  // `unusual` may take long, or never reach the next one
    std::uint32_t condition = Site::always;
    std::uint64_t target = 0;   // of a direct call or jump
    std::uint64_t pointer = 0;  // the fixed address from which an indirect one takes its target, or its table of them
    std::uint32_t stack_growth = 0;
    bool moves_stack = false;  // by other than `stack_growth`
    bool adds_registers = false;
    /// The kernel emulates it in a trap. Any other takes a second trap, which costs twice as much as the first.
    bool emulated = false;
};

/// The file may be anything: mpirecordd is handed one by any user. Nothing here allocates or makes a system call.
class Code {
public:
    explicit Code(std::span<const std::byte> file);

    /// False for all but 64-bit x86 programs and libraries.
    bool is_usable() const { return !segments_.empty(); }
    std::span<const Elf64_Phdr> segments() const { return segments_; }

    /// From the address to the end of its segment. Addresses are as the file counts them.
    std::span<const std::byte> bytes_at(std::uint64_t address) const;
    std::uint64_t offset_of(std::uint64_t address) const;

    std::optional<Instruction> decode(std::uint64_t address) const;

    /// The function, or the part of one, that the unwind table has around the address. Stripped files keep that table.
    std::optional<Range> function_at(std::uint64_t address) const;
    /// Whether decoding from the start of that function arrives at exactly this address.
    bool starts_instruction(std::uint64_t address) const;
    /// The same for an offset in the file, which must be code wherever it is loaded.
    bool is_safe_to_trap(std::uint64_t offset) const;

    /// Zero if it does not lie in the file.
    template <class T>
    T read(std::uint64_t address) const {
        T value{};
        if (const auto bytes = bytes_at(address); bytes.size() >= sizeof value)
            __builtin_memcpy(&value, bytes.data(), sizeof value);
        return value;
    }

private:
    std::span<const std::byte> file_;
    std::span<const Elf64_Phdr> segments_;
};

}  // namespace probes
