#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "probes/code.hpp"
#include "probes/spec.hpp"
#include "support/file.hpp"

struct Dwfl;
struct Dwfl_Module;
struct Elf;

namespace probes {

/// A program or library, with its symbols and its debugging information. Addresses are as the file counts them.
class Binary {
public:
    struct Symbol {
        std::string name;
        Range range;
        bool is_indirect;  // it only chooses the function, when the program is loaded
    };

    /// A file that cannot be read has no symbols.
    Binary(std::uint32_t number, std::string path);

    std::uint32_t number() const { return number_; }
    const std::string& path() const { return path_; }
    const Code& code() const { return code_; }
    Place place(std::uint64_t address) const { return {number_, code_.offset_of(address)}; }

    /// Its functions.
    const std::vector<Symbol>& symbols();
    bool is_stripped() const;
    /// Where the loader puts the address of a function that this file calls by that name.
    std::set<std::uint64_t> slots_of(const std::string& symbol) const;
    /// Whether the return address is on top of the stack at that instruction, as far as the unwind table tells.
    bool has_no_frame(std::uint64_t address) const;

    /// The symbols of functions that the compiler has copied into their callers, in the units that hold these
    /// addresses, or in all.
    std::set<std::string> inlined_functions(const std::vector<std::uint64_t>& addresses = {});

    struct CodeOfLine {
        bool has_file = false;
        std::set<std::uint64_t> functions;  // an address in each
        std::set<std::string> inlined;      // symbols
    };
    /// The functions whose source holds the line.
    CodeOfLine code_of(const SourceLine& line);

private:
    std::uint32_t number_;
    std::string path_;
    support::Mapping mapping_;
    Code code_;
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
    Dwfl_Module* module_ = nullptr;
    Elf* elf_ = nullptr;
    std::uint64_t bias_ = 0;
    std::optional<std::vector<Symbol>> symbols_;
};

using Binaries = std::vector<Binary*>;

}  // namespace probes
