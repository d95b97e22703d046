// The functions and source lines of one executable or shared library, through libdw.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "naming/frame.hpp"
#include "support/file.hpp"

struct Dwfl;
struct Dwfl_Module;

namespace naming {

class DebugInfo;

class Binary {
public:
    enum class State : std::uint8_t { usable, unreadable, rebuilt };

    /// A file whose build id is not `build_id` is not used, as its addresses would mean other code. If `path` is
    /// gone or is another build, it tries `other_paths`, and then looks for a file by the build id.
    Binary(std::string path, std::string build_id, std::vector<std::string> other_paths = {});
    Binary(const Binary&) = delete;
    Binary& operator=(const Binary&) = delete;
    ~Binary();

    State state() const { return state_; }

    /// When its file was last written, in nanoseconds since 1970.
    std::uint64_t built_at() const;
    /// Whether the open file has been written to, as by `cp`. What was read from it may then be of another build.
    bool was_overwritten() const;

    /// Whether there is debugging information for it.
    bool has_lines();

    /// As `readable_name` gives it. Empty if no symbol covers the address.
    std::string function(std::uint64_t address);
    /// Innermost first, and never empty. The last is the real function, and the others are inlined into it.
    std::vector<Frame> frames(std::uint64_t address);
    /// The start of the symbol that covers the address, or else of the .eh_frame entry that does, or 0.
    std::uint64_t function_start(std::uint64_t address);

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
    bool open(support::Descriptor file);
    bool reopen() { return state_ == State::usable && open(); }
    void index_symbols();
    const Symbol* symbol_at(std::uint64_t address);

    std::string path_;
    std::string build_id_;
    std::vector<std::string> other_paths_;
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
    Dwfl_Module* module_ = nullptr;
    int file_ = -1;  // which the session owns
    struct stat status_ {};
    std::uint64_t bias_ = 0;
    std::unique_ptr<DebugInfo> debug_info_;
    State state_ = State::unreadable;
    std::optional<bool> has_lines_;
    bool indexed_ = false;
    std::vector<Symbol> symbols_;
    std::string names_;
};

}  // namespace naming
