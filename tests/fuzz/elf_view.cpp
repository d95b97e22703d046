// Any bytes as an ELF file, and as the name of a counter.
#include "support/elf_view.hpp"

#include <cstdlib>
#include <cstring>
#include <vector>

#include "kernelbridge/generic_events.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    kernelbridge::find_generic_event({data, size});

    std::vector<char> file(data, data + size);
    if (size >= sizeof(Elf64_Ehdr)) std::memcpy(file.data(), ELFMAG "\2", SELFMAG + 1);
    const support::ElfView elf(std::as_bytes(std::span(file)));
    if (elf.string_at(elf.segment(PT_INTERP).p_offset).size() > size) std::abort();
    for (const Elf64_Shdr& table : elf.sections()) {
        for (const Elf64_Sym& symbol : elf.entries<Elf64_Sym>(table)) {
            if (elf.name(table, symbol.st_name).find('\0') != std::string_view::npos) std::abort();
        }
    }
    return 0;
}
