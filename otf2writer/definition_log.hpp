#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "otf2writer/definitions.hpp"
#include "support/file.hpp"

namespace otf2writer {

/// A rank's definitions, each stored in a file before its id is given out, so that no event in a journal
/// refers to one that a kill could lose. Any thread may call any function; none throws for a failed write.
///
/// The process holds a lock on the file, by which recovery knows that it is alive.
class DefinitionLog {
public:
    /// The file starts with this line, which holds the version of the format.
    static constexpr std::string_view heading = "mpirecord definitions 2\n";
    /// What follows the heading of this version or an earlier one; nothing for any other file.
    static std::string_view body_of(std::string_view file);

    /// Starts with the standard definitions, in memory.
    DefinitionLog();

    /// Moves into a new file. Throws std::system_error.
    void attach(const std::string& path);

    /// A new id, even if an equal definition has one already. Nothing is kept in memory.
    std::uint32_t add(const Definition& definition);
    /// The same id for equal definitions.
    std::uint32_t intern(const Definition& definition);
    std::uint32_t string(std::string_view text) { return intern({.text = std::string(text)}); }
    std::uint32_t region(std::string_view name, std::string_view description, std::string_view file, std::uint64_t role,
                         std::uint64_t paradigm) {
        return intern({Kind::region, {string(name), string(description), string(file)}, {role, paradigm}});
    }

    struct NamedRegion {
        std::uint32_t id;
        std::string name;
        bool is_call;  // of MPI; or else the kernel's
    };
    /// The regions that a rank's status tells of, by ascending id: MPI functions, and time off the CPU.
    std::vector<NamedRegion> named_regions();

    /// The errno of the first write that failed, after which ids mean nothing; or 0.
    int error() const { return error_.load(std::memory_order_relaxed); }

    /// Of the file, in bytes.
    std::uint64_t size() {
        const std::lock_guard lock(mutex_);
        return size_;
    }

    /// Shows other nodes, which may not see the lock, that the process is alive.
    void touch();

    /// All definitions, serialized, less the first `skipped` bytes. Throws std::system_error.
    std::string contents(std::uint64_t skipped = 0);

private:
    std::uint32_t append(Kind kind, const std::string& bytes);
    void keep_name(const Definition& definition, std::uint32_t id);

    std::mutex mutex_;
    support::Descriptor file_;
    std::string pending_;
    std::uint64_t size_ = 0;
    std::atomic<int> error_ = 0;
    PerKind<std::uint32_t> counts_{};
    std::unordered_map<std::uint64_t, std::uint32_t> ids_;  // by checksum, since a group can be large
    std::unordered_map<std::uint32_t, std::string> names_;  // the strings that may name one of `named_regions_`
    std::vector<NamedRegion> named_regions_;
};

}  // namespace otf2writer
