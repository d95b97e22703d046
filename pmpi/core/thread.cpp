#include "pmpi/core/thread.hpp"

#include <otf2/OTF2_Events.h>
#include <sys/resource.h>

#include <algorithm>

#include "pmpi/core/recorder.hpp"

namespace pmpi {
namespace {

using otf2writer::Type;

/// Takes the records of calls that were under way when the recording ended. Nothing reads it.
otf2writer::JournalImage discarded;

/// Only this many locations keep any.
std::uint32_t locations_with_descriptors() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<rlim_t>(limit.rlim_cur / 32, 2, 512);
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadLocal here{};

Thread::Thread(Recorder& recorder, bool is_device)
    : image_(&discarded),
      sites_(recorder.sites()),
      recorder_(recorder),
      stream_(recorder.log()),
      is_device_(is_device) {}

void Thread::assign(const otf2writer::Directory& directory, otf2writer::Location location) {
    lean_ = location.thread >= locations_with_descriptors();
    stream_.assign(directory, location, !lean_);
    assigned_ = true;
    limit_ = 0;
}

void Thread::make_room() noexcept {
    guarded([this] {
        const bool was_assigned = assigned_;
        const Stream::Room room = stream_.make_room();
        image_ = room.image != nullptr ? room.image : &discarded;
        limit_ = room.image != nullptr ? room.limit : UINT64_MAX;
        if (was_assigned != assigned_) return make_room();
        if (resuming_.exchange(false)) append<Type::measurement>(read_ticks(), OTF2_MEASUREMENT_ON);
        if (is_device_ || !was_assigned || room.image == nullptr || std::exchange(started_, true)) return;
        for (const auto& source : recorder_.sources()) source->start_thread(*this);
    });
}

void Thread::find_stack() noexcept {
    stack_size_ = 1;
    guarded([this] {
        pthread_attr_t attributes;
        if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
        pthread_attr_getstack(&attributes, reinterpret_cast<void**>(&stack_begin_), &stack_size_);
        pthread_attr_destroy(&attributes);
    });
}

void Thread::unwind(const RegionStack::Frame& frame, Ticks time) noexcept {
    if (!is_on_stack(frame.stack)) return;
    const auto when = [&] {
        return time != 0 ? time : image_->ring[(head_ - 1) % otf2writer::JournalImage::capacity].time;
    };
    regions_.unwind(
        frame, [&] { leave(when(), true); },
        [&](std::uint32_t again) { append<Type::enter>(when(), again, otf2writer::no_id, otf2writer::no_id); });
}

Ticks Thread::pause_to_make_room(Ticks start) noexcept {
    make_room();
    const Ticks end = read_ticks();
    append<Type::flush>(start, end);
    paused_at_ = head_;
    last_pause_ = start;
    last_wait_ = end;
    return end;
}

bool Thread::may_keep_descriptors(bool needed) {
    if (lean_ && needed) {
        recorder_.warn("only " + std::to_string(locations_with_descriptors()) +
                       " threads of a rank have kernel events and counters. Raise ulimit -n for more.");
    }
    return !lean_;
}

void Thread::retire() {
    id_ = 0;
    for (const auto& source : recorder_.sources()) source->end_thread(*this);
    stream_.end(false);
    regions_ = {};
    stack_size_ = 0;
    await_nothing();
    started_ = false;
    limit_ = 0;
}

}  // namespace pmpi
