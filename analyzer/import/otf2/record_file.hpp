// Splits an OTF2 event or definition file into records.
//
// libotf2 does this too, but it trusts its input: it reads past the end of a damaged chunk, and repeats the events of a
// file that was cut short for ever. It also takes longer than all of the analysis. The tests hold this code against it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

namespace analyzer {

/// Reading cannot go on. The message completes "The file ...".
class DamagedFile : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_corrupted();

/// The second byte of a chunk, or of an anchor file.
inline constexpr std::uint8_t little_endian_mark = 0x42;
inline constexpr std::uint8_t big_endian_mark = 0x23;

/// Takes the fields of a record in order. At least 16 readable bytes must follow the record.
class Fields {
public:
    Fields() = default;
    Fields(const std::uint8_t* begin, const std::uint8_t* end, bool big_endian)
        : next_(begin), end_(end), big_endian_(big_endian) {}

    std::size_t bytes_left() const { return end_ - next_; }

    std::uint8_t byte() { return *skip(1); }

    /// An integer of `size` bytes, at most 8.
    std::uint64_t fixed(unsigned size) {
        std::uint64_t word = 0;
        std::memcpy(&word, skip(size), sizeof word);
        if (big_endian_) [[unlikely]]
            return size == 0 ? 0 : __builtin_bswap64(word) >> (64 - 8 * size);
        return word & low_bytes[size];
    }

    /// A compressed integer: its size, then that many bytes. The size 255 stands for "undefined", which is all ones.
    [[gnu::always_inline]] std::uint64_t number() {
        const unsigned size = byte();
        if (size <= 8) [[likely]]
            return fixed(size);
        if (size != UINT8_MAX) throw_corrupted();
        return UINT64_MAX;
    }
    [[gnu::always_inline]] std::uint32_t number32() { return static_cast<std::uint32_t>(number()); }

private:
    /// A load is quicker than a shift by a variable.
    static constexpr std::array<std::uint64_t, 9> low_bytes{
        0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff, UINT64_MAX};

    const std::uint8_t* skip(std::size_t size) {
        if (size > bytes_left()) [[unlikely]]
            throw_corrupted();
        next_ += size;
        return next_ - size;
    }

    const std::uint8_t* next_ = nullptr;
    const std::uint8_t* end_ = nullptr;
    bool big_endian_ = false;
};

/// The numbers that stand for event records in a file. Those that the analysis passes over are left out.
enum class EventType : std::uint8_t {
    timestamp = 5,
    attribute_list = 6,
    buffer_flush = 10,
    measurement_on_off = 11,
    enter = 12,
    leave = 13,
    send = 14,
    isend = 15,
    isend_complete = 16,
    irecv_request = 17,
    recv = 18,
    irecv = 19,
    request_test = 20,
    request_cancelled = 21,
    collective_begin = 22,
    collective_end = 23,
    omp_fork = 24,
    omp_task_create = 28,
    omp_task_switch = 29,
    omp_task_complete = 30,
    metric = 31,
    parameter_string = 32,
    parameter_int = 33,
    parameter_unsigned = 34,
    rma_collective_begin = 37,
    rma_collective_end = 38,
    rma_group_sync = 39,
    rma_request_lock = 40,
    rma_acquire_lock = 41,
    rma_release_lock = 43,
    rma_put = 46,
    rma_get = 47,
    rma_complete_blocking = 49,
    rma_complete_nonblocking = 50,
    thread_fork = 53,
    thread_join = 54,
    team_begin = 55,
    team_end = 56,
    acquire_lock = 57,
    release_lock = 58,
    context_enter = 66,
    context_leave = 67,
    context_sample = 68,
    io_create_handle = 69,
    io_destroy_handle = 70,
    io_delete_file = 74,
    io_begin = 75,
    io_issued = 77,
    io_complete = 78,
    io_cancelled = 79,
    program_begin = 83,
    nonblocking_collective_request = 85,
    nonblocking_collective_complete = 86,
    // Since OTF2 3.2.
    probe = 89,
    mrecv = 90,
    imrecv_request = 91,
    imrecv = 92,
};

/// Its fields last until the next record is read.
struct Record {
    std::uint8_t type = 0;
    Fields fields;
};

/// A file is a sequence of chunks of one size, each a header, records, and padding. The file is open only while a part
/// of it is being loaded, so any number can be read side by side.
class RecordFile {
public:
    enum class Kind : std::uint8_t { events, definitions };

    RecordFile(std::string path, Kind kind, std::uint64_t chunk_size, std::size_t buffer_size = std::size_t{128} << 10);
    /// Gives the chunk with a number, and 16 readable bytes after it, until the next call. Throws DamagedFile.
    using Chunks = std::function<std::span<const std::uint8_t>(std::uint64_t number)>;
    /// For records that are not in a file of their own.
    RecordFile(Chunks chunks, std::uint64_t count, Kind kind, std::uint64_t chunk_size);

    /// False at the end mark. Throws DamagedFile.
    bool next(Record& record) {
        // The usual case: a short record, well inside the buffer.
        if (end_ - next_ >= longest_short_record && next_[0] >= first_record_type && next_[1] != UINT8_MAX) [[likely]] {
            const std::uint8_t type = next_[0];
            const std::size_t size = type == timestamp_type_ ? 7 : next_[1];
            const std::uint8_t* begin = next_ + (lacks_length(type) ? 1 : 2);
            next_ += 2 + size;
            record = {type, {begin, next_, big_endian_}};
            return true;
        }
        return next_slowly(record);
    }

    /// A quicker `next` for an event file, if a record of this type is expected. False leaves the record to `next`.
    template <EventType type>
    bool take(Fields& fields) {
        static_assert(type == EventType::timestamp || type == EventType::attribute_list || type == EventType::enter ||
                      type == EventType::leave);
        if (end_ - next_ < longest_short_record || next_[0] != static_cast<std::uint8_t>(type)) return false;
        constexpr bool is_time = type == EventType::timestamp;
        if (!is_time && next_[1] == UINT8_MAX) return false;
        const std::uint8_t* begin = next_ + (type == EventType::attribute_list ? 2 : 1);
        next_ += 2 + (is_time ? 7 : next_[1]);
        fields = {begin, next_, big_endian_};
        return true;
    }

    std::uint64_t size() const { return file_size_; }
    std::uint64_t position() const { return loaded_until_ - (end_ - next_); }

private:
    static constexpr std::ptrdiff_t longest_short_record = 2 + 254;
    static constexpr std::uint8_t first_record_type = 5;

    /// A time stamp, or one of the events that consist of one compressed integer.
    bool lacks_length(std::uint8_t type) const { return type < 64 && (lacking_length_ >> type & 1) != 0; }

    void expect(Kind kind);
    bool next_slowly(Record& record);
    void load(std::uint64_t wanted);
    void require(std::uint64_t size);

    const std::uint8_t* next_ = nullptr;
    const std::uint8_t* end_ = nullptr;
    std::uint64_t lacking_length_ = 0;
    int timestamp_type_ = -1;
    bool big_endian_ = false;

    std::string path_;
    Chunks chunks_;
    std::uint64_t chunk_size_;
    std::uint64_t file_size_ = 0;
    std::uint64_t chunk_end_ = 0;
    std::uint64_t loaded_until_ = 0;
    std::size_t buffer_size_ = 0;
    std::size_t capacity_ = 0;
    std::unique_ptr<std::uint8_t[]> buffer_;
};

}  // namespace analyzer
