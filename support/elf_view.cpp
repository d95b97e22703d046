#include "support/elf_view.hpp"

#include <algorithm>

namespace support {

ElfView::ElfView(std::span<const std::byte> bytes) : bytes_(bytes) {
    const auto header = array<Elf64_Ehdr>(0, 1);
    if (header.empty() || !std::equal(header[0].e_ident, header[0].e_ident + SELFMAG, ELFMAG)) return;
    if (header[0].e_ident[EI_CLASS] == ELFCLASS64) header_ = header.data();
}

std::span<const Elf64_Phdr> ElfView::segments() const {
    if (header_ == nullptr || header_->e_phentsize != sizeof(Elf64_Phdr)) return {};
    return array<Elf64_Phdr>(header_->e_phoff, header_->e_phnum);
}

std::span<const Elf64_Shdr> ElfView::sections() const {
    if (header_ == nullptr || header_->e_shentsize != sizeof(Elf64_Shdr)) return {};
    return array<Elf64_Shdr>(header_->e_shoff, header_->e_shnum);
}

Elf64_Phdr ElfView::segment(Elf64_Word type) const {
    for (const Elf64_Phdr& each : segments()) {
        if (each.p_type == type) return each;
    }
    return {};
}

Elf64_Shdr ElfView::section(Elf64_Word type) const {
    for (const Elf64_Shdr& each : sections()) {
        if (each.sh_type == type) return each;
    }
    return {};
}

std::string_view ElfView::string_at(std::uint64_t offset) const {
    const auto bytes = array<char>(offset, bytes_.size() - offset);
    const std::string_view rest(bytes.data(), bytes.size());
    const std::size_t end = rest.find('\0');
    return end != std::string_view::npos ? rest.substr(0, end) : std::string_view();
}

std::string_view ElfView::name(const Elf64_Shdr& table, Elf64_Word index) const {
    return table.sh_link < sections().size() ? string_at(sections()[table.sh_link].sh_offset + index) : "";
}

}  // namespace support
