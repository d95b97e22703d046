#include "kernelbridge/thread_events.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "kernelbridge/decoder.hpp"
#include "kernelbridge/perf.hpp"

namespace kernelbridge {
namespace {

/// Room for the records that arrive while the reader waits for a CPU. Most come from a process's first thread.
std::size_t ring_size(const EventSettings& settings) {
    if (settings.ring_size != 0) return settings.ring_size;
    const bool busy = settings.classes.has(Class::syscalls) || settings.classes.has(Class::tcp) ||
                      !settings.classes.tracepoints().empty();
    const std::size_t size = busy ? 4 << 20 : 512 << 10;
    return gettid() == getpid() ? size : size / 4;
}

}  // namespace

struct ThreadEvents::State {
    void open(const EventSettings& settings);
    bool open_software_event(std::uint64_t config, Role role, std::int64_t period = 1);
    void drain(std::vector<Event>& events);
    void hand_over(std::int64_t until, std::vector<Event>& events, std::size_t first);

    Classes classes;
    std::vector<std::string> warnings;
    Names names;
    Decoder decoder{names, time_namespace_offset()};
    Ring ring;
    std::vector<support::Descriptor> descriptors;
    std::vector<Event> held;  // decoded, but later than the last `until`
    std::int64_t last_time = 0;
};

void ThreadEvents::State::open(const EventSettings& settings) {
    const Classes& wanted = settings.classes;
    perf_event_attr owner = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    owner.sample_type |= PERF_SAMPLE_CPU;
    // The names that `wakeups` gives belong to the intervals of `sched`.
    owner.context_switch = wanted.has(Class::sched) || wanted.has(Class::wakeups);
    ring = Ring(owner, 0, -1, ring_size(settings));
    if (!ring) {
        warnings.push_back("no kernel events: " + explain_failure(errno));
        return;
    }
    if (owner.context_switch) classes.add(Class::sched);

    const auto note = [&](Class id, bool opened) {
        if (opened) return classes.add(id);
        const int error = errno;
        warnings.push_back("no kernel class " + Classes{id}.text() + ": " + explain_failure(error));
    };
    if (wanted.has(Class::faults)) {
        note(Class::faults, open_software_event(PERF_COUNT_SW_PAGE_FAULTS_MIN, Role::minor_fault_end) &&
                                open_software_event(PERF_COUNT_SW_PAGE_FAULTS_MAJ, Role::major_fault_end) &&
                                open_software_event(PERF_COUNT_SW_PAGE_FAULTS, Role::fault_begin));
    }
    if (wanted.has(Class::samples)) {
        const std::int64_t period = std::max(settings.sample_period, shortest_sample_period);
        note(Class::samples, open_software_event(PERF_COUNT_SW_CPU_CLOCK, Role::sample, period));
    }
    if (!wanted.privileged().empty()) {
        warnings.push_back("no kernel classes " + wanted.privileged().text() + ": they need mpirecordd");
    }
}

bool ThreadEvents::State::open_software_event(std::uint64_t config, Role role, std::int64_t period) {
    perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, config);
    attributes.sample_type |= PERF_SAMPLE_IP;
    attributes.sample_period = static_cast<std::uint64_t>(period);
    support::Descriptor event = open_event(attributes, 0, -1);
    if (!event || !ring.attach(event.get())) return false;
    decoder.add_source(event_id(event.get()), {role});
    descriptors.push_back(std::move(event));
    return true;
}

void ThreadEvents::State::drain(std::vector<Event>& events) {
    events.insert(events.end(), held.begin(), held.end());
    ring.drain([&](Bytes record) { decoder.decode(record, events); });
}

/// Takes back the events from `first` on that are later than `until`.
void ThreadEvents::State::hand_over(std::int64_t until, std::vector<Event>& events, std::size_t first) {
    const auto begin = events.begin() + static_cast<std::ptrdiff_t>(first);
    const auto later = std::partition_point(begin, events.end(), [&](const Event& e) { return e.time <= until; });
    if (later != begin) last_time = (later - 1)->time;
    held.assign(later, events.end());
    events.erase(later, events.end());
}

ThreadEvents::ThreadEvents(const EventSettings& settings) : state_(std::make_unique<State>()) {
    if (!settings.classes.empty()) state_->open(settings);
}

ThreadEvents::ThreadEvents(ThreadEvents&&) noexcept = default;
ThreadEvents& ThreadEvents::operator=(ThreadEvents&&) noexcept = default;
ThreadEvents::~ThreadEvents() = default;

const Classes& ThreadEvents::classes() const {
    return state_->classes;
}

std::vector<std::string> ThreadEvents::take_warnings() {
    return std::exchange(state_->warnings, {});
}

int ThreadEvents::descriptor() const {
    return state_->ring.descriptor();
}

void ThreadEvents::read(std::int64_t until, std::vector<Event>& events) {
    const std::size_t first = events.size();
    state_->drain(events);
    state_->hand_over(until, events, first);
}

void ThreadEvents::finish(std::int64_t until, std::vector<Event>& events) {
    read(until, events);
    const std::int64_t end = std::max(std::min(until, now()), state_->last_time);

    // Of what is held, only the ends of intervals that have been handed over still matter.
    std::vector<Event>& rest = state_->held;
    state_->decoder.close(end, rest);
    int depth = 0;
    for (const Event& event : rest) {
        if (event.kind == Kind::enter) ++depth;
        if (event.kind == Kind::leave && depth == 0) events.push_back({end, Kind::leave, event.name});
        if (event.kind == Kind::leave && depth > 0) --depth;
        if (event.kind == Kind::lost) events.push_back({end, Kind::lost, 0, event.value});
    }
    rest.clear();

    // The kernel reports a loss with the next record that fits, and there may be none.
    if (state_->ring.was_full()) events.push_back({end, Kind::lost, 0, 1});
    state_->ring = {};
    state_->descriptors.clear();
}

std::string_view ThreadEvents::name(NameId id) const {
    return state_->names[id];
}

}  // namespace kernelbridge
