// Opening perf events, and reading their rings.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "support/file.hpp"

namespace kernelbridge {

using Bytes = std::span<const std::byte>;

/// The value at `offset`, or zero if it does not lie wholly within `bytes`.
template <typename T>
T load(Bytes bytes, std::size_t offset) {
    T value{};
    if (offset <= bytes.size() && sizeof(T) <= bytes.size() - offset) std::memcpy(&value, &bytes[offset], sizeof(T));
    return value;
}

/// A disabled event whose records start with its identifier and carry CLOCK_MONOTONIC_RAW times.
perf_event_attr event_attributes(std::uint32_t type, std::uint64_t config);

/// Empty, with errno set, on failure.
support::Descriptor open_event(const perf_event_attr& attributes, pid_t thread, int cpu, int group = -1);

/// The identifier in the event's records.
std::uint64_t event_id(int event);

/// Cause and cure for the errno of a failed `open_event` or mapping.
std::string explain_failure(int error);

/// Cause and cure if this thread may not open even the simplest event; otherwise empty.
std::string perf_refusal();

/// This process's CLOCK_MONOTONIC_RAW in nanoseconds.
std::int64_t now();

/// What to add to the times in records, which ignore time namespaces, to get this process's.
std::int64_t time_namespace_offset();

/// The buffer into which the kernel writes the records of one or more events.
class Ring {
public:
    Ring() = default;

    /// Opens the event that owns the ring, halving `size` until it fits into the memory that the user may lock.
    /// The ring is empty, and errno set, on failure.
    Ring(perf_event_attr attributes, pid_t thread, int cpu, std::size_t size);

    explicit operator bool() const { return static_cast<bool>(mapping_); }
    int descriptor() const { return event_.get(); }
    std::size_t size() const { return data_.size(); }

    /// Sends another event's records here, and enables it.
    bool attach(int event) const;

    /// Whether the last `drain` found so little room that records may have been dropped.
    bool was_full() const { return was_full_; }

    bool empty() const { return !mapping_ || __atomic_load_n(&control()->data_head, __ATOMIC_ACQUIRE) == tail_; }

    // Another thread than the reader may call these two.
    bool is_quarter_full() const;
    /// The words that were written last, whether they have been read or not.
    std::array<std::uint64_t, 4> last_words() const;

    /// Calls `visit(Bytes)` for each record, header included, and frees its room.
    template <typename Visit>
    void drain(Visit&& visit, std::size_t largest_record = largest_usual_record) {
        if (!mapping_) return;
        const std::uint64_t head = __atomic_load_n(&control()->data_head, __ATOMIC_ACQUIRE);
        if (head == tail_) return;
        was_full_ = head - tail_ + largest_record > data_.size();
        while (tail_ < head) {
            const Bytes record = record_at_tail();
            if (record.size() < sizeof(perf_event_header)) break;
            visit(record);
            tail_ += record.size();
        }
        tail_ = head;
        __atomic_store_n(&control()->data_tail, tail_, __ATOMIC_RELEASE);
    }

private:
    static constexpr std::size_t largest_usual_record = 160;

    perf_event_mmap_page* control() const { return reinterpret_cast<perf_event_mmap_page*>(mapping_.data()); }

    Bytes record_at_tail() {
        const std::size_t start = tail_ & (data_.size() - 1);
        const std::size_t size = load<perf_event_header>(data_, start).size;
        return start + size <= data_.size() ? data_.subspan(start, size) : unwrap(start, size);
    }
    Bytes unwrap(std::size_t start, std::size_t size);

    support::Descriptor event_;
    support::Mapping mapping_;
    Bytes data_;
    std::uint64_t tail_ = 0;
    std::vector<std::byte> unwrapped_;
    bool was_full_ = false;
};

}  // namespace kernelbridge
