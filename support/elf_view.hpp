// The reader of ELF files for places where libelf cannot go: the recorder loads no library into a rank that it can do
// without, and mpirecordd decodes a user's file in a process that may not allocate. Everything else uses libelf.
#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace support {

/// A 64-bit ELF file in memory. The bytes may be anything: a table or string that is not wholly inside them, or is
/// misaligned, reads as empty. It neither allocates nor throws.
class ElfView {
public:
    explicit ElfView(std::span<const std::byte> bytes);

    /// Null unless this is a 64-bit ELF file.
    const Elf64_Ehdr* header() const { return header_; }
    std::span<const Elf64_Phdr> segments() const;
    std::span<const Elf64_Shdr> sections() const;

    /// The first of that type, or one of size zero.
    Elf64_Phdr segment(Elf64_Word type) const;
    Elf64_Shdr section(Elf64_Word type) const;

    template <class T>
    std::span<const T> array(std::uint64_t offset, std::uint64_t count) const {
        if (offset > bytes_.size() || count > (bytes_.size() - offset) / sizeof(T)) return {};
        const std::byte* first = bytes_.data() + offset;
        if (reinterpret_cast<std::uintptr_t>(first) % alignof(T) != 0) return {};
        return {reinterpret_cast<const T*>(first), count};
    }

    template <class T>
    std::span<const T> entries(const Elf64_Shdr& table) const {
        return array<T>(table.sh_offset, table.sh_size / sizeof(T));
    }

    std::string_view string_at(std::uint64_t offset) const;
    /// A string of the string table that `table` is linked to.
    std::string_view name(const Elf64_Shdr& table, Elf64_Word index) const;

private:
    std::span<const std::byte> bytes_;
    const Elf64_Ehdr* header_ = nullptr;
};

}  // namespace support
