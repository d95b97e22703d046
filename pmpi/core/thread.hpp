// The hot path: what a thread does to record an event.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "kernelbridge/counters.hpp"
#include "otf2writer/journal.hpp"
#include "pmpi/core/clock.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/region_stack.hpp"
#include "pmpi/core/sites.hpp"
#include "pmpi/core/stream.hpp"

namespace pmpi {

class Recorder;

/// The writing end of a location. One thread uses it at a time, without a lock.
class Thread {
public:
    explicit Thread(Recorder& recorder);

    template <otf2writer::Type type, class... Values>
    [[gnu::always_inline]] void append(Ticks time, Values... values) {
        if (head_ >= limit_.load(std::memory_order_relaxed)) [[unlikely]] {
            make_room();
        }
        otf2writer::JournalImage* const image = image_;
        const std::uint64_t head = head_;
        otf2writer::fill<type>(image->ring[head % otf2writer::JournalImage::capacity], time, values...);
        head_ = head + 1;
        std::atomic_ref(image->head).store(head + 1, std::memory_order_release);
    }

    /// Enters a region now, and returns that time. If the ring is to be emptied, that comes before the region.
    [[gnu::always_inline]] Ticks enter(std::uint32_t region, std::uint32_t site, Pace pace) {
        constexpr std::uint64_t usual_call = 40;
        Ticks now = read_ticks();
        if (head_ + usual_call >= limit_.load(std::memory_order_relaxed) ||
            (pace == Pace::waits && is_good_time_to_pause(now))) [[unlikely]] {
            now = pause_to_make_room(now);
        }
        if (counters_ && pace != Pace::polls) append_counters(now);
        append<otf2writer::Type::enter>(now, region, site);
        return now;
    }

    [[gnu::always_inline]] void leave(Ticks time, bool with_counters) {
        if (counters_ && with_counters) append_counters(time);
        append<otf2writer::Type::leave>(time);
    }

    /// Leaves the instrumented functions that cannot be running any more, now that the thread is in this frame.
    /// Without a `time`, they are taken to have ended at the last event, so that what followed counts for their caller.
    void unwind(const RegionStack::Frame& frame, Ticks time = 0) noexcept;
    /// Whether the address is on the stack that the thread began with, and not on a coroutine's or a signal's.
    bool is_on_stack(std::uintptr_t address) {
        if (stack_size_ == 0) [[unlikely]] {
            find_stack();
        }
        return address - stack_begin_ < stack_size_;
    }

    /// Notes an operation that the current call waits for, in case the job is killed meanwhile.
    void await(const otf2writer::Awaited& operation) {
        const std::uint32_t count = image_->awaited_count;
        if (count == image_->awaited.size()) return;
        image_->awaited[count] = operation;
        std::atomic_ref(image_->awaited_count).store(count + 1, std::memory_order_release);
    }
    void await_nothing() { image_->awaited_count = 0; }

    /// Gives the stream its place in the recording. Any thread may call this; the owner follows at its next event.
    void assign(const otf2writer::Directory& directory, otf2writer::Location location);
    /// Has the owner write, at its next event, that the pause it began is over. Any thread may call this.
    void resume() {
        resuming_ = true;
        limit_ = 0;
    }
    /// Empties the ring, and opens what the thread lacks.
    void make_room() noexcept;
    /// The kernel's id of the thread that has this location; 0 while it is free.
    pid_t id() const { return id_; }
    void give_to(pid_t thread) { id_ = thread; }
    /// Opens kernel events of the classes that are now wanted, unless it has them. Any thread may call this.
    void open_kernel_events();
    /// The thread is ending. Another may take its place afterwards.
    void retire() noexcept;
    /// Ends the event file. Any thread may call this.
    void close();

    otf2writer::JournalImage& image() { return *image_; }
    SiteCache& sites() { return sites_; }
    RegionStack& regions() { return regions_; }
    Stream& stream() { return stream_; }

private:
    /// A PAPI counter, which goes on from where the location's previous thread left it.
    struct Counter {
        std::uint32_t metric;
        std::int64_t before = 0;
    };

    /// A rank that pauses holds up its peers, unless they pause too. So ranks empty a ring that is filling up when the
    /// node's tick counter passes a round number, and before a call that would have waited anyway. A number must be
    /// about as round as the time since the last pause is long, which draws ranks into step.
    [[gnu::always_inline]] bool is_good_time_to_pause(Ticks now) {
        const Ticks changed_bits = now ^ std::exchange(last_wait_, now);
        return head_ - paused_at_ >= otf2writer::JournalImage::capacity / 4 &&
               std::bit_floor(changed_bits) > (now - last_pause_) / 3 * 2;
    }
    /// Returns the time afterwards.
    Ticks pause_to_make_room(Ticks start) noexcept;
    void append_counters(Ticks time) noexcept;
    void open_counters();
    void find_stack() noexcept;
    void release(std::unique_ptr<KernelFeed> feed);

    otf2writer::JournalImage* image_ = nullptr;
    std::uint64_t head_ = 0;
    std::atomic<std::uint64_t> limit_ = 0;
    std::uint64_t paused_at_ = 0;  // the head then
    Ticks last_pause_ = 0;
    Ticks last_wait_ = 0;
    std::unique_ptr<kernelbridge::Counters> counters_;
    SiteCache sites_;
    RegionStack regions_;

    Recorder& recorder_;
    Stream stream_;
    std::uintptr_t stack_begin_ = 0;
    std::size_t stack_size_ = 0;
    std::vector<Counter> metrics_;
    std::vector<std::int64_t> counter_values_;
    std::atomic<bool> assigned_ = false;
    std::atomic<bool> resuming_ = false;
    bool lean_ = false;  // gets no descriptors to keep
    bool sources_open_ = false;
    std::atomic<pid_t> id_ = 0;
    std::mutex kernel_mutex_;
    std::optional<kernelbridge::Classes> kernel_classes_;  // that were asked for
};

struct ThreadLocal {
    Thread* thread;
    /// Not null while the recorder or MPI is at work in this thread. Calls that come meanwhile are the library's own,
    /// a callback's or a signal handler's, and are passed through.
    const void* active;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadLocal here;

/// The value of `active` in a thread that is never to be recorded.
inline const void* const never_recorded = reinterpret_cast<const void*>(UINTPTR_MAX);

/// Gives the calling thread a location. Null if it cannot have one.
Thread* adopt_thread() noexcept;

/// Has the calling thread's location, unless the recorder or MPI is at work in the thread already.
class Visit {
public:
    Visit() {
        if (here.active != nullptr || mode.load(std::memory_order_relaxed) == Mode::stopped) return;
        here.active = this;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        thread_ = here.thread != nullptr ? here.thread : adopt_thread();
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (here.active == this) here.active = nullptr;
    }

    Thread* thread() const { return thread_; }

private:
    Thread* thread_ = nullptr;
};

}  // namespace pmpi
