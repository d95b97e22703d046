#include "pmpi/core/thread.hpp"

#include <otf2/OTF2_Definitions.h>
#include <otf2/OTF2_Events.h>
#include <sys/resource.h>

#include "pmpi/core/recorder.hpp"

namespace pmpi {
namespace {

using otf2writer::Type;

/// Takes the records of calls that were under way when the recording ended. Nothing reads it.
otf2writer::JournalImage discarded;

/// Descriptors are the program's first: only this many locations get kernel events, counters and an open file.
std::uint32_t locations_with_descriptors() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<rlim_t>(limit.rlim_cur / 32, 2, 512);
}

std::string too_many_threads() {
    return "only " + std::to_string(locations_with_descriptors()) +
           " threads of a rank have kernel events and counters. Raise ulimit -n for more.";
}

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadLocal here{};

Thread::Thread(Recorder& recorder)
    : image_(&discarded), sites_(recorder.sites()), recorder_(recorder), stream_(recorder.log()) {}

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
        if (!was_assigned || room.image == nullptr || std::exchange(sources_open_, true)) return;
        open_counters();
        open_kernel_events();
        recorder_.probes().cover(*this);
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
        [&](std::uint32_t again) { append<Type::enter>(when(), again, otf2writer::no_id); });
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

void Thread::open_counters() {
    const Settings& settings = recorder_.settings();
    if (settings.papi.empty()) return;
    if (lean_) return recorder_.warn(too_many_threads());
    otf2writer::DefinitionLog& log = recorder_.log();
    auto counters = std::make_unique<kernelbridge::Counters>(settings.papi);
    for (const std::string& warning : counters->warnings()) recorder_.warn(warning);
    metrics_.resize(counters->counters().size());
    counter_values_.assign(metrics_.size(), 0);
    for (std::size_t i = 0; i < metrics_.size(); ++i) {
        const kernelbridge::CounterInfo& info = counters->counters()[i];
        metrics_[i].metric = log.intern({otf2writer::Kind::metric,
                                         {log.string(info.name), log.string(info.description), log.string(info.unit)},
                                         {OTF2_METRIC_TYPE_PAPI, OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64}});
    }
    if (!metrics_.empty()) counters_ = std::move(counters);
}

void Thread::open_kernel_events() {
    const std::lock_guard lock(kernel_mutex_);
    const kernelbridge::EventSettings settings = recorder_.kernel_settings();
    if (id_ == 0 || !assigned_ || std::exchange(kernel_classes_, settings.classes) == settings.classes) return;
    if (lean_) {
        if (!settings.classes.empty()) recorder_.warn(too_many_threads());
        return;
    }
    auto feed = std::make_unique<KernelFeed>(settings, id_, recorder_.log(), recorder_.code());
    for (const std::string& warning : feed->events().take_warnings()) recorder_.warn(warning);
    recorder_.note(otf2writer::names::rank_property::kernel, feed->events().classes().text());
    const int descriptor = feed->events().descriptor();
    release(stream_.exchange_kernel_feed(std::move(feed)));
    recorder_.housekeeper().watch(descriptor, stream_);
}

void Thread::append_counters(Ticks time) noexcept {
    guarded([&] {
        if (!counters_->read(counter_values_)) return recorder_.warn("PAPI failed to read the counters at times.");
        for (std::size_t i = 0; i < metrics_.size(); ++i) {
            append<Type::counter>(time, metrics_[i].metric, OTF2_TYPE_UINT64, metrics_[i].before + counter_values_[i]);
        }
    });
}

void Thread::release(std::unique_ptr<KernelFeed> feed) {
    if (!feed) return;
    recorder_.housekeeper().forget(feed->events().descriptor());
    for (const std::string& warning : feed->events().take_warnings()) recorder_.warn(warning);
}

void Thread::retire() noexcept {
    const NoCancellation uninterrupted;
    guarded([&] {
        const std::lock_guard lock(kernel_mutex_);
        id_ = 0;
        kernel_classes_.reset();
        release(stream_.end(false));
    });
    for (std::size_t i = 0; i < metrics_.size(); ++i) metrics_[i].before += std::exchange(counter_values_[i], 0);
    counters_.reset();
    regions_ = {};
    stack_size_ = 0;
    await_nothing();
    sources_open_ = false;
    limit_ = 0;
}

void Thread::close() {
    release(stream_.end(true));
}

}  // namespace pmpi
