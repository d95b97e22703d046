#include "kernelbridge/thread_events.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <csignal>

#include "kernelbridge/daemon_client.hpp"
#include "kernelbridge/decoder.hpp"
#include "kernelbridge/perf.hpp"
#include "kernelbridge/sample_bursts.hpp"
#include "kernelbridge/tcp_streams.hpp"
#include "support/own_descriptors.hpp"
#include "support/text.hpp"

namespace kernelbridge {
namespace {

/// Asking the daemon for notes takes a system call, so it is not done at every read.
constexpr std::int64_t note_interval = 20'000'000;

constexpr int enough_looks = 32;

constexpr std::size_t usual_ring_size = 512 << 10;

/// The system call that a thread of this process sleeps in; negative if there is none.
long sleeping_in(pid_t thread) {
    const std::string path = "/proc/self/task/" + std::to_string(thread) + "/syscall";
    const support::Descriptor file = support::open_aside([&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC); });
    std::array<char, 16> text{};
    long number = -1;
    if (read(file.get(), text.data(), text.size()) > 0) std::from_chars(text.begin(), text.end(), number);
    return number;
}

/// Room for the records that arrive while the reader waits for a CPU. Most come from a process's first thread.
std::size_t ring_size(const EventSettings& settings, pid_t thread) {
    if (settings.ring_size != 0) return settings.ring_size;
    const bool busy = settings.classes.has(Class::syscalls) || settings.classes.has(Class::tcp) ||
                      !settings.classes.tracepoints().empty();
    const std::size_t size = busy ? 4 << 20 : usual_ring_size;
    return thread == getpid() ? size : size / 4;
}

}  // namespace

struct ThreadEvents::State {
    void open(const EventSettings& settings, StackReader* stacks);
    void decode();
    bool open_software_event(std::uint64_t config, Role role, std::int64_t period = 1);
    void open_privileged(const EventSettings& settings);
    void read(std::int64_t until, bool last, std::vector<Event>& events);
    bool wants_a_look() const {
        return looks < enough_looks && !classes.has(Class::syscalls) &&
               decoder.time_blocked() > time_between(start, now()) / 20;
    }
    bool called_by_owner() const { return gettid() == thread_id; }
    void look(std::int64_t until);
    void collect_notes(std::int64_t time, bool last);
    void hand_over_notes(std::int64_t time, bool last, std::vector<Event>& events);

    Classes classes;
    std::vector<std::string> warnings;
    Names names;
    pid_t thread_id = 0;
    const std::int64_t start = now();
    int looks = 0;
    const std::int64_t time_offset = time_namespace_offset();
    Decoder decoder{names, time_offset};
    std::unique_ptr<TcpStreams> tcp;
    // Declared before the events, so that it is destroyed after them: closing a tracepoint's event is quick only while
    // the daemon holds another.
    DaemonClient daemon;
    std::int64_t next_notes = 0;
    Ring ring;
    std::unique_ptr<Sampler> sampler;
    std::optional<SampleBursts> bursts;
    std::vector<Event> samples;  // the sampler's, while they are merged
    std::vector<support::Descriptor> descriptors;
    std::vector<Event> held;   // decoded, but later than the last `until`
    std::vector<Event> notes;  // each at the time when what it tells of ended
    std::int64_t last_time = 0;
};

void ThreadEvents::State::open(const EventSettings& settings, StackReader* stacks) {
    DaemonClient::lender_socket(settings.daemon_socket);
    const Classes& wanted = settings.classes;
    perf_event_attr owner = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    owner.sample_type |= PERF_SAMPLE_CPU;
    // `wakeups` names the processes behind the intervals of `sched`, so it needs those too.
    owner.context_switch = wanted.has(Class::sched) || wanted.has(Class::wakeups);
    const bool copies_stacks = stacks != nullptr && wanted.has(Class::samples);
    const std::int64_t period = std::max(settings.sample_period, shortest_sample_period);
    std::size_t size = ring_size(settings, thread_id);
    std::size_t for_stacks = Sampler::affordable_ring_size(period, thread_id == getpid(), settings.ring_size);
    if (copies_stacks && for_stacks == 0) {
        // Both then fit into what the kernel lets a user lock for each CPU, so the node's other ranks get theirs.
        for_stacks = usual_ring_size / 4;
        if (settings.ring_size == 0 && size == usual_ring_size) size /= 2;
    }
    ring = Ring(owner, thread_id, -1, size);
    if (!ring) {
        warnings.push_back("no kernel events: " + explain_failure(errno));
        return;
    }
    if (owner.context_switch) classes.add(Class::sched);

    const auto note = [&](Class id, bool opened) {
        if (opened) return classes.add(id);
        const int error = errno;
        warnings.push_back("no kernel events for " + Classes{id}.text() + ": " + explain_failure(error));
    };
    if (wanted.has(Class::faults)) {
        note(Class::faults, open_software_event(PERF_COUNT_SW_PAGE_FAULTS_MIN, Role::minor_fault_end) &&
                                open_software_event(PERF_COUNT_SW_PAGE_FAULTS_MAJ, Role::major_fault_end) &&
                                open_software_event(PERF_COUNT_SW_PAGE_FAULTS, Role::fault_begin));
    }
    if (copies_stacks) {
        sampler = std::make_unique<Sampler>(*stacks, thread_id, period, for_stacks, time_offset);
        if (!*sampler) {
            warnings.push_back("no call stacks for samples: " + explain_failure(errno));
            sampler.reset();
        } else {
            bursts.emplace(*sampler, thread_id, period);
        }
    }
    if (wanted.has(Class::samples)) {
        note(Class::samples, sampler || open_software_event(PERF_COUNT_SW_CPU_CLOCK, Role::sample, period));
    }
    if (!wanted.privileged().empty()) open_privileged(settings);
}

void ThreadEvents::State::open_privileged(const EventSettings& settings) {
    DaemonClient::Grant grant = daemon.watch(settings, thread_id);
    warnings.insert(warnings.end(), grant.warnings.begin(), grant.warnings.end());
    if (grant.classes.has(Class::tcp)) tcp = std::make_unique<TcpStreams>(names);
    decoder.watch_system_calls(grant.classes.has(Class::syscalls), tcp.get());
    // The daemon sends each interval's exit before its entry, so that none is left open as they start.
    for (const auto& [source, event] : grant.sources) {
        decoder.add_source(event_id(event.get()), source);
        if (ring.attach(event.get())) continue;
        const int error = errno;
        warnings.push_back("no kernel events for " + grant.classes.text() + ": " + explain_failure(error));
        grant = {};
        daemon = {};
        return;
    }
    for (auto& [source, event] : grant.sources) descriptors.push_back(std::move(event));
    classes.add(grant.classes);
}

bool ThreadEvents::State::open_software_event(std::uint64_t config, Role role, std::int64_t period) {
    perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, config);
    attributes.sample_type |= PERF_SAMPLE_IP;
    attributes.sample_period = static_cast<std::uint64_t>(period);
    support::Descriptor event = DaemonClient::open_or_borrow(attributes, thread_id);
    if (!event || !ring.attach(event.get())) return false;
    decoder.add_source(event_id(event.get()), {role});
    descriptors.push_back(std::move(event));
    return true;
}

/// Merges the two rings by time. Samples are read first, so that all that came before them is in the other ring.
void ThreadEvents::State::decode() {
    if (!sampler) return ring.drain([&](Bytes record) { decoder.decode(record, held); });
    samples.clear();
    sampler->read(samples);
    if (!samples.empty()) sampler->read(samples);  // those that came while the others were unwound
    auto next = samples.begin();
    ring.drain([&](Bytes record) {
        while (next != samples.end() && next->time <= decoder.time_of(record)) decoder.insert(*next++, held);
        decoder.decode(record, held);
        bursts->count(record);
    });
    bursts->adapt(now());
    while (next != samples.end()) decoder.insert(*next++, held);
}

void ThreadEvents::State::read(std::int64_t until, bool last, std::vector<Event>& events) {
    decode();
    const auto later = std::partition_point(held.begin(), held.end(), [&](const Event& e) { return e.time <= until; });
    if (later != held.begin()) last_time = (later - 1)->time;
    events.insert(events.end(), held.begin(), later);
    held.erase(held.begin(), later);

    if (!last && !called_by_owner()) look(until);
    if (!tcp && !daemon.connected() && notes.empty()) return;
    const std::int64_t time = std::max(std::min(until, now()), last_time);
    collect_notes(time, last);
    hand_over_notes(time, last, events);
}

void ThreadEvents::State::look(std::int64_t until) {
    if (wants_a_look()) ++looks;
    if (classes.has(Class::syscalls) || !held.empty() || !decoder.is_blocked()) return;
    const long number = sleeping_in(thread_id);
    // A new record in the ring means that the thread woke during the look-up, which is then unreliable.
    if (number >= 0 && ring.empty())
        notes.push_back({std::min(until, now()), Kind::blocked_in, names.intern(system_call_name(number))});
}

void ThreadEvents::State::collect_notes(std::int64_t time, bool last) {
    const auto up_to_date = [&] { return called_by_owner() || (ring.empty() && !decoder.in_system_call()); };
    if (tcp) tcp->settle(up_to_date, notes);

    if (!last && time < next_notes) return;
    next_notes = time + note_interval;
    const auto visit = [&](const protocol::Note& note) {
        if (note.kind == Kind::retransmit && !(tcp && tcp->sends_on(note.text))) return;
        const NameId name = names.intern(support::printable(note.text));
        notes.push_back({note.end + time_offset, note.kind, name, note.value, 0, note.duration});
    };
    if (last ? daemon.finish(visit) : daemon.collect(visit)) return;
    warnings.emplace_back(
        "mpirecordd stopped during the run, so later wake-ups, block requests and retransmits are missing");
}

void ThreadEvents::State::hand_over_notes(std::int64_t time, bool last, std::vector<Event>& events) {
    const std::size_t count = std::erase_if(notes, [&](Event note) {
        if (note.time > time && (!last || note.kind != Kind::lost)) return false;
        note.age = time_between(note.time, time);
        note.time = time;
        events.push_back(note);
        return true;
    });
    if (count == 0) return;
    decoder.not_before(time);
    last_time = time;
}

ThreadEvents::ThreadEvents(const EventSettings& settings, pid_t thread, StackReader* stacks)
    : state_(std::make_unique<State>()) {
    state_->thread_id = thread != 0 ? thread : gettid();
    if (!settings.classes.empty()) state_->open(settings, stacks);
    // Failing to open events for a thread that has already ended is not worth a warning.
    if (!state_->warnings.empty() && tgkill(getpid(), state_->thread_id, 0) != 0) state_->warnings.clear();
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

int ThreadEvents::sample_descriptor() const {
    return state_->sampler ? state_->sampler->descriptor() : -1;
}

Sampler* ThreadEvents::sampler() {
    return state_->sampler.get();
}

std::optional<std::int64_t> ThreadEvents::stopped_since() const {
    if (!state_->ring) return std::nullopt;
    const auto words = state_->ring.last_words();
    const auto header = std::bit_cast<perf_event_header>(words[0]);
    if (header.type != PERF_RECORD_SWITCH || header.size != sizeof words ||
        (header.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0)
        return std::nullopt;
    return static_cast<std::int64_t>(words[1]) + state_->time_offset;
}

void ThreadEvents::read(std::int64_t until, std::vector<Event>& events) {
    state_->read(until, false, events);
}

void ThreadEvents::finish(std::int64_t until, std::vector<Event>& events) {
    state_->read(until, true, events);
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
    if (state_->ring.was_full() || (state_->sampler && state_->sampler->was_full()))
        events.push_back({end, Kind::lost, 0, 1});
    state_->descriptors.clear();
    state_->ring = {};
    state_->sampler.reset();
    state_->tcp.reset();
    state_->notes.clear();
}

bool ThreadEvents::wants_a_look() const {
    return state_->wants_a_look();
}

std::string_view ThreadEvents::name(NameId id) const {
    return state_->names[id];
}

}  // namespace kernelbridge
