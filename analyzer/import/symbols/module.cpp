#include "analyzer/import/symbols/module.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <string_view>

#include "support/symbol_name.hpp"

namespace analyzer {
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

/// Clang writes no table from addresses to compilation units, which is all that libdw looks at.
Dwarf_Die* unit_at(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
    if (Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias); unit && dwarf_haspc(unit, address - bias) > 0)
        return unit;
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
        if (dwarf_haspc(unit, address - bias) > 0) return unit;
    }
    return nullptr;
}

}  // namespace

std::string readable_name(const std::string& symbol) {
    std::size_t end = symbol.starts_with("_Z") ? symbol.find_first_of(".@") : symbol.find('@');
    // A compiler's copies and pieces of a function are that function.
    for (const char* clone : {".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm."})
        end = std::min(end, symbol.find(clone));
    const std::string bare = symbol.substr(0, end);
    const std::string whole = support::demangled(bare);
    return whole == bare ? whole : support::without_parameters(whole);
}

Module::Module(const std::string& path, const std::string& build_id)
    : path_(path), build_id_(build_id), session_(nullptr, dwfl_end) {
    open();
}

bool Module::open() {
    if (module_) return true;
    state_ = State::unreadable;
    session_.reset(dwfl_begin(&callbacks));
    // The path comes from the trace, and to open a pipe would hang.
    struct stat status {};
    if (!session_ || stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
    Dwfl_Module* module = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    if (!module || !dwfl_module_getelf(module, &bias_)) return false;
    state_ = build_id_.empty() || build_id_ == build_id_of(module) ? State::usable : State::rebuilt;
    if (state_ == State::usable) module_ = module;
    return module_ != nullptr;
}

void Module::close() {
    module_ = nullptr;
    session_.reset();
}

/// libdw searches all symbols for each address.
void Module::index_symbols() {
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

std::string Module::function(std::uint64_t address) {
    if (!indexed_ && state_ == State::usable && open()) index_symbols();
    address += bias_;
    const auto after = std::ranges::partition_point(symbols_, [&](const Symbol& s) { return s.begin <= address; });
    if (after == symbols_.begin() || address >= after[-1].end) return {};
    return readable_name(names_.substr(after[-1].name, after[-1].name_size));
}

Module::Line Module::line(std::uint64_t address) {
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = state_ == State::usable && open() ? unit_at(module_, address + bias_, bias) : nullptr;
    Dwarf_Line* found = unit ? dwarf_getsrc_die(unit, address + bias_ - bias) : nullptr;
    const char* file = found ? dwarf_linesrc(found, nullptr, nullptr) : nullptr;
    int number = 0;
    if (!file || dwarf_lineno(found, &number) != 0) return {};
    Dwarf_Attribute attribute;
    const char* directory = file[0] == '/' ? nullptr : dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return {directory ? std::string(directory) + "/" + file : file, static_cast<std::uint32_t>(number)};
}

Modules::Modules() {
    // A module takes up to three descriptors: its own, and two for separate debugging information.
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    most_open_ = std::clamp<rlim_t>(descriptors.rlim_cur / 8, 1, 256);
}

Module& Modules::use(const std::string& path, const std::string& build_id) {
    Module& module = modules_.try_emplace({path, build_id}, path.starts_with('/') ? path : "", build_id).first->second;
    std::erase(open_, &module);
    if (open_.size() == most_open_) {
        open_.front()->close();
        open_.erase(open_.begin());
    }
    open_.push_back(&module);
    return module;
}

}  // namespace analyzer
