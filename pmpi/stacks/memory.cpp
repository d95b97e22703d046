#include "pmpi/stacks/memory.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "support/file.hpp"

namespace pmpi {
namespace {

bool read_through_kernel(std::uint64_t address, std::span<std::byte> bytes) {
    const iovec to{bytes.data(), bytes.size()}, from{reinterpret_cast<void*>(address), bytes.size()};
    if (process_vm_readv(gettid(), &to, 1, &from, 1, 0) == std::ssize(bytes)) return true;
    if (errno != EPERM && errno != ENOSYS) return false;
    // Some containers forbid that call.
    const support::Descriptor file(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
    return pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) == std::ssize(bytes);
}

}  // namespace

bool Memory::read(std::uint64_t address, void* data, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
        const std::span<const std::byte> bytes = at(address + done);
        if (bytes.empty()) return false;
        const std::size_t count = std::min(bytes.size(), size - done);
        std::memcpy(static_cast<std::byte*>(data) + done, bytes.data(), count);
        done += count;
    }
    return true;
}

std::span<const std::byte> ProcessMemory::at(std::uint64_t address) {
    const std::uint64_t number = address / page_size;
    Page& page = pages_[number % pages_.size()];
    if (page.number != number) {
        if (!page.bytes) page.bytes = std::make_unique<std::array<std::byte, page_size>>();
        page.number = read_through_kernel(number * page_size, *page.bytes) ? number : none;
    }
    if (page.number == number) return std::span(*page.bytes).subspan(address % page_size);
    ++failures_;
    return {};
}

void ProcessMemory::forget() {
    for (Page& page : pages_) page.number = none;
}

}  // namespace pmpi
