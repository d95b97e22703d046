#include "probes/helper/binary.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace probes {
namespace {

const Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo, dwfl_offline_section_address,
                               nullptr};

using DieVisitor = std::function<void(Dwarf_Die&)>;

/// Visits each function that has code, and each place where one was inlined.
void each_instance(Dwarf_Die& parent, const DieVisitor& visit) {
    Dwarf_Die die;
    for (int status = dwarf_child(&parent, &die); status == 0; status = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine ||
            (tag == DW_TAG_subprogram && (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))) {
            visit(die);
        }
        each_instance(die, visit);
    }
}

std::string symbol_of(Dwarf_Die& die) {
    for (const int name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
        Dwarf_Attribute attribute;
        if (const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute))) return text;
    }
    return {};
}

std::string full_path(Dwarf_Die& unit, const char* file) {
    if (file == nullptr) return {};
    Dwarf_Attribute attribute;
    const char* directory = file[0] == '/' ? nullptr : dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    return directory != nullptr ? std::string(directory) + "/" + file : file;
}

/// A line of the wanted file, and an instruction that was made from it.
struct Row {
    int line;
    Dwarf_Addr address;
};

std::vector<Row> rows_of(Dwarf_Die& unit, const SourceLine& wanted) {
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    std::vector<Row> rows;
    if (dwarf_getsrclines(&unit, &lines, &count) != 0) return rows;
    const char* last_file = nullptr;
    bool is_wanted = false;
    for (std::size_t at = 0; at < count; ++at) {
        Dwarf_Line* line = dwarf_onesrcline(lines, at);
        const char* file = dwarf_linesrc(line, nullptr, nullptr);
        if (std::exchange(last_file, file) != file) is_wanted = wanted.is_in(full_path(unit, file));
        Row row{};
        bool is_end = false;
        if (is_wanted && dwarf_lineno(line, &row.line) == 0 && dwarf_lineaddr(line, &row.address) == 0 &&
            dwarf_lineendsequence(line, &is_end) == 0 && !is_end) {
            rows.push_back(row);
        }
    }
    return rows;
}

/// DWARF gives a function's first line only. Its last is the last with code that no other function of the file claims.
void find_in_unit(Dwarf_Die& unit, const SourceLine& wanted, const std::vector<Row>& rows,
                  const std::function<void(Dwarf_Die&, int, Dwarf_Addr)>& found) {
    struct Instance {
        Dwarf_Die die;
        int first;
    };
    std::vector<Instance> instances;
    each_instance(unit, [&](Dwarf_Die& die) {
        int first = 0;
        if (dwarf_decl_line(&die, &first) != 0) return;
        // libdw takes file 0, the unit's own in DWARF 5, for none.
        const char* file = dwarf_decl_file(&die);
        if (wanted.is_in(full_path(unit, file != nullptr ? file : dwarf_diename(&unit))))
            instances.push_back({die, first});
    });
    for (const Row& row : rows) {
        if (row.line < wanted.line) continue;
        Instance* owner = nullptr;
        for (Instance& instance : instances) {
            if (instance.first <= row.line && (owner == nullptr || instance.first >= owner->first) &&
                dwarf_haspc(&instance.die, row.address) > 0) {
                owner = &instance;
            }
        }
        if (owner == nullptr || owner->first > wanted.line) continue;
        // Code of a later function that has left no trace of its own in the tree of instances.
        const bool is_stray = row.line != wanted.line && std::ranges::any_of(instances, [&](auto& other) {
                                  return other.first > wanted.line && other.first <= row.line;
                              });
        if (!is_stray) found(owner->die, owner->first, row.address);
    }
}

}  // namespace

Binary::Binary(std::uint32_t number, std::string path)
    : number_(number),
      path_(std::move(path)),
      mapping_(support::map_file(path_)),
      code_(mapping_.bytes()),
      session_(dwfl_begin(&callbacks), dwfl_end) {
    if (!session_ || !code_.is_usable()) return;
    Dwfl_Module* module = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    elf_ = module != nullptr ? dwfl_module_getelf(module, &bias_) : nullptr;
    if (elf_ != nullptr) module_ = module;
}

const std::vector<Binary::Symbol>& Binary::symbols() {
    if (symbols_) return *symbols_;
    symbols_.emplace();
    const int count = module_ != nullptr ? dwfl_module_getsymtab(module_) : 0;
    for (int at = 1; at < count; ++at) {
        GElf_Sym symbol;
        GElf_Addr address = 0;
        GElf_Word section = SHN_UNDEF;
        const char* name = dwfl_module_getsym_info(module_, at, &symbol, &address, &section, nullptr, nullptr);
        const int type = name != nullptr ? GELF_ST_TYPE(symbol.st_info) : STT_NOTYPE;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || section == SHN_UNDEF) continue;
        Range range{address - bias_, address - bias_ + symbol.st_size};
        if (symbol.st_size == 0) range.end = code_.function_at(range.begin).value_or(range).end;
        if (range.end > range.begin) symbols_->push_back({name, range, type == STT_GNU_IFUNC});
    }
    return *symbols_;
}

bool Binary::is_stripped() const {
    for (Elf_Scn* section = nullptr; elf_ != nullptr && (section = elf_nextscn(elf_, section)) != nullptr;) {
        if (GElf_Shdr header; gelf_getshdr(section, &header) != nullptr && header.sh_type == SHT_SYMTAB) return false;
    }
    return true;
}

std::set<std::uint64_t> Binary::slots_of(const std::string& symbol) const {
    std::set<std::uint64_t> slots;
    for (Elf_Scn* section = nullptr; elf_ != nullptr && (section = elf_nextscn(elf_, section)) != nullptr;) {
        GElf_Shdr header, table_header;
        if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_RELA) continue;
        Elf_Scn* table = elf_getscn(elf_, header.sh_link);
        if (gelf_getshdr(table, &table_header) == nullptr) continue;
        Elf_Data* const relocations = elf_getdata(section, nullptr);
        Elf_Data* const symbols = elf_getdata(table, nullptr);
        GElf_Rela relocation;
        for (int at = 0; gelf_getrela(relocations, at, &relocation) != nullptr; ++at) {
            const auto type = GELF_R_TYPE(relocation.r_info);
            GElf_Sym named;
            if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
                gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(relocation.r_info)), &named) == nullptr) {
                continue;
            }
            const char* name = elf_strptr(elf_, table_header.sh_link, named.st_name);
            if (name != nullptr && name == symbol) slots.insert(relocation.r_offset);
        }
    }
    return slots;
}

bool Binary::has_no_frame(std::uint64_t address) const {
    constexpr Dwarf_Word stack_pointer = 7;
    Dwarf_Addr bias = 0;
    Dwarf_CFI* table = module_ != nullptr ? dwfl_module_eh_cfi(module_, &bias) : nullptr;
    Dwarf_Frame* found = nullptr;
    if (table == nullptr || dwarf_cfi_addrframe(table, address + bias_ - bias, &found) != 0) return true;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(found, &std::free);
    Dwarf_Op* rule = nullptr;
    std::size_t length = 0;
    if (dwarf_frame_cfa(frame.get(), &rule, &length) != 0 || length == 0) return true;
    return length == 1 && rule->atom == DW_OP_bregx && rule->number == stack_pointer && rule->number2 == sizeof(void*);
}

std::set<std::string> Binary::inlined_functions(const std::vector<std::uint64_t>& addresses) {
    std::set<std::string> symbols;
    Dwarf_Addr bias = 0;
    for (Dwarf_Die* unit = nullptr;
         module_ != nullptr && (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
        const auto holds = [&](std::uint64_t address) { return dwarf_haspc(unit, address + bias_ - bias) > 0; };
        if (!addresses.empty() && std::none_of(addresses.begin(), addresses.end(), holds)) continue;
        each_instance(*unit, [&](Dwarf_Die& die) {
            if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) symbols.insert(symbol_of(die));
        });
    }
    return symbols;
}

Binary::CodeOfLine Binary::code_of(const SourceLine& line) {
    CodeOfLine result;
    int innermost = 0;
    Dwarf_Addr bias = 0;
    for (Dwarf_Die* unit = nullptr;
         module_ != nullptr && (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;) {
        const std::vector<Row> rows = rows_of(*unit, line);
        if (rows.empty()) continue;
        result.has_file = true;
        find_in_unit(*unit, line, rows, [&](Dwarf_Die& die, int first, Dwarf_Addr address) {
            if (first < innermost) return;
            if (first > std::exchange(innermost, first)) result = {true, {}, {}};
            if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) {
                result.inlined.insert(symbol_of(die));
            } else {
                result.functions.insert(address + bias - bias_);
            }
        });
    }
    return result;
}

}  // namespace probes
