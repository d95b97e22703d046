#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "naming/binary.hpp"
#include "naming/names_file.hpp"
#include "support/file.hpp"

namespace naming {

/// Appends to a recording's file of names what it lacks. It is told the trace's strings, and picks out the code
/// addresses and the source files. A failure to write throws std::system_error.
class Keeper {
public:
    /// The caller holds the lock on `file`, of which `kept` is the contents. `other_paths` gives the places to try for
    /// a binary that is no longer under its own path.
    Keeper(int file, KeptNames kept, std::function<std::vector<std::string>(const std::string&)> other_paths);

    void note(std::string_view text);

    bool has_work(Progress which) { return !scripts_.empty() || !waiting(which).empty(); }

    /// Keeps what was noted of the user's own files, or of all, the latest built first. It returns early, with the rest
    /// still to do, once `interrupted` says so.
    void keep(Progress which, const std::function<bool()>& interrupted);
    /// Keeps it without interruption, and records that nothing more of those files will come.
    void finish(Progress which);

    /// Frees the memory that their debugging information takes.
    void close_binaries();

private:
    struct Work {
        std::unordered_set<std::uint64_t> seen;
        std::set<std::uint64_t> pending;
        std::unique_ptr<Binary> binary;
    };

    std::vector<std::pair<const ModuleKey, Work>*> waiting(Progress which);
    void keep_module(const ModuleKey& module, Work& work, const std::function<bool()>& interrupted);
    void keep_source(const std::string& path, std::uint64_t built_at);
    void keep_scripts();
    void append(const std::string& record);

    int file_;
    KeptNames kept_;
    std::function<std::vector<std::string>(const std::string&)> other_paths_;
    std::map<ModuleKey, Work> modules_;
    std::set<std::string> scripts_;  // source files that the trace names itself, still to be kept
    std::unordered_set<std::string> sources_seen_;
    std::size_t source_bytes_ = 0;
};

/// The name, in the folder of held binaries, of the link to the one with that path.
std::string held_name(const std::string& path);

}  // namespace naming
