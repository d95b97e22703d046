#include "analyzer/base/store/store.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <new>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "support/file.hpp"

namespace analyzer::store {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t slab_size = 8 * huge_page;

/// Writes to one file take turns, so CPUs write to different ones. The top bits of an offset say which.
constexpr int offset_bits = 60;
constexpr std::size_t spill_files = 8;

struct SpillFile {
    support::Descriptor descriptor;
    std::uint64_t end = 0;
    std::vector<std::uint64_t> free_offsets;
};

std::uint64_t within_file(std::uint64_t offset) {
    return offset % (std::uint64_t{1} << offset_bits);
}

struct Pool {
    std::mutex mutex;
    std::uint64_t limit = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t set_aside = 0;
    std::uint64_t blocks_in_use = 0;
    std::uint64_t small_bytes = 0;
    std::vector<support::Mapping> slabs;
    std::byte* fresh = nullptr;
    std::byte* fresh_end = nullptr;
    std::vector<std::byte*> free_blocks;

    std::string directory = "/tmp";
    std::array<SpillFile, spill_files> files;
    std::uint64_t written = 0;

    SpillFile& file_of(std::uint64_t offset) { return files[offset >> offset_bits]; }

    std::uint64_t in_use() const {
        return blocks_in_use * block_size + small_bytes + std::min(set_aside, limit / 4 * 3);
    }

    std::byte* take() {
        ++blocks_in_use;
        if (!free_blocks.empty()) {
            std::byte* block = free_blocks.back();
            free_blocks.pop_back();
            return block;
        }
        if (fresh == fresh_end) add_slab();
        return std::exchange(fresh, fresh + block_size);
    }

    /// Faulting in small pages would cost more than the analysis of what they hold.
    void add_slab() {
        support::Mapping slab(slab_size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        if (!slab) throw std::bad_alloc();
        fresh = slab.data() + (-reinterpret_cast<std::uintptr_t>(slab.data()) % huge_page);
        fresh_end = fresh + slab_size;
        madvise(fresh, slab_size, MADV_HUGEPAGE);
        slabs.push_back(std::move(slab));
    }

    support::Descriptor open_file() const {
        support::Descriptor file(open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
        if (file) return file;
        // Network file systems have no O_TMPFILE.
        std::string name = directory + "/mpianalyze-spill-XXXXXX";
        file = support::Descriptor(mkostemp(name.data(), O_CLOEXEC));
        if (!file) fail(std::error_code(errno, std::generic_category()));
        unlink(name.c_str());
        return file;
    }

    [[noreturn]] void fail(std::error_code error) const {
        throw std::runtime_error("cannot spill to " + directory + ": " + error.message() +
                                 ". Name another directory with --spill-dir, or raise --memory.");
    }
};

Pool& pool() {
    static Pool instance;
    return instance;
}

/// Spilled pieces of more than half a block take a whole one, which can be used again.
bool takes_whole_block(std::size_t size) {
    return size > block_size / 2;
}

}  // namespace

void configure(std::uint64_t resident_bytes, const std::string& spill_directory) {
    const std::lock_guard lock(pool().mutex);
    pool().limit = resident_bytes;
    pool().directory = spill_directory;
}

void set_aside(std::uint64_t bytes) {
    const std::lock_guard lock(pool().mutex);
    pool().set_aside = bytes;
}

std::uint64_t available_memory() {
    auto least = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    const std::string groups = "\n" + support::read_if_present("/proc/self/cgroup");
    const auto consult = [&](const std::string& mark, const std::string& mount, const std::string& file) {
        const std::size_t found = groups.find(mark);
        if (found == std::string::npos) return;
        const std::size_t begin = found + mark.size();
        for (std::string group = groups.substr(begin, groups.find('\n', begin) - begin);;) {
            const std::string text = support::read_if_present(std::string(mount).append(group).append(file));
            if (const std::uint64_t limit = std::strtoull(text.c_str(), nullptr, 10)) least = std::min(least, limit);
            if (group.find('/') == std::string::npos) return;
            group.erase(group.rfind('/'));
        }
    };
    consult("\n0::", "/sys/fs/cgroup", "/memory.max");
    consult(":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes");
    return least;
}

std::uint64_t spilled_bytes() {
    const std::lock_guard lock(pool().mutex);
    return pool().written;
}

std::byte* take_block() {
    const std::lock_guard lock(pool().mutex);
    return pool().take();
}

std::byte* try_take_block() {
    const std::lock_guard lock(pool().mutex);
    return pool().in_use() + block_size <= pool().limit ? pool().take() : nullptr;
}

void return_block(std::byte* block) {
    const std::lock_guard lock(pool().mutex);
    --pool().blocks_in_use;
    pool().free_blocks.push_back(block);
}

bool try_charge(std::size_t size) {
    const std::lock_guard lock(pool().mutex);
    // Free blocks stay resident, and the heap cannot use them.
    if (pool().in_use() + pool().free_blocks.size() * block_size + size > pool().limit) return false;
    pool().small_bytes += size;
    return true;
}

void refund(std::size_t size) {
    const std::lock_guard lock(pool().mutex);
    pool().small_bytes -= size;
}

std::uint64_t spill(const std::byte* data, std::size_t size) {
    std::uint64_t offset = 0;
    {
        Pool& shared = pool();
        const std::lock_guard lock(shared.mutex);
        const std::uint64_t start = static_cast<std::uint64_t>(sched_getcpu()) % spill_files << offset_bits;
        SpillFile& file = shared.file_of(start);
        if (!file.descriptor) file.descriptor = shared.open_file();
        if (!takes_whole_block(size)) {
            offset = start + std::exchange(file.end, file.end + size);
        } else if (file.free_offsets.empty()) {
            file.end = (file.end + block_size - 1) / block_size * block_size;
            offset = start + std::exchange(file.end, file.end + block_size);
        } else {
            offset = file.free_offsets.back();
            file.free_offsets.pop_back();
        }
        shared.written += size;
    }
    overwrite_spilled(offset, data, size);
    return offset;
}

void release_spilled(std::uint64_t offset, std::size_t size) {
    if (!takes_whole_block(size)) return;
    const std::lock_guard lock(pool().mutex);
    pool().file_of(offset).free_offsets.push_back(offset);
}

void read_spilled(std::uint64_t offset, std::byte* data, std::size_t size) {
    try {
        if (support::read_at(pool().file_of(offset).descriptor.get(), data, size, within_file(offset)) != size) {
            pool().fail(std::make_error_code(std::errc::io_error));
        }
    } catch (const std::system_error& error) {
        pool().fail(error.code());
    }
}

void overwrite_spilled(std::uint64_t offset, const std::byte* data, std::size_t size) {
    try {
        support::write_at(pool().file_of(offset).descriptor.get(), data, size, within_file(offset));
    } catch (const std::system_error& error) {
        pool().fail(error.code());
    }
}

}  // namespace analyzer::store
