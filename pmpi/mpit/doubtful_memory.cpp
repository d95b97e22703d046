#include "pmpi/mpit/doubtful_memory.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace pmpi {

DoubtfulMemory::DoubtfulMemory() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return;
    out_ = support::Descriptor(ends[0]);
    in_ = support::Descriptor(ends[1]);
}

DoubtfulMemory::~DoubtfulMemory() = default;

bool DoubtfulMemory::copy(const void* from, void* to, std::size_t size) const {
    // A sanitizer's `write` would object to the bytes past the end of a text.
    const long written = syscall(SYS_write, in_.get(), from, size);
    return written > 0 && read(out_.get(), to, written) == static_cast<ssize_t>(size);
}

std::optional<std::size_t> DoubtfulMemory::room_for(const char* text) const {
    std::array<char, 512> piece{};
    for (std::size_t length = 0;;) {
        // No piece crosses into another page.
        const std::size_t size = piece.size() - reinterpret_cast<std::uintptr_t>(text + length) % piece.size();
        if (!copy(text + length, piece.data(), size)) return std::nullopt;
        length += size;
        if (std::memchr(piece.data(), '\0', size) != nullptr) return length;
    }
}

}  // namespace pmpi
