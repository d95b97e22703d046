#include "naming/binary.hpp"

#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include <algorithm>
#include <string_view>

#include "naming/build_id.hpp"
#include "naming/debug_info.hpp"
#include "naming/files.hpp"
#include "naming/readable_name.hpp"
#include "naming/unwind_table.hpp"
#include "otf2writer/kept_names.hpp"

namespace naming {
namespace {

const Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo, dwfl_offline_section_address,
                               nullptr};

std::string build_id_of(Dwfl_Module* module) {
    const unsigned char* bytes = nullptr;
    GElf_Addr ignored = 0;
    const int size = dwfl_module_build_id(module, &bytes, &ignored);
    std::string text;
    for (int at = 0; at < size; ++at) {
        for (const int digit : {bytes[at] >> 4, bytes[at] & 15}) text += "0123456789abcdef"[digit];
    }
    return text;
}

/// The path comes from the trace, and to open a pipe or a device could hang.
support::Descriptor open_regular(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
    return support::Descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

Binary::Binary(std::string path, std::string build_id, std::vector<std::string> other_paths)
    : path_(std::move(path)),
      build_id_(std::move(build_id)),
      other_paths_(std::move(other_paths)),
      session_(nullptr, dwfl_end) {
    open();
}

Binary::~Binary() = default;

bool Binary::open() {
    if (module_) return true;
    state_ = State::unreadable;
    if (!path_.starts_with('/')) return false;
    if (open(open_regular(path_))) return true;
    for (const std::string& path : other_paths_) {
        if (open(open_regular(path))) return true;
    }
    return open(open_by_build_id(build_id_));
}

bool Binary::open(support::Descriptor file) {
    if (!file || fstat(file.get(), &status_) != 0) return false;
    decltype(session_) session(dwfl_begin(&callbacks), dwfl_end);
    // Under its own path, since a separate debug file may be beside that.
    Dwfl_Module* module = dwfl_report_elf(session.get(), path_.c_str(), path_.c_str(), file.get(), 0, true);
    if (!module) return false;
    file_ = file.release();
    dwfl_report_end(session.get(), nullptr, nullptr);
    if (!dwfl_module_getelf(module, &bias_)) return false;
    const std::string own_id = build_id_of(module);
    if (!build_id_.empty() && build_id_ != (own_id.empty() ? otf2writer::stand_in_build_id(status_) : own_id)) {
        state_ = State::rebuilt;
        return false;
    }
    session_ = std::move(session);
    module_ = module;
    state_ = State::usable;
    return true;
}

std::uint64_t Binary::built_at() const {
    return modified_at(status_);
}

bool Binary::was_overwritten() const {
    struct stat now {};
    return module_ && (fstat(file_, &now) != 0 || now.st_size != status_.st_size || modified_at(now) != built_at());
}

void Binary::close() {
    debug_info_.reset();
    module_ = nullptr;
    session_.reset();
}

/// libdw searches all symbols for each address.
void Binary::index_symbols() {
    indexed_ = true;
    const int count = dwfl_module_getsymtab(module_);
    for (int at = 1; at < count; ++at) {
        GElf_Sym symbol;
        GElf_Addr address = 0;
        const char* name = dwfl_module_getsym_info(module_, at, &symbol, &address, nullptr, nullptr, nullptr);
        const int type = name ? GELF_ST_TYPE(symbol.st_info) : STT_NOTYPE;
        if (!name || (type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_size == 0) continue;
        const std::string_view text = name;
        symbols_.push_back({address, address + symbol.st_size, names_.size(), text.size()});
        names_ += text;
    }
    // Of several names for one function, the shortest comes last and is found: "read" rather than "__libc_read".
    std::stable_sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
        return a.begin != b.begin ? a.begin < b.begin : a.name_size > b.name_size;
    });
}

const Binary::Symbol* Binary::symbol_at(std::uint64_t address) {
    if (!indexed_ && reopen()) index_symbols();
    address += bias_;
    const auto after = std::ranges::partition_point(symbols_, [&](const Symbol& s) { return s.begin <= address; });
    return after == symbols_.begin() || address >= after[-1].end ? nullptr : &after[-1];
}

std::string Binary::function(std::uint64_t address) {
    const Symbol* symbol = symbol_at(address);
    return symbol ? readable_name(names_.substr(symbol->name, symbol->name_size)) : "";
}

bool Binary::has_lines() {
    Dwarf_Addr bias = 0;
    if (!has_lines_) has_lines_ = reopen() && dwfl_module_getdwarf(module_, &bias);
    return *has_lines_;
}

std::vector<Frame> Binary::frames(std::uint64_t address) {
    Dwarf_Addr bias = 0;
    Dwarf* dwarf = reopen() ? dwfl_module_getdwarf(module_, &bias) : nullptr;
    if (dwarf && !debug_info_) debug_info_ = std::make_unique<DebugInfo>(dwarf);
    std::vector<Frame> frames = dwarf ? debug_info_->frames(address + bias_ - bias) : std::vector<Frame>(1);
    frames.back().function = function(address);
    return frames;
}

std::uint64_t Binary::function_start(std::uint64_t address) {
    if (const Symbol* symbol = symbol_at(address)) return symbol->begin - bias_;
    std::size_t size = 0;
    const char* image = reopen() ? elf_rawfile(dwfl_module_getelf(module_, &bias_), &size) : nullptr;
    return image ? unwind_entry_start(support::ElfView(std::as_bytes(std::span(image, size))), address) : 0;
}

}  // namespace naming
