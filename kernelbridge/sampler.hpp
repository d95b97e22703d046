// Samples that come with the thread's registers and a copy of the top of its stack.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernelbridge/event.hpp"
#include "kernelbridge/perf.hpp"

namespace kernelbridge {

#if defined(__x86_64__)
inline constexpr std::size_t register_count = 17;  // the last is the instruction pointer
#else
inline constexpr std::size_t register_count = 32;  // the last is the stack pointer
#endif

struct StackSample {
    std::int64_t time = 0;
    std::uint64_t address = 0;
    std::array<std::uint64_t, register_count> registers{};  // by their DWARF numbers; 0 if the kernel gave none
    Bytes stack;                                            // from the stack pointer up
};

/// Nothing if the record, which includes its header, is not a sample.
std::optional<StackSample> parse_stack_sample(Bytes record, std::int64_t time_offset);

class StackReader {
public:
    struct Result {
        std::uint64_t stack;  // becomes the event's `offset`
        std::size_t needed;   // how large a copy would have been enough, at least
    };

    virtual ~StackReader() = default;
    virtual Result read(const StackSample& sample) = 0;
};

/// One thread's samples, in a ring of their own, so that they cannot crowd out other records.
///
/// Each takes as much room as a full copy, however little stack there is, and each quarter of the ring wakes the
/// reader. So copies start large, and are made small once the stacks have been seen to fit. If even the largest falls
/// short, each sample wakes the reader, which can then still find the rest on the thread's stack.
class Sampler {
public:
    /// False afterwards, with errno set, on failure.
    Sampler(StackReader& reader, pid_t thread, std::int64_t period, std::size_t ring_size, std::int64_t time_offset);
    Sampler(const Sampler&) = delete;
    Sampler& operator=(const Sampler&) = delete;
    ~Sampler();

    /// A process's samplers take at most half of RLIMIT_MEMLOCK, which its network may need too. 0 if that is used up.
    static std::size_t affordable_ring_size(std::int64_t period, bool is_first_thread, std::size_t requested);

    explicit operator bool() const { return static_cast<bool>(event_); }
    int descriptor() const { return ring_.descriptor(); }
    bool was_full() const { return ring_.was_full(); }

    /// Has each sample wake whoever polls the descriptor, from now on.
    void wake_always();

    /// No more samples come until one of the next two. False if they go on, as they must for a reader of each.
    bool stop();
    /// That many samples, at this period.
    void take(int count, std::int64_t period);
    void restart();
    /// Whether the reader would have been woken otherwise. Any thread may ask.
    bool is_due() const { return is_urgent_ || ring_.is_quarter_full(); }

    /// Appends samples and losses, in order.
    void read(std::vector<Event>& events);

private:
    struct Copies {
        std::size_t size = 0;
        bool wake = false;

        bool operator==(const Copies&) const = default;
    };

    void ask_for(Copies copies);
    void adapt();

    StackReader& reader_;
    pid_t thread_;
    std::int64_t period_;
    std::int64_t time_offset_;
    Ring ring_;
    support::Descriptor event_;
    std::size_t largest_copy_ = 0;
    Copies copies_;
    bool wakes_always_ = false;
    std::atomic<bool> is_urgent_ = false;
    // Since the last decision:
    std::size_t samples_ = 0;
    std::size_t cut_ = 0;
    std::size_t most_needed_ = 0;
};

}  // namespace kernelbridge
