#include "pmpi/io/file_table.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "pmpi/libc/descriptors.hpp"

namespace pmpi::io {
namespace {

constexpr std::size_t first_cache_size = 1 << 8;
constexpr std::size_t largest_cache_size = 1 << 18;

std::atomic<FileTable*> current_table;

File::Type type_by_path(std::string_view path) {
    const auto is_in = [&](std::string_view folder) {
        return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
    };
    if (is_in("/proc") || is_in("/sys"))
        return path.find("/fd/") == std::string_view::npos ? File::Type::of_kernel : File::Type::special;
    return (is_in("/dev") && !is_in("/dev/shm")) || path.starts_with("/memfd:") || !path.starts_with('/')
               ? File::Type::special
               : File::Type::unopened;
}

template <class Work>
void slowly(Work work) noexcept {
    const MayBeInHandler careful;
    guarded(work);
}

}  // namespace

std::uint32_t File::define_name(otf2writer::DefinitionLog& log) {
    if (name == otf2writer::no_id) name = log.string(path);
    return name;
}

std::uint32_t File::define_handle(otf2writer::DefinitionLog& log) {
    using otf2writer::Kind;
    if (handle == otf2writer::no_id)
        handle = log.intern({Kind::io_handle, {log.intern({Kind::file, {define_name(log)}}), otf2writer::no_id}});
    return handle;
}

FileTable::FileTable(int process) : process_(process) {
    cache_ = &caches_.emplace_back(first_cache_size);
}

FileTable* FileTable::get() noexcept {
    FileTable* table = current_table.load(std::memory_order_acquire);
    if (table != nullptr && table->process_ == libc::process->generation) [[likely]] {
        return table;
    }
    FileTable* found = nullptr;
    slowly([&] {
        // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `slowly` catches it
        std::unique_ptr<FileTable> made(new FileTable(libc::process->generation));
        made->of_parent_ = table;
        found = current_table.compare_exchange_strong(table, made.get()) ? made.release() : table;
    });
    return found;
}

FileTable::Cache::Slot& FileTable::Cache::slot_for(std::uint64_t key) {
    for (std::size_t at = key >> 8U;; ++at) {
        Slot& slot = slots[at & (slots.size() - 1)];
        const std::uint64_t held = slot.key.load(std::memory_order_acquire);
        if (held == key || held == 0) return slot;
    }
}

void FileTable::keep(std::uint64_t key, File& file) {
    const auto store = [](Cache& cache, std::uint64_t at, File* value) {
        Cache::Slot& slot = cache.slot_for(at);
        slot.file = value;
        slot.key = at;
        ++cache.used;
    };
    Cache& old = caches_.back();
    if (old.used * 2 >= old.slots.size()) {
        if (old.slots.size() == largest_cache_size) return;
        Cache& larger = caches_.emplace_back(old.slots.size() * 4);
        for (const Cache::Slot& slot : old.slots) {
            if (slot.key != 0) store(larger, slot.key, slot.file);
        }
        cache_ = &larger;
    }
    store(caches_.back(), key, &file);
}

File& FileTable::file_named(const std::string& path, bool may_overflow) {
    if (const auto known = by_path_.find(path); known != by_path_.end()) return *known->second;
    const File::Type type = type_by_path(path);
    if (may_overflow && files_.size() >= max_files) {
        if (type != File::Type::unopened) return file_named(type == File::Type::special ? "/dev" : "/proc", false);
        has_overflowed_ = true;
        const std::string rest = path.substr(0, path.rfind('/')) + "/*";
        return file_named(files_.size() < 2 * max_files || by_path_.contains(rest) ? rest : "/*", false);
    }
    File& file = files_.emplace_back(path, type);
    by_path_.emplace(file.path, &file);
    return file;
}

/// Only the folder is resolved, and only once, since each step is a request to the file system.
std::string FileTable::resolve(const std::string& path) {
    const std::size_t slash = path.rfind('/');
    const std::string last = path.substr(slash + 1);
    const bool is_folder = last.empty() || last == "." || last == "..";
    const std::string folder = is_folder ? path : path.substr(0, slash + 1);
    auto known = folders_.find(folder);
    if (known == folders_.end()) {
        if (folders_.size() == max_files) folders_.clear();
        std::error_code failure;
        std::string real = std::filesystem::canonical(folder, failure).string();
        if (failure) return std::filesystem::path(path).lexically_normal().string();
        known = folders_.emplace(folder, std::move(real)).first;
    }
    return is_folder ? known->second : (known->second == "/" ? "/" : known->second + "/") + last;
}

std::string FileTable::absolute(const std::string& path) {
    std::error_code failure;
    const std::string whole = std::filesystem::absolute(path, failure).string();
    const std::lock_guard lock(mutex_);
    return failure ? path : resolve(whole);
}

File* FileTable::working_directory() noexcept {
    if (working_directory_ == nullptr) {
        slowly([&] {
            std::error_code failure;
            const std::string path = std::filesystem::current_path(failure).string();
            const std::lock_guard lock(mutex_);
            if (!failure) working_directory_ = &file_named(path, false);
        });
    }
    return working_directory_;
}

File* FileTable::at_path(int folder, const char* path) noexcept {
    const File* base = nullptr;
    if (path[0] != '/') {
        base = folder == AT_FDCWD                                          ? working_directory()
               : libc::kind_of(folder) == libc::OpenDescriptor::Kind::file ? of_descriptor(folder)
                                                                           : nullptr;
        if (base == nullptr) return nullptr;
    }
    const std::uint64_t key =
        (otf2writer::checksum(path, std::strlen(path)) + reinterpret_cast<std::uintptr_t>(base) * 0x9e3779b97f4a7c15) |
        1U;
    const Cache::Slot& slot = cache_.load(std::memory_order_acquire)->slot_for(key);
    if (slot.key.load(std::memory_order_acquire) == key) [[likely]] {
        return slot.file.load(std::memory_order_relaxed);
    }
    File* file = nullptr;
    slowly([&] {
        const std::lock_guard lock(mutex_);
        file = &file_named(resolve(base != nullptr ? base->path + "/" + path : path), true);
        keep(key, *file);
    });
    return file;
}

File* FileTable::of_descriptor(int number) noexcept {
    libc::OpenDescriptor& entry = *libc::descriptor(number);
    if (void* const known = entry.state.load(std::memory_order_acquire)) return static_cast<File*>(known);
    File* file = nullptr;
    slowly([&] {
        std::error_code failure;
        const std::string path =
            std::filesystem::read_symlink("/proc/thread-self/fd/" + std::to_string(number), failure).string();
        const std::lock_guard lock(mutex_);
        entry.state = file = &file_named(path, true);
    });
    return file;
}

void FileTable::add_to_sums(File& file, Operation operation, std::uint64_t bytes, Ticks time) noexcept {
    File::Sum& sum = file.sums[static_cast<std::size_t>(operation)];
    sum.bytes += bytes;
    sum.ticks += time;
    ++sum.count;
    if (file.has_sums.exchange(true)) return;
    file.next_with_sums = summed_;
    while (!summed_.compare_exchange_weak(file.next_with_sums, &file)) {
    }
}

std::vector<File*> FileTable::take_summed() {
    std::vector<File*> files;
    for (File* file = summed_.exchange(nullptr); file != nullptr; file = file->next_with_sums) files.push_back(file);
    for (File* file : files) file->has_sums = false;
    std::ranges::reverse(files);
    return files;
}

}  // namespace pmpi::io
