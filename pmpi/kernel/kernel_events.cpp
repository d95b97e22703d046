#include "pmpi/kernel/kernel_events.hpp"

#include "kernelbridge/check.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/stacks/sample_stacks.hpp"
#include "pmpi/stacks/stacks.hpp"
#include "support/text.hpp"

namespace pmpi {

KernelEvents::KernelEvents(Recorder& recorder)
    : Source(recorder), settings_{.daemon_program = recorder.installation() + "/sbin/mpirecordd"} {}

std::vector<Option> KernelEvents::options() {
    const auto take_classes = [this](std::string_view value) {
        std::vector<std::string> problems;
        settings_.classes = kernelbridge::Classes::parse(value, problems);
        for (const std::string& problem : problems) recorder_.warn(problem);
        return "";
    };
    const auto take_period = [this](std::string_view value) {
        const auto period = support::parse_duration(value);
        if (!period || *period < kernelbridge::shortest_sample_period) return "a time of 20us or more";
        settings_.sample_period = *period;
        return "";
    };
    const auto take_size = [this](std::string_view value) {
        const auto size = support::parse_size(value);
        if (!size || *size < (4 << 10)) return "a size of 4K or more";
        settings_.ring_size = *size;
        return "";
    };
    return {
        {"kernel", "CLASSES", "kernel events: sched,faults,samples (the default), more from --check, all or none",
         take_classes},
        {"sample-period", "TIME", "CPU time between samples; default 4ms", take_period},
        {"kernel-buffer", "SIZE", "each thread's ring for kernel events, such as 1M", take_size},
        {"daemon", "SOCKET", "where mpirecordd listens, if not in its usual place", store_in(settings_.daemon_socket)}};
}

std::string KernelEvents::check() {
    return kernelbridge::check_classes(settings_);
}

void KernelEvents::attach() {
    recorder_.note(otf2writer::names::rank_property::sample_period, std::to_string(settings_.sample_period));
}

bool KernelEvents::tick() {
    for (Thread* thread : recorder_.threads()) open(*thread);
    return false;
}

void KernelEvents::end() {
    for (Thread* thread : recorder_.threads()) ended_.push_back(close(*thread));
}

kernelbridge::EventSettings KernelEvents::wanted() {
    const std::lock_guard lock(mutex_);
    kernelbridge::EventSettings settings = settings_;
    if (switched_) settings.classes = *switched_;
    return settings;
}

void KernelEvents::switch_classes(const kernelbridge::Classes& classes) {
    {
        const std::lock_guard lock(mutex_);
        switched_ = classes;
    }
    recorder_.housekeeper().wake();
    tick();
}

/// Opens the classes that are now wanted, unless the thread has them.
void KernelEvents::open(Thread& thread) {
    Location& location = locations_[thread];
    const std::lock_guard lock(location.mutex);
    const kernelbridge::EventSettings settings = wanted();
    const pid_t id = thread.id();
    if (id == 0 || !thread.assigned() || std::exchange(location.asked, settings.classes) == settings.classes) return;
    if (!thread.may_keep_descriptors(!settings.classes.empty())) return;
    auto feed = std::make_shared<KernelFeed>(settings, id, recorder_.log(), recorder_.code(),
                                             recorder_.source<Stacks>().of_samples(thread));
    for (const std::string& warning : feed->events().take_warnings()) recorder_.warn(warning);
    recorder_.note(otf2writer::names::rank_property::kernel, feed->events().classes().text());
    replace(thread, location, std::move(feed));
    watch(thread, location);
}

void KernelEvents::follow_samples(Thread& thread, std::shared_ptr<SampleObserver> observer) {
    Location& location = locations_[thread];
    const std::lock_guard lock(location.mutex);
    if (!location.feed) return;
    location.observer = std::move(observer);
    for (const int descriptor : location.feed->descriptors()) recorder_.housekeeper().forget(descriptor);
    watch(thread, location);
}

void KernelEvents::watch(Thread& thread, Location& location) {
    try {
        if (location.observer)
            thread.stream().inspect([&](auto&&...) { location.feed->follow_samples(thread.id(), location.observer); });
    } catch (const std::system_error& failure) {
        recorder_.warn(std::string("a thread's samples lack the interpreter's frames: ") + failure.what());
    }
    for (const int descriptor : location.feed->descriptors())
        recorder_.housekeeper().watch(descriptor, thread.stream());
}

std::shared_ptr<KernelFeed> KernelEvents::close(Thread& thread) {
    Location& location = locations_[thread];
    const std::lock_guard lock(location.mutex);
    if (thread.id() == 0) location.asked.reset();
    location.observer.reset();
    return replace(thread, location, nullptr);
}

/// Returns the feed that the location had.
std::shared_ptr<KernelFeed> KernelEvents::replace(Thread& thread, Location& location,
                                                  std::shared_ptr<KernelFeed> feed) {
    thread.stream().replace_feed(location.feed.get(), feed);
    std::shared_ptr<KernelFeed> old = std::exchange(location.feed, std::move(feed));
    if (!old) return old;
    for (const int descriptor : old->descriptors()) recorder_.housekeeper().forget(descriptor);
    for (const std::string& warning : old->events().take_warnings()) recorder_.warn(warning);
    return old;
}

}  // namespace pmpi
