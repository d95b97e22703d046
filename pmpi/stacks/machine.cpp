#include "pmpi/stacks/machine.hpp"

namespace pmpi::machine {

#if defined(__x86_64__)

namespace {

/// Where a stub of the procedure linkage table leads; any other function is its own target.
std::uint64_t past_stub(Memory& code, std::uint64_t function) {
    constexpr std::uint32_t endbr64 = 0xfa1e0ff3;
    constexpr std::uint8_t bnd = 0xf2;
    constexpr std::uint16_t jump_through_word = 0x25ff;
    std::uint64_t at = function;
    if (code.load<std::uint32_t>(at) == endbr64) at += 4;
    if (code.load<std::uint8_t>(at) == bnd) ++at;
    if (code.load<std::uint16_t>(at) != jump_through_word) return function;
    const std::uint64_t target = code.load(at + 6 + code.load<std::int32_t>(at + 2).value_or(0)).value_or(0);
    // Until it is bound, it leads back into the table.
    constexpr std::uint64_t longest_table = 1 << 20;
    return target - function + longest_table < 2 * longest_table ? 0 : target;
}

/// Of an instruction with a one-byte opcode and this operand, without prefixes.
std::size_t length_with(std::uint8_t operand, std::uint8_t index) {
    const unsigned mode = operand >> 6U, base = operand & 7U;
    if (mode == 3) return 2;
    const bool is_absolute = mode == 0 && (base == 4 ? index & 7U : base) == 5;
    return (base == 4 ? 3 : 2) + (mode == 2 || is_absolute ? 4 : mode);
}

}  // namespace

std::optional<std::uint64_t> callee_before(Memory& code, std::uint64_t address) {
    constexpr std::uint8_t direct_call = 0xe8, indirect_group = 0xff, call_in_group = 2;
    std::array<std::uint8_t, 8> bytes{};  // the last stays 0
    constexpr std::size_t longest = bytes.size() - 1;
    if (!code.read(address - longest, bytes.data(), longest)) return std::nullopt;
    if (bytes[longest - 5] == direct_call) {
        const std::uint64_t target = address + code.load<std::int32_t>(address - 4).value_or(0);
        if (!code.at(target).empty()) return past_stub(code, target);
    }
    for (std::size_t start = 0; start + 2 <= longest; ++start) {
        if (bytes[start] == indirect_group && (bytes[start + 1] >> 3U & 7U) == call_in_group &&
            start + length_with(bytes[start + 1], bytes[start + 2]) == longest)
            return 0;
    }
    return std::nullopt;
}

#else

std::optional<std::uint64_t> callee_before(Memory& code, std::uint64_t address) {
    const std::uint32_t instruction = address % 4 == 0 ? code.load<std::uint32_t>(address - 4).value_or(0) : 0;
    if ((instruction & 0xfefff000U) == 0xd63f0000U) return 0;  // blr, with or without a signature
    if (instruction >> 26U != 0x25) return std::nullopt;       // bl
    const std::uint64_t target = address - 4 + (static_cast<std::int32_t>(instruction << 6U) >> 4);
    const bool is_stub = (code.load<std::uint32_t>(target).value_or(0) & 0x9f00001fU) == 0x90000010U;  // adrp x16
    return is_stub ? 0 : target;
}

#endif

}  // namespace pmpi::machine
