#include "probes/code.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>

#include "support/elf_view.hpp"

namespace probes {
namespace {

using Flow = Instruction::Flow;
using Operands = std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT>;

Flow flow_of(const ZydisDecodedInstruction& decoded) {
    switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_CALL: return Flow::call;
    case ZYDIS_CATEGORY_COND_BR:
    case ZYDIS_CATEGORY_UNCOND_BR: return Flow::jump;
    case ZYDIS_CATEGORY_RET: return Flow::returns;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_STRINGOP: return Flow::unusual;
    default: break;
    }
    return decoded.mnemonic == ZYDIS_MNEMONIC_UD2 || decoded.mnemonic == ZYDIS_MNEMONIC_HLT ? Flow::unusual
                                                                                            : Flow::onward;
}

void describe_branch(const ZydisDecodedInstruction& decoded, const ZydisDecodedOperand& to, Instruction& result) {
    constexpr unsigned short_jumps = 0x70, near_jumps = 0x80;
    if (to.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        result.target = result.next + to.imm.value.u;
        const unsigned row = decoded.opcode & 0xf0U;
        if (row == short_jumps || row == near_jumps) result.condition = decoded.opcode & 0x0fU;
        result.emulated = result.condition != Site::always || decoded.meta.category != ZYDIS_CATEGORY_COND_BR;
    } else if (to.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        const auto displacement = static_cast<std::uint64_t>(to.mem.disp.value);
        if (to.mem.base == ZYDIS_REGISTER_RIP) result.pointer = result.next + displacement;
        if (to.mem.base == ZYDIS_REGISTER_NONE) result.pointer = displacement;
    }
}

void describe_other(const ZydisDecodedInstruction& decoded, const Operands& operands, Instruction& result) {
    const auto is_register = [&](std::size_t at) { return operands[at].type == ZYDIS_OPERAND_TYPE_REGISTER; };
    result.moves_stack =
        std::any_of(operands.begin(), operands.begin() + decoded.operand_count, [](const auto& operand) {
            return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == ZYDIS_REGISTER_RSP &&
                   (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
        });
    if (result.moves_stack && decoded.mnemonic == ZYDIS_MNEMONIC_SUB &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.s > 0) {
        result.moves_stack = false;
        result.stack_growth = static_cast<std::uint32_t>(operands[1].imm.value.u);
    }
    result.adds_registers = decoded.mnemonic == ZYDIS_MNEMONIC_ADD && is_register(0) && is_register(1);
    result.emulated =
        decoded.mnemonic == ZYDIS_MNEMONIC_NOP || (decoded.mnemonic == ZYDIS_MNEMONIC_PUSH && is_register(0));
}

}  // namespace

Code::Code(std::span<const std::byte> file) : file_(file) {
    const support::ElfView elf(file);
    if (elf.header() != nullptr && elf.header()->e_machine == EM_X86_64) segments_ = elf.segments();
}

std::span<const std::byte> Code::bytes_at(std::uint64_t address) const {
    for (const Elf64_Phdr segment : segments_) {
        const std::uint64_t into = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && into < segment.p_filesz && segment.p_offset <= file_.size() &&
            segment.p_filesz <= file_.size() - segment.p_offset) {
            return file_.subspan(segment.p_offset + into, segment.p_filesz - into);
        }
    }
    return {};
}

std::uint64_t Code::offset_of(std::uint64_t address) const {
    const std::span<const std::byte> bytes = bytes_at(address);
    return bytes.empty() ? 0 : bytes.data() - file_.data();
}

std::optional<Instruction> Code::decode(std::uint64_t address) const {
    const std::span<const std::byte> bytes = bytes_at(address);
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    Operands operands;
    if (bytes.empty() || ZYAN_FAILED(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &decoded, operands.data()))) {
        return std::nullopt;
    }
    Instruction result{address, address + decoded.length, flow_of(decoded)};
    if (result.flow == Flow::call || result.flow == Flow::jump) {
        describe_branch(decoded, operands[0], result);
    } else if (result.flow == Flow::onward) {
        describe_other(decoded, operands, result);
    }
    return result;
}

std::optional<Range> Code::function_at(std::uint64_t address) const {
    // Version 1, with the encodings that every linker uses: 4-byte numbers, relative to the table or to themselves.
    constexpr std::uint32_t usual_form = 0x3b031b01;
    const auto header = std::find_if(segments_.begin(), segments_.end(),
                                     [](const Elf64_Phdr& segment) { return segment.p_type == PT_GNU_EH_FRAME; });
    if (header == segments_.end()) return std::nullopt;
    const std::uint64_t base = header->p_vaddr;
    if (read<std::uint32_t>(base) != usual_form) return std::nullopt;
    const auto relative = [&](std::uint64_t to, std::uint64_t at) {
        return to + static_cast<std::uint64_t>(std::int64_t{read<std::int32_t>(at)});
    };
    const auto row = [&](std::uint64_t number) { return base + 12 + 8 * number; };

    std::uint64_t after = 0;
    for (std::uint64_t end = read<std::uint32_t>(base + 8); after < end;) {
        const std::uint64_t middle = (after + end) / 2;
        if (relative(base, row(middle)) <= address) {
            after = middle + 1;
        } else {
            end = middle;
        }
    }
    if (after == 0) return std::nullopt;
    const std::uint64_t begin = relative(base, row(after - 1));
    const std::uint64_t extent = relative(base, row(after - 1) + 4) + 8;
    const Range range{begin, begin + read<std::uint32_t>(extent + 4)};
    if (relative(extent, extent) != begin || !range.contains(address)) return std::nullopt;
    return range;
}

bool Code::starts_instruction(std::uint64_t address) const {
    const std::optional<Range> function = function_at(address);
    std::optional<Instruction> at = function ? decode(function->begin) : std::nullopt;
    while (at && at->address < address) at = decode(at->next);
    return at && at->address == address;
}

bool Code::is_safe_to_trap(std::uint64_t offset) const {
    bool is_code = false;
    for (const Elf64_Phdr segment : segments_) {
        const std::uint64_t into = offset - segment.p_offset;
        if (segment.p_type != PT_LOAD || into >= segment.p_filesz) continue;
        const std::uint64_t address = segment.p_vaddr + into;
        if ((segment.p_flags & PF_X) == 0 || offset_of(address) != offset || !starts_instruction(address)) return false;
        is_code = true;
    }
    return is_code;
}

}  // namespace probes
