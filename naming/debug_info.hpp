#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "naming/frame.hpp"
#include "naming/ranges.hpp"

namespace naming {

/// Lines and inlined functions from DWARF.
///
/// libdw walks a whole compilation unit for each question about scopes, and knows the addresses of units only from a
/// table that Clang does not write. So this indexes the units at once, and a unit's functions when it is first needed.
class DebugInfo {
public:
    /// `dwarf` must outlive this.
    explicit DebugInfo(Dwarf* dwarf);

    /// Innermost first, and never empty. The last is the real function, which is left without a name.
    std::vector<Frame> frames(Dwarf_Addr address);

private:
    static constexpr std::uint32_t no_caller = UINT32_MAX;
    /// A real function, or one place where a function is inlined.
    struct Instance {
        Dwarf_Die die;
        std::uint32_t caller;
    };
    struct Unit {
        std::vector<Instance> instances;
        Ranges<std::uint32_t> code;
    };

    const Unit& indexed(Dwarf_Die unit);
    void index_children(Unit& unit, std::vector<Dwarf_Die>& ancestors, std::uint32_t caller);
    const std::string& name_of(Dwarf_Die die, int depth = 0);

    Ranges<Dwarf_Die> units_;
    // The keys are the entries' addresses in memory, since offsets repeat in the files of split or shared DWARF.
    std::unordered_map<const void*, Unit> indexed_;
    std::unordered_map<const void*, Dwarf_Die> parents_;  // of functions without a linkage name, and of their scopes
    std::unordered_map<const void*, std::string> names_;
};

}  // namespace naming
