#include "naming/debug_info.hpp"

#include <dwarf.h>

#include "naming/readable_name.hpp"

namespace naming {
namespace {

/// No compiler nests entries so deep, but a damaged file can.
constexpr int deepest_entry = 1000;

template <class Value>
bool add_ranges(Ranges<Value>& ranges, Dwarf_Die& die, Value value) {
    bool any = false;
    Dwarf_Addr base = 0, begin = 0, end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
        if (begin == 0 || begin >= end) continue;  // the linker has dropped this code
        ranges.add(begin, end, value);
        any = true;
    }
    return any;
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number);
    return number;
}

const char* text_of(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

/// The entry that declares what `die` is an instance or the definition of.
Dwarf_Die declaration_of(Dwarf_Die die) {
    for (int step = 0; step < deepest_entry; ++step) {
        Dwarf_Attribute attribute;
        Dwarf_Attribute* link = dwarf_attr(&die, DW_AT_abstract_origin, &attribute);
        if (!link) link = dwarf_attr(&die, DW_AT_specification, &attribute);
        if (!link) link = dwarf_attr(&die, DW_AT_signature, &attribute);
        Dwarf_Die next;
        if (!dwarf_formref_die(link, &next)) break;
        die = next;
    }
    return die;
}

bool is_named_scope(int tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_module || tag == DW_TAG_subprogram;
}

std::string source_path(Dwarf_Die& unit, const char* file) {
    if (!file) return {};
    const char* directory = file[0] == '/' ? nullptr : text_of(unit, DW_AT_comp_dir);
    // libdw may have put it in front already, and then it is a relative one.
    const std::string prefix = directory ? std::string(directory) + "/" : "";
    return std::string_view(file).starts_with(prefix) ? file : prefix + file;
}

Frame line_at(Dwarf_Die& unit, Dwarf_Addr address) {
    Dwarf_Line* found = dwarf_getsrc_die(&unit, address);
    int number = 0;
    if (!found || dwarf_lineno(found, &number) != 0) return {};
    return {"", source_path(unit, dwarf_linesrc(found, nullptr, nullptr)), static_cast<std::uint32_t>(number)};
}

Frame call_of(Dwarf_Die& unit, Dwarf_Die& inlined) {
    Dwarf_Files* files = nullptr;
    if (!dwarf_hasattr(&inlined, DW_AT_call_file) || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
    return {"", source_path(unit, dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), nullptr, nullptr)),
            static_cast<std::uint32_t>(number_of(inlined, DW_AT_call_line))};
}

/// GCC splits a function in two, and may inline one part into the other, with the declaration as the place of the call.
bool is_part_of(Dwarf_Die& inlined, const Dwarf_Die& caller) {
    return number_of(inlined, DW_AT_call_line) == number_of(inlined, DW_AT_decl_line) &&
           declaration_of(inlined).addr == declaration_of(caller).addr;
}

}  // namespace

DebugInfo::DebugInfo(Dwarf* dwarf) {
    Dwarf_Die die;
    for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;)
        add_ranges(units_, die, die);
    units_.sort();
}

const DebugInfo::Unit& DebugInfo::indexed(Dwarf_Die unit) {
    // With -gsplit-dwarf, the entries are in a file of their own.
    std::uint8_t type = 0;
    Dwarf_Die split{};
    dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
    if (type == DW_UT_skeleton && split.addr) unit = split;

    const auto [place, is_new] = indexed_.try_emplace(unit.addr);
    if (is_new) {
        std::vector<Dwarf_Die> ancestors{unit};
        index_children(place->second, ancestors, no_caller);
        place->second.code.sort();
    }
    return place->second;
}

void DebugInfo::index_children(Unit& unit, std::vector<Dwarf_Die>& ancestors, std::uint32_t caller) {
    Dwarf_Die die;
    if (ancestors.size() > deepest_entry || dwarf_child(&ancestors.back(), &die) != 0) return;
    do {
        const int tag = dwarf_tag(&die);
        if (!is_named_scope(tag) && tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) continue;
        std::uint32_t inner = caller;
        const auto next = static_cast<std::uint32_t>(unit.instances.size());
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) && add_ranges(unit.code, die, next)) {
            unit.instances.push_back({die, tag == DW_TAG_subprogram ? no_caller : caller});
            inner = next;
        }
        ancestors.push_back(die);
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_name) && !dwarf_hasattr(&die, DW_AT_linkage_name)) {
            std::size_t at = ancestors.size() - 1;
            while (at > 1 && parents_.try_emplace(ancestors[at].addr, ancestors[at - 1]).second) --at;
        }
        index_children(unit, ancestors, inner);
        ancestors.pop_back();
    } while (dwarf_siblingof(&die, &die) == 0);
}

/// A linkage name gives an inlined function the very name that its symbol would. Without one, its scopes are joined.
const std::string& DebugInfo::name_of(Dwarf_Die die, int depth) {
    Dwarf_Die declaration = declaration_of(die);
    const auto [place, is_new] = names_.try_emplace(declaration.addr);
    std::string& name = place->second;
    if (!is_new || depth > deepest_entry) return name;

    const int tag = dwarf_tag(&declaration);
    for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
        const char* symbol = tag == DW_TAG_subprogram ? text_of(die, attribute) : nullptr;
        if (symbol) return name = readable_name(symbol);
    }
    Dwarf_Die unit;
    if (dwarf_diecu(&declaration, &unit, nullptr, nullptr)) indexed(unit);
    const auto parent = parents_.find(declaration.addr);
    if (parent != parents_.end()) name = name_of(parent->second, depth + 1);
    if (!is_named_scope(tag)) return name;
    const char* own = dwarf_diename(&die);
    if (!own) own = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
    return name.append(name.empty() ? "" : "::").append(own);
}

std::vector<Frame> DebugInfo::frames(Dwarf_Addr address) {
    const Dwarf_Die* found = units_.find(address);
    if (!found) return {Frame{}};
    Dwarf_Die unit_die = *found;
    std::vector<Frame> frames{line_at(unit_die, address)};
    const Unit& unit = indexed(unit_die);
    const std::uint32_t* innermost = unit.code.find(address);
    if (!innermost) return frames;
    for (Instance at = unit.instances[*innermost]; at.caller != no_caller; at = unit.instances[at.caller]) {
        if (is_part_of(at.die, unit.instances[at.caller].die)) continue;
        frames.back().function = name_of(at.die);
        frames.push_back(call_of(unit_die, at.die));
    }
    return frames;
}

}  // namespace naming
