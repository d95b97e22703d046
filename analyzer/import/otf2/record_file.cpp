#include "analyzer/import/otf2/record_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <system_error>

#include "support/file.hpp"

namespace analyzer {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::uint8_t end_of_chunk = 0;
constexpr std::uint8_t end_of_file = 2;
constexpr std::uint8_t chunk_header = 3;
constexpr std::size_t header_size = 2 + 8 + 8;
constexpr std::size_t padding = 16;

[[noreturn]] void throw_cut() {
    throw DamagedFile("is cut short");
}

}  // namespace

void throw_corrupted() {
    throw DamagedFile("is corrupted");
}

RecordFile::RecordFile(std::string path, Kind kind, std::uint64_t chunk_size, std::size_t buffer_size)
    : path_(std::move(path)), chunk_size_(chunk_size), buffer_size_(buffer_size) {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0) {
        throw DamagedFile(errno == ENOENT ? "is missing" : "cannot be read: " + std::generic_category().message(errno));
    }
    if (!S_ISREG(status.st_mode)) throw DamagedFile("is not a regular file");
    file_size_ = status.st_size;
    expect(kind);
}

RecordFile::RecordFile(Chunks chunks, std::uint64_t count, Kind kind, std::uint64_t chunk_size)
    : chunks_(std::move(chunks)), chunk_size_(chunk_size), file_size_(count * chunk_size) {
    expect(kind);
}

void RecordFile::expect(Kind kind) {
    if (kind == Kind::definitions) return;
    using enum EventType;
    timestamp_type_ = static_cast<int>(timestamp);
    for (const EventType type : {timestamp, enter, leave, isend_complete, irecv_request, request_test,
                                 request_cancelled, omp_fork, omp_task_create, omp_task_switch, omp_task_complete}) {
        lacking_length_ |= std::uint64_t{1} << static_cast<int>(type);
    }
}

/// Tries to have `wanted` bytes of the current chunk in the buffer.
void RecordFile::load(std::uint64_t wanted) {
    const std::uint64_t from = position();
    if (chunks_) {
        if (from != chunk_end_ - chunk_size_) return;
        const std::span<const std::uint8_t> chunk = chunks_(from / chunk_size_);
        if (chunk.size() > chunk_size_) throw_corrupted();
        next_ = chunk.data();
        end_ = next_ + chunk.size();
        loaded_until_ = from + chunk.size();
        return;
    }
    const std::size_t size =
        std::min(std::max<std::uint64_t>(wanted, buffer_size_), std::min(chunk_end_, file_size_) - from);
    if (from + size <= loaded_until_) return;
    if (size > capacity_) {
        buffer_ = std::make_unique_for_overwrite<std::uint8_t[]>(size + padding);
        capacity_ = size;
    }
    std::size_t loaded = 0;
    try {
        loaded = support::read_at(support::open_file(path_, O_RDONLY).get(), buffer_.get(), size, from);
    } catch (const std::system_error& error) {
        throw DamagedFile("cannot be read: " + error.code().message());
    }
    std::memset(buffer_.get() + loaded, 0, padding);
    next_ = buffer_.get();
    end_ = next_ + loaded;
    loaded_until_ = from + loaded;
}

void RecordFile::require(std::uint64_t size) {
    if (size <= static_cast<std::uint64_t>(end_ - next_)) return;
    if (size > chunk_end_ - position()) throw_corrupted();
    load(size);
    if (size > static_cast<std::uint64_t>(end_ - next_)) throw_cut();
}

[[gnu::noinline]] bool RecordFile::next_slowly(Record& record) {
    for (;;) {
        if (position() == chunk_end_) {
            if (chunk_end_ >= file_size_) throw_cut();
            chunk_end_ += chunk_size_;
            require(header_size);
            if (next_[0] != chunk_header || (next_[1] != little_endian_mark && next_[1] != big_endian_mark))
                throw_corrupted();
            big_endian_ = next_[1] == big_endian_mark;
            next_ += header_size;
        }
        require(1);
        if (next_[0] != end_of_chunk) break;
        loaded_until_ = chunk_end_;
        next_ = end_;
    }
    const std::uint8_t type = next_[0];
    if (type == end_of_file) {
        // Only the mark of the buffer's end follows.
        if (!chunks_ && file_size_ - position() > chunk_size_) throw_corrupted();
        return false;
    }
    if (type < first_record_type) throw_corrupted();

    require(2);
    std::size_t prefix = lacks_length(type) ? 1 : 2;
    std::uint64_t size = next_[1];
    if (type == timestamp_type_) {
        size = 8;
    } else if (lacks_length(type)) {
        size = size == UINT8_MAX ? 1 : size + 1;
    } else if (size == UINT8_MAX) {
        prefix += 8;
        require(prefix);
        size = Fields(next_ + 2, end_, big_endian_).fixed(8);
        if (size > chunk_size_) throw_corrupted();
    }
    require(prefix + size);
    record = {type, {next_ + prefix, next_ + prefix + size, big_endian_}};
    next_ += prefix + size;
    return true;
}

}  // namespace analyzer
