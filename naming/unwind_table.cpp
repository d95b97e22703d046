#include "naming/unwind_table.hpp"

#include <dwarf.h>

#include <algorithm>

namespace naming {
namespace {

/// .eh_frame_hdr, in the one encoding that linkers write. Its places count from its own start.
struct TableHeader {
    std::uint8_t version, frames_encoding, count_encoding, row_encoding;
    std::int32_t frames;
    std::uint32_t count;
};
struct TableRow {
    std::int32_t start, entry;
};
/// An entry of .eh_frame. In the large code model, the last two are one 64-bit start, and a 64-bit size follows.
struct EntryHead {
    std::uint32_t length, common_part;
    std::int32_t start;
    std::uint32_t size;
};

}  // namespace

std::uint64_t unwind_entry_start(const support::ElfView& elf, std::uint64_t address) {
    const Elf64_Phdr table = elf.segment(PT_GNU_EH_FRAME);
    const auto header = elf.array<TableHeader>(table.p_offset, 1);
    if (table.p_filesz == 0 || header.empty() || header[0].version != 1 ||
        header[0].count_encoding != DW_EH_PE_udata4 || header[0].row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return 0;
    const auto rows = elf.array<TableRow>(table.p_offset + sizeof(TableHeader), header[0].count);
    const auto start_of = [&](const TableRow& row) { return table.p_vaddr + row.start; };
    const auto after = std::ranges::upper_bound(rows, address, {}, start_of);
    if (after == rows.begin()) return 0;
    const TableRow& row = after[-1];
    const auto entry = elf.array<EntryHead>(table.p_offset + row.entry, 1);
    if (entry.empty()) return 0;
    const bool is_wide = entry[0].size == 0 || entry[0].size == UINT32_MAX;
    const auto size = elf.array<std::uint32_t>(table.p_offset + row.entry + sizeof(EntryHead) - (is_wide ? 0 : 4), 1);
    return !size.empty() && address - start_of(row) < size[0] ? start_of(row) : 0;
}

}  // namespace naming
