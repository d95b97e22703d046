// Owners of descriptors and mappings, and whole reads and writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace support {

/// Throws std::system_error for the current errno; its message starts with `what`.
[[noreturn]] void throw_errno(const std::string& what);

class Descriptor {
public:
    Descriptor() = default;
    /// Takes ownership; a negative number gives an empty descriptor.
    explicit Descriptor(int fd) : fd_(fd) {}
    Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Descriptor& operator=(Descriptor other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Descriptor();

    /// Unlike the destructor, it throws std::system_error if what was written could not be stored.
    void close();

    int get() const { return fd_; }
    /// The caller takes over the closing.
    int release() { return std::exchange(fd_, -1); }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

class Mapping {
public:
    Mapping() = default;
    /// Takes the arguments of mmap. The mapping is empty, and errno set, if that fails.
    Mapping(std::size_t size, int protection, int flags, int fd, std::int64_t offset = 0);
    Mapping(Mapping&& other) noexcept
        : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
    Mapping& operator=(Mapping other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        return *this;
    }
    ~Mapping();

    std::byte* data() const { return data_; }
    std::size_t size() const { return size_; }
    std::span<const std::byte> bytes() const { return {data_, size_}; }
    explicit operator bool() const { return data_ != nullptr; }

private:
    std::byte* data_ = nullptr;
    std::size_t size_ = 0;
};

/// The whole of a regular file, for reading. Empty if it is anything else, or cannot be read.
Mapping map_file(int fd);
Mapping map_file(const std::string& path);

/// As `read_file`, but empty if the file cannot be read.
std::string read_if_present(const std::string& path);
/// The folder above the one that holds this program. Empty if that cannot be told.
std::string installation();

// These throw std::system_error on failure.

/// Adds O_CLOEXEC to `flags`.
Descriptor open_file(const std::string& path, int flags, unsigned mode = 0666);
std::uint64_t file_size(int fd);
/// Returns the number of bytes read, which is less than `size` only at the end of the file.
std::size_t read_at(int fd, void* data, std::size_t size, std::uint64_t offset);
/// A write past RLIMIT_FSIZE fails with EFBIG instead of raising SIGXFSZ.
void write_at(int fd, const void* data, std::size_t size, std::uint64_t offset);
/// Also reads files of unknown size, such as those in /proc.
std::string read_file(const std::string& path);

}  // namespace support
