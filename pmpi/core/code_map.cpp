#include "pmpi/core/code_map.hpp"

#include <link.h>

#include <array>
#include <climits>
#include <cstring>
#include <span>

namespace pmpi {
namespace {

using otf2writer::names::CodeAddress;

/// Filled inside the loader's callback, where nothing may throw.
struct Search {
    std::uint64_t address;
    bool found = false;
    std::uint64_t base = 0;
    std::array<char, PATH_MAX> name{};
    std::array<char, 129> build_id{};
};

void read_build_id(const char* notes, std::size_t size, std::size_t alignment, Search& search) {
    const auto padded = [&](std::size_t length) { return (length + alignment - 1) / alignment * alignment; };
    for (std::size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
        Elf64_Nhdr note{};
        std::memcpy(&note, notes + at, sizeof note);
        const std::size_t value = at + padded(sizeof note + note.n_namesz);
        if (value + note.n_descsz > size) return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && note.n_descsz <= search.build_id.size() / 2) {
            for (std::size_t i = 0; i < 2 * note.n_descsz; ++i) {
                search.build_id[i] = "0123456789abcdef"[notes[value + i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];
            }
        }
        at = value + padded(note.n_descsz);
    }
}

int visit_module(dl_phdr_info* module, std::size_t /*size*/, void* data) {
    Search& search = *static_cast<Search*>(data);
    const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
    for (const Elf64_Phdr& segment : segments) {
        search.found |=
            segment.p_type == PT_LOAD && search.address - module->dlpi_addr - segment.p_vaddr < segment.p_memsz;
    }
    if (!search.found) return 0;
    search.base = module->dlpi_addr;
    std::strncpy(search.name.data(), module->dlpi_name, search.name.size() - 1);
    for (const Elf64_Phdr& segment : segments) {
        if (segment.p_type != PT_NOTE) continue;
        read_build_id(reinterpret_cast<const char*>(module->dlpi_addr + segment.p_vaddr), segment.p_memsz,
                      segment.p_align == 8 ? 8 : 4, search);
    }
    return 1;
}

}  // namespace

std::string resolve_path(const std::string& path) {
    std::array<char, PATH_MAX> resolved{};
    return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

const std::string& CodeMap::real_path(const std::string& loader_name) {
    const auto [entry, is_new] = paths_.try_emplace(loader_name);
    if (is_new) entry->second = resolve_path(loader_name.empty() ? "/proc/self/exe" : loader_name);
    return entry->second;
}

CodeAddress CodeMap::locate(std::uint64_t address) {
    const std::lock_guard lock(mutex_);
    Search search{address};
    dl_iterate_phdr(visit_module, &search);
    if (!search.found) return {"?", 0, ""};
    return {real_path(search.name.data()), address - search.base, search.build_id.data()};
}

std::uint32_t CodeMap::sampled(std::uint64_t address) {
    constexpr std::uint64_t near = 256;
    const std::lock_guard lock(mutex_);
    const auto next = sampled_.lower_bound(address);
    if (next != sampled_.end() && next->first == address) return next->second;
    if (sampled_.size() < max_sampled) {
        return sampled_.emplace_hint(next, address, log_.string(locate(address).text()))->second;
    }
    ++blurred_;
    if (next != sampled_.end() && next->first - address < near) return next->second;
    if (next != sampled_.begin() && address - std::prev(next)->first < near) return std::prev(next)->second;
    return log_.string(CodeAddress{"?", 0, ""}.text());
}

std::uint64_t CodeMap::blurred() {
    const std::lock_guard lock(mutex_);
    return blurred_;
}

std::string CodeMap::function_name(const CodeAddress& code) {
    const std::lock_guard lock(mutex_);
    std::string name = symbols_.try_emplace(code.module, code.module).first->second.function_at(code.address);
    if (!name.empty()) return name;
    name = CodeAddress{code.module.substr(code.module.rfind('/') + 1), code.address, ""}.text();
    name.pop_back();
    return name;
}

}  // namespace pmpi
