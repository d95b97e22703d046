#include "support/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <vector>

#include "support/own_descriptors.hpp"

namespace support {

void throw_errno(const std::string& what) {
    throw std::system_error(errno, std::generic_category(), what);
}

Descriptor::~Descriptor() {
    forget_own_descriptor(fd_);
    if (fd_ >= 0) ::close(fd_);
}

void Descriptor::close() {
    forget_own_descriptor(fd_);
    if (fd_ >= 0 && ::close(std::exchange(fd_, -1)) != 0 && errno != EINTR) throw_errno("cannot write");
}

Mapping::Mapping(std::size_t size, int protection, int flags, int fd, std::int64_t offset) {
    void* address = mmap(nullptr, size, protection, flags, fd, offset);
    if (address == MAP_FAILED) return;
    data_ = static_cast<std::byte*>(address);
    size_ = size;
}

Mapping::~Mapping() {
    if (data_ != nullptr) munmap(data_, size_);
}

Mapping map_file(int fd) {
    struct stat status {};
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return {};
    return {static_cast<std::size_t>(status.st_size), PROT_READ, MAP_PRIVATE, fd};
}

Mapping map_file(const std::string& path) {
    return map_file(open_aside([&] { return open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC); }).get());
}

Descriptor open_file(const std::string& path, int flags, unsigned mode) {
    Descriptor file = open_aside([&] { return open(path.c_str(), flags | O_CLOEXEC, mode); });
    if (!file) throw_errno(((flags & O_CREAT) != 0 ? "cannot create " : "cannot open ") + path);
    return file;
}

std::uint64_t file_size(int fd) {
    struct stat status {};
    if (fstat(fd, &status) != 0) throw_errno("cannot read");
    return status.st_size;
}

std::size_t read_at(int fd, void* data, std::size_t size, std::uint64_t offset) {
    std::size_t done = 0;
    while (done < size) {
        const ssize_t count = pread(fd, static_cast<char*>(data) + done, size - done, offset + done);
        if (count == 0) break;
        if (count > 0) done += count;
        if (count < 0 && errno != EINTR) throw_errno("cannot read");
    }
    return done;
}

void write_at(int fd, const void* data, std::size_t size, std::uint64_t offset) {
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) {
        errno = EFBIG;
        throw_errno("cannot write");
    }
    for (std::size_t done = 0; done < size;) {
        const ssize_t count = pwrite(fd, static_cast<const char*>(data) + done, size - done, offset + done);
        if (count > 0) done += count;
        if (count < 0 && errno != EINTR) throw_errno("cannot write");
    }
}

std::string read_file(const std::string& path) {
    const Descriptor file = open_file(path, O_RDONLY | O_NONBLOCK);
    std::string text;
    std::vector<char> block(16384);  // not on the stack, which may be an application thread's
    for (;;) {
        const ssize_t count = read(file.get(), block.data(), block.size());
        if (count == 0) return text;
        if (count > 0) text.append(block.data(), count);
        if (count < 0 && errno != EINTR) throw_errno("cannot read " + path);
    }
}

std::string read_if_present(const std::string& path) {
    try {
        return read_file(path);
    } catch (const std::system_error&) {
        return {};
    }
}

std::string installation() {
    std::error_code ignored;
    return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

}  // namespace support
