// Where the files of a recording are. Functions that change the disk throw std::system_error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace otf2writer {

/// What a recording keeps: a plain OTF2 trace, the same events in compressed blocks, or only sums.
enum class RecordingMode : std::uint8_t { trace, compact, summary };
std::string_view name_of(RecordingMode mode);

struct Location {
    std::uint32_t rank = 0;
    std::uint32_t thread = 0;

    std::uint64_t id() const { return std::uint64_t{thread} << 32 | rank; }
    bool operator==(const Location&) const = default;
    bool operator<(const Location& other) const {
        return rank != other.rank ? rank < other.rank : thread < other.thread;
    }
};

/// While a job runs, everything is in `journals()`. The anchor file is made last and the journals are removed
/// after that, so a directory without an anchor still has all that recovery needs.
struct Directory {
    std::string path;
    /// For a process that keeps its journal, its definitions and its status on its node: the folder that has them.
    std::string scratch{};

    std::string anchor() const { return path + "/trace.otf2"; }
    std::string compact_anchor() const { return path + "/trace.compact"; }
    std::string summary() const { return path + "/trace.summary"; }
    /// The summary of what followed, in a recording whose events reached their limit.
    std::string rest() const { return path + "/trace.rest"; }
    /// The anchor of the finished recording, in whichever mode. Empty if there is none.
    std::string finished() const;
    std::string global_definitions() const { return path + "/trace.def"; }
    std::string locations() const { return path + "/trace"; }
    std::string events(Location at) const { return locations() + "/" + std::to_string(at.id()) + ".evt"; }
    std::string local_definitions(Location at) const { return locations() + "/" + std::to_string(at.id()) + ".def"; }

    std::string journals() const { return path + "/trace.journal"; }
    std::string local_journals() const { return scratch.empty() ? journals() : scratch; }
    std::string definition_log(std::uint32_t rank) const { return local_journals() + stem(rank) + ".defs"; }
    std::string status(std::uint32_t rank) const { return local_journals() + stem(rank) + ".status"; }
    std::string journal(Location at) const { return local_journals() + stem(at) + ".ring"; }
    std::string growing_events(Location at) const { return journals() + stem(at) + ".events"; }
    /// The one rank that manages to remove this file speaks for all, even on a full disk.
    std::string speaking_token() const { return journals() + "/token"; }

    /// The ranks that have a definition log and the locations that have files in `local_journals()`, both sorted.
    struct Listing {
        std::vector<std::uint32_t> ranks;
        std::vector<Location> locations;
    };
    Listing list_journals() const;

    /// Takes the first of WANTED, WANTED.1, ... that holds no recording, by making its `journals()`.
    static Directory claim(const std::string& wanted);

private:
    static std::string stem(std::uint32_t rank) { return "/" + std::to_string(rank); }
    static std::string stem(Location at) { return stem(at.rank) + "." + std::to_string(at.thread); }
};

/// A directory with a unique name, which is removed with all that is in it.
class Scratch {
public:
    /// The name starts with `prefix`.
    explicit Scratch(const std::string& prefix);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    const Directory& directory() const { return directory_; }

private:
    Directory directory_;
};

/// TMPDIR, or /tmp.
std::string temporary_directory();

/// Whether the path is on a file system that nodes share, such as NFS or Lustre. False if that cannot be told.
bool is_on_shared_file_system(const std::string& path);

void make_directories(const std::string& path);
void move_file(const std::string& from, const std::string& to);
/// Gives the file a second name, or copies it where the file system has no hard links.
void link_file(const std::string& from, const std::string& to);
/// Copies the first `size` bytes.
void copy_bytes(int from, int to, std::uint64_t size);
/// Removes every entry of `parent` whose name starts with `prefix`, as far as it can.
void remove_starting_with(const std::string& parent, const std::string& prefix);

}  // namespace otf2writer
