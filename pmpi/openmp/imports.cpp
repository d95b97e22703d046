#include "pmpi/openmp/imports.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <stdexcept>

#include "support/file.hpp"

namespace pmpi::openmp {
namespace {

/// Reading outside the file throws std::out_of_range.
class ElfFile {
public:
    explicit ElfFile(std::string_view bytes) : bytes_(bytes), header_(at<Elf64_Ehdr>(0)) {}

    bool is_native() const { return bytes_.starts_with(ELFMAG) && header_.e_ident[EI_CLASS] == ELFCLASS64; }
    bool has_sections() const { return header_.e_shnum > 0; }

    std::string interpreter() const {
        for (std::size_t index = 0; index < header_.e_phnum; ++index) {
            const auto segment = at<Elf64_Phdr>(header_.e_phoff + index * sizeof(Elf64_Phdr));
            if (segment.p_type == PT_INTERP) return text(segment.p_offset);
        }
        return {};
    }

    std::vector<Import> imports(std::string_view library) const {
        const std::map<Elf64_Half, std::string> versions = versions_of(library);
        const Elf64_Shdr symbols = section_of_type(SHT_DYNSYM);
        const Elf64_Shdr symbol_versions = section_of_type(SHT_GNU_versym);
        std::vector<Import> list;
        for (std::size_t index = 0; !versions.empty() && index < symbols.sh_size / sizeof(Elf64_Sym); ++index) {
            const auto version = versions.find(at<Elf64_Half>(symbol_versions.sh_offset + index * sizeof(Elf64_Half)));
            if (version == versions.end()) continue;
            const auto symbol = at<Elf64_Sym>(symbols.sh_offset + index * sizeof(Elf64_Sym));
            list.push_back({text(section(symbols.sh_link).sh_offset + symbol.st_name), version->second});
        }
        return list;
    }

private:
    template <class T>
    T at(std::uint64_t offset) const {
        const std::string_view part = bytes_.substr(offset, sizeof(T));
        if (part.size() < sizeof(T)) throw std::out_of_range("the file is cut short");
        T value{};
        std::memcpy(&value, part.data(), sizeof value);
        return value;
    }

    std::string text(std::uint64_t offset) const {
        const std::string_view rest = bytes_.substr(offset);
        return std::string(rest.substr(0, rest.find('\0')));
    }

    Elf64_Shdr section(std::size_t index) const { return at<Elf64_Shdr>(header_.e_shoff + index * sizeof(Elf64_Shdr)); }

    /// An empty one if there is none.
    Elf64_Shdr section_of_type(Elf64_Word type) const {
        for (std::size_t index = 0; index < header_.e_shnum; ++index) {
            if (section(index).sh_type == type) return section(index);
        }
        return {};
    }

    /// The names of the versions that are needed of the library, by the number that symbols have for them.
    std::map<Elf64_Half, std::string> versions_of(std::string_view library) const {
        const Elf64_Shdr needs = section_of_type(SHT_GNU_verneed);
        std::map<Elf64_Half, std::string> versions;
        for (std::uint64_t place = needs.sh_offset; needs.sh_size > 0;) {
            const std::uint64_t strings = section(needs.sh_link).sh_offset;
            const auto need = at<Elf64_Verneed>(place);
            const bool wanted = text(strings + need.vn_file).starts_with(library);
            for (std::uint64_t next = place + need.vn_aux, left = wanted ? need.vn_cnt : 0; left > 0; --left) {
                const auto version = at<Elf64_Vernaux>(next);
                versions[version.vna_other] = text(strings + version.vna_name);
                next += version.vna_next;
            }
            if (need.vn_next == 0) break;
            place += need.vn_next;
        }
        return versions;
    }

    std::string_view bytes_;
    Elf64_Ehdr header_;
};

}  // namespace

Imports read_imports(const std::string& path, std::string_view library) {
    try {
        const support::Descriptor file = support::open_file(path, O_RDONLY | O_NONBLOCK);
        const support::Mapping mapping(support::file_size(file.get()), PROT_READ, MAP_PRIVATE, file.get());
        if (!mapping) return {};
        const ElfFile elf({reinterpret_cast<const char*>(mapping.data()), mapping.size()});
        if (!elf.is_native()) return {};
        return {elf.has_sections(), elf.interpreter(), elf.imports(library)};
    } catch (const std::exception&) {
        return {};
    }
}

}  // namespace pmpi::openmp
