// The hot path: what a thread does to record an event.
#pragma once

#include <atomic>
#include <bit>
#include <utility>

#include "otf2writer/journal.hpp"
#include "pmpi/core/clock.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/region_stack.hpp"
#include "pmpi/core/sites.hpp"
#include "pmpi/core/stream.hpp"

namespace pmpi {

class CallStacks;
class Recorder;

/// The writing end of a location. One thread uses it at a time, without a lock.
class Thread {
public:
    /// Writes values before each Enter and Leave. Reading them costs far more than the virtual call.
    class Meter {
    public:
        virtual ~Meter() = default;
        virtual void read(Thread& thread, Ticks time) noexcept = 0;
    };

    explicit Thread(Recorder& recorder, bool is_device = false);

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

    /// Whether `enter` would first empty the ring.
    [[gnu::always_inline]] bool needs_room() const {
        constexpr std::uint64_t usual_call = 40;
        return head_ + usual_call >= limit_.load(std::memory_order_relaxed);
    }

    /// Enters a region now, and returns that time. If the ring is to be emptied, that comes before the region.
    [[gnu::always_inline]] Ticks enter(std::uint32_t region, std::uint32_t site, Pace pace,
                                       std::uint32_t stack = otf2writer::no_id) {
        Ticks now = read_ticks();
        if (needs_room() || (pace == Pace::waits && is_good_time_to_pause(now))) [[unlikely]] {
            now = pause_to_make_room(now);
        }
        if (meter_ != nullptr && pace != Pace::polls) meter_->read(*this, now);
        append<otf2writer::Type::enter>(now, region, site, stack);
        return now;
    }

    [[gnu::always_inline]] void leave(Ticks time, bool metered) {
        if (meter_ != nullptr && metered) meter_->read(*this, time);
        append<otf2writer::Type::leave>(time);
    }

    /// For regions that the program may leave in any order. False if they are nested too deep.
    bool enter_region(const RegionStack::Entry& entry) {
        const bool fits = regions_.push(entry);
        if (fits && entry.recorded) enter(entry.region, otf2writer::no_id, Pace::ordinary);
        return fits;
    }
    /// False if it is a region that is not open.
    bool leave_region(std::uint32_t region) {
        return region == otf2writer::no_id ||
               regions_.pop(
                   region, [&] { leave(read_ticks(), true); },
                   [&](std::uint32_t again) { enter(again, otf2writer::no_id, Pace::ordinary); });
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
    /// Where that stack ends, once `is_on_stack` has been asked.
    std::uintptr_t stack_end() const { return stack_begin_ + stack_size_; }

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
    /// Empties the ring, and starts the sources for the thread if that is due.
    void make_room() noexcept;
    /// The kernel's id of the thread that has this location; 0 while it is free.
    pid_t id() const { return id_; }
    /// Whether it stands for a stream of a GPU, and so never has a thread.
    bool is_device() const { return is_device_; }
    void give_to(pid_t thread) { id_ = thread; }
    bool assigned() const { return assigned_; }
    /// Descriptors are the program's first, so only some locations may keep any. Warns if they are `needed`.
    bool may_keep_descriptors(bool needed);
    /// For the thread itself.
    void set_meter(Meter* meter) { meter_ = meter; }
    /// Before the first event.
    void set_call_stacks(CallStacks* stacks) { call_stacks_ = stacks; }
    /// The thread is ending. Another may take its place afterwards.
    void retire();

    Recorder& recorder() { return recorder_; }
    otf2writer::JournalImage& image() { return *image_; }
    SiteCache& sites() { return sites_; }
    /// Null if calls are to have no stacks.
    CallStacks* call_stacks() { return call_stacks_; }
    RegionStack& regions() { return regions_; }
    Stream& stream() { return stream_; }

private:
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
    void find_stack() noexcept;

    otf2writer::JournalImage* image_ = nullptr;
    std::uint64_t head_ = 0;
    std::atomic<std::uint64_t> limit_ = 0;
    std::uint64_t paused_at_ = 0;  // the head then
    Ticks last_pause_ = 0;
    Ticks last_wait_ = 0;
    Meter* meter_ = nullptr;
    CallStacks* call_stacks_ = nullptr;
    SiteCache sites_;
    RegionStack regions_;

    Recorder& recorder_;
    Stream stream_;
    std::uintptr_t stack_begin_ = 0;
    std::size_t stack_size_ = 0;
    std::atomic<bool> assigned_ = false;
    std::atomic<bool> resuming_ = false;
    bool lean_ = false;  // gets no descriptors to keep
    bool started_ = false;
    bool is_device_;
    std::atomic<pid_t> id_ = 0;
};

struct ThreadLocal {
    Thread* thread;
    /// Not null while the recorder or a wrapped library is at work in this thread. Calls that come meanwhile are the
    /// library's own, a callback's or a signal handler's, and are passed through.
    const void* active;
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadLocal here;

/// The value of `active` in a thread that is never to be recorded.
inline const void* const never_recorded = reinterpret_cast<const void*>(UINTPTR_MAX);

/// Gives the calling thread a location. Null if it cannot have one.
Thread* adopt_thread() noexcept;

/// Marks the thread as being in the recorder, unless it is already, or is in a wrapped call, or the recording is over.
class Visit {
public:
    Visit() {
        if (here.active != nullptr || mode.load(std::memory_order_relaxed) == Mode::stopped) return;
        here.active = this;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (here.active == this) here.active = nullptr;
    }

    bool is_outermost() const { return here.active == this; }
    /// The thread's location, which it is given if need be. Null if nothing is to be recorded.
    Thread* thread() const { return !is_outermost() ? nullptr : here.thread != nullptr ? here.thread : adopt_thread(); }
};

}  // namespace pmpi
