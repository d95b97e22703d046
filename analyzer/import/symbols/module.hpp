// The functions and source lines of one executable or shared library, through libdw.
#pragma once

#include <cstdint>
#include <map>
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

    /// Gives up its descriptors. The file is opened again if a later question needs it.
    void close();

private:
    struct Symbol {
        std::uint64_t begin;
        std::uint64_t end;
        std::size_t name;  // where it starts in `names_`
        std::size_t name_size;
    };

    bool open();
    void index_symbols();

    std::string path_;
    std::string build_id_;
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
    Dwfl_Module* module_ = nullptr;
    std::uint64_t bias_ = 0;
    State state_ = State::unreadable;
    bool indexed_ = false;
    std::vector<Symbol> symbols_;
    std::string names_;
};

/// The modules of a program, which may have more of them than a process can have open. Only the latest used are open.
class Modules {
public:
    using Key = std::pair<std::string, std::string>;  // path and build id

    Modules();

    /// Ask it before the next call.
    Module& use(const std::string& path, const std::string& build_id);

    const std::map<Key, Module>& all() const { return modules_; }

private:
    std::map<Key, Module> modules_;
    std::vector<Module*> open_;  // the latest used last
    std::size_t most_open_;
};

/// "LAMMPS_NS::Pair::compute" from "_ZN9LAMMPS_NS4Pair7computeEii". Other names stay as they are.
std::string readable_name(const std::string& symbol);

}  // namespace analyzer
