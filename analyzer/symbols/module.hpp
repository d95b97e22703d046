// The functions and source lines of one executable or shared library, through libdw.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

struct Dwfl;
struct Dwfl_Module;

namespace analyzer {

class Module {
public:
    enum class State : std::uint8_t { usable, unreadable, rebuilt };

    /// A file whose build id is not `build_id` is not used, as its addresses would mean other code.
    Module(const std::string& path, const std::string& build_id);

    State state() const { return state_; }

    /// Demangled, without parameters. Empty if no symbol covers the address.
    std::string function(std::uint64_t address);

    struct Line {
        std::string file;  // empty without debugging information
        std::uint32_t number = 0;
    };
    Line line(std::uint64_t address);

private:
    struct Symbol {
        std::uint64_t begin;
        std::uint64_t end;
        const char* name;
    };

    void index_symbols();

    std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
    Dwfl_Module* module_ = nullptr;
    std::uint64_t bias_ = 0;
    State state_ = State::unreadable;
    bool indexed_ = false;
    std::vector<Symbol> symbols_;
};

/// "LAMMPS_NS::Pair::compute" from "_ZN9LAMMPS_NS4Pair7computeEii". Other names stay as they are.
std::string readable_name(const std::string& symbol);

}  // namespace analyzer
