// Two ways to read the interpreter's structures. Each has `copy(address, into, size)`, which says whether it could.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

namespace pmpi::python {

using Address = std::uintptr_t;

/// For what the calling thread's own frames hold, which nothing changes or frees while it is in a call.
struct OwnMemory {
    [[gnu::always_inline]] bool copy(Address address, void* into, std::size_t size) const {
        std::memcpy(into, reinterpret_cast<const void*>(address), size);
        return true;
    }
};

/// For another thread's frames, which may be freed at any moment. The kernel does the reading, so nothing faults.
///
/// It keeps copies of small blocks. A thread's frames lie mostly where they lay a moment ago, so `refresh` copies the
/// blocks that were last used in one system call.
class CopiedMemory {
public:
    /// False if a seccomp filter or the like forbids it.
    static bool is_allowed();

    void refresh();
    bool copy(Address address, void* into, std::size_t size);

private:
    /// It divides the size of a page, so a block is readable as a whole or not at all.
    static constexpr std::size_t block_size = 512;
    struct Block {
        Address address;
        std::size_t slot;  // in `contents_`
        bool used;
    };

    const std::byte* block_at(Address address);

    pid_t process_ = getpid();
    std::vector<Block> blocks_;  // by address
    std::vector<std::array<std::byte, block_size>> contents_;
    std::vector<iovec> ranges_;
};

/// Zero if it cannot be read.
template <class Value = Address, class Memory>
[[gnu::always_inline]] inline Value load(Memory& memory, Address address) {
    Value value{};
    return memory.copy(address, &value, sizeof value) ? value : Value{};
}

}  // namespace pmpi::python
