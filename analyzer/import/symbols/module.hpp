// The functions and source lines of the recorded program's executable and shared libraries.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "naming/archive_names.hpp"
#include "naming/binary.hpp"
#include "naming/readable_name.hpp"

namespace analyzer {

using naming::Frame;
using naming::readable_name;

/// Answers from the names that the trace keeps. It opens the binary for an address that is not among them, and for
/// lines if they have none, since a debug file may have been installed meanwhile.
class Module {
public:
    using State = naming::Binary::State;

    /// `kept` may be null. A file with another build id is not used, as its addresses would mean other code.
    Module(naming::ModuleKey key, const naming::KeptModule* kept, std::vector<std::string> other_paths);

    /// Other than usable if a question has gone unanswered for lack of the binary.
    State state() const { return state_; }

    /// Demangled, without parameters. Empty if no symbol covers the address.
    std::string function(std::uint64_t address);

    /// Innermost first, and never empty. The last is the real function, and the others are inlined into it.
    std::vector<Frame> frames(std::uint64_t address);

    /// The start of the symbol that covers the address, or else of the .eh_frame entry that does, or 0.
    std::uint64_t function_start(std::uint64_t address);

    struct Line {
        std::string file;  // empty without debugging information
        std::uint32_t number = 0;
    };
    Line line(std::uint64_t address);

    /// Gives up its descriptors. The file is opened again if a later question needs it.
    void close();

private:
    std::optional<naming::NamedAddress> kept(std::uint64_t address);
    naming::Binary& binary();
    naming::Binary& needed_binary();

    naming::ModuleKey key_;
    const naming::KeptModule* kept_;
    std::vector<std::string> other_paths_;
    std::unique_ptr<naming::Binary> binary_;
    State state_ = State::usable;
};

/// The modules of a program, which may have more of them than a process can have open. Only the latest used are open.
class Modules {
public:
    using Key = naming::ModuleKey;

    explicit Modules(std::optional<naming::ArchiveNames> archive = std::nullopt);

    /// Ask it before the next call.
    Module& use(const std::string& path, const std::string& build_id);

    const std::map<Key, Module>& all() const { return modules_; }
    const naming::KeptNames& kept() const { return *kept_; }

private:
    std::optional<naming::ArchiveNames> archive_;
    std::unique_ptr<const naming::KeptNames> kept_;
    std::map<Key, Module> modules_;
    std::vector<Module*> open_;  // the latest used last
    std::size_t most_open_;
};

}  // namespace analyzer
