#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/record.hpp"
#include "pmpi/core/clock.hpp"

namespace pmpi::io {

enum class Operation : std::uint8_t { open, close, read, write, sync, lookup, change, remove, rename, renamed_to };
inline constexpr std::size_t operation_count = static_cast<std::size_t>(Operation::renamed_to) + 1;

/// A path that the program has used. It lasts as long as the process.
struct File {
    enum class Type : std::uint8_t {
        unopened,
        ordinary,
        of_kernel,  // in /proc or /sys
        special,    // a device, a named pipe, or another name for a descriptor
    };
    /// Calls that could not be traced.
    struct Sum {
        std::atomic<std::uint64_t> count, bytes, ticks;
    };

    File(std::string absolute, Type known) : path(std::move(absolute)), type(known) {}

    bool is_recorded() const { return type.load(std::memory_order_relaxed) <= Type::ordinary; }
    /// These two define it at the first call. Call them under `guarded`.
    std::uint32_t define_name(otf2writer::DefinitionLog& log);
    std::uint32_t define_handle(otf2writer::DefinitionLog& log);

    const std::string path;
    std::atomic<Type> type;
    std::atomic<std::uint32_t> name = otf2writer::no_id;
    std::atomic<std::uint32_t> handle = otf2writer::no_id;
    std::atomic<bool> is_measured = false;  // its size has been asked
    std::atomic<bool> has_sums = false;
    File* next_with_sums = nullptr;
    std::array<Sum, operation_count> sums{};
};

/// The files of this process, by their absolute paths with the folder's symbolic links followed. Thread-safe.
///
/// A path that has been seen before is found by its hash, without a lock. A new one takes a slow path, so in a signal
/// handler the functions that look for one may return null.
class FileTable {
public:
    /// Past this many, a new file counts under `FOLDER/*`, and past twice as many under `*`.
    static constexpr std::size_t max_files = 1 << 15;

    /// That of the calling process, which a forked child does not inherit. Null if it cannot be made now.
    static FileTable* get() noexcept;

    /// `folder` is a descriptor or AT_FDCWD.
    File* at_path(int folder, const char* path) noexcept;
    /// For a descriptor of the kind `file`, which keeps the answer.
    File* of_descriptor(int number) noexcept;
    void forget_working_directory() { working_directory_ = nullptr; }
    /// Call it under `guarded`.
    std::string absolute(const std::string& path);

    /// Safe in a signal handler.
    void add_to_sums(File& file, Operation operation, std::uint64_t bytes, Ticks time) noexcept;
    /// The files whose sums have grown since the last call, in the order of their first use.
    std::vector<File*> take_summed();

    bool has_overflowed() const { return has_overflowed_; }

private:
    /// An open-addressing table that is replaced when it grows. Old ones stay, since a reader may be in them.
    struct Cache {
        struct Slot {
            std::atomic<std::uint64_t> key;
            std::atomic<File*> file;
        };
        explicit Cache(std::size_t size) : slots(size) {}
        Slot& slot_for(std::uint64_t key);

        std::vector<Slot> slots;
        std::size_t used = 0;
    };

    explicit FileTable(int process);
    File* working_directory() noexcept;
    std::string resolve(const std::string& path);
    File& file_named(const std::string& path, bool may_overflow);
    void keep(std::uint64_t key, File& file);

    int process_;
    std::atomic<Cache*> cache_;
    std::atomic<File*> working_directory_ = nullptr;
    std::atomic<File*> summed_ = nullptr;
    std::atomic<bool> has_overflowed_ = false;
    FileTable* of_parent_ = nullptr;  // keeps it from looking like a leak

    std::mutex mutex_;
    std::deque<Cache> caches_;
    std::deque<File> files_;
    std::unordered_map<std::string_view, File*> by_path_;
    std::unordered_map<std::string, std::string> folders_;  // as given, and as they really are
};

}  // namespace pmpi::io
