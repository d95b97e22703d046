#include "kernelbridge/decoder.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "support/text.hpp"

namespace kernelbridge {
namespace {

constexpr NameId no_name = UINT32_MAX;

/// A fault that has run on the CPU for this long without an end was not served.
constexpr std::uint64_t longest_fault = 2'000'000;

struct SystemCallName {
    std::int64_t number;
    const char* name;
};

constexpr SystemCallName system_call_names[] = {
#include "system_call_names.inc"
};
constexpr std::int64_t system_call_limit = 1024;

constexpr const char* softirq_vectors[] = {"hi",       "timer",   "net_tx", "net_rx",  "block",
                                           "irq_poll", "tasklet", "sched",  "hrtimer", "rcu"};

/// Records consist of 64-bit words, of which the header is word 0.
std::uint64_t word(Bytes record, std::size_t index) {
    return load<std::uint64_t>(record, index * sizeof(std::uint64_t));
}

}  // namespace

std::string system_call_name(std::int64_t number) {
    const auto* known = std::find_if(std::begin(system_call_names), std::end(system_call_names),
                                     [number](const SystemCallName& call) { return call.number == number; });
    return known != std::end(system_call_names) ? known->name : std::to_string(number);
}

Decoder::Decoder(Names& names, std::int64_t time_offset)
    : names_(names),
      time_offset_(time_offset),
      preempted_(names.intern("preempted")),
      blocked_(names.intern("blocked")),
      fault_(names.intern("fault")) {}

void Decoder::add_source(std::uint64_t id, const Source& source) {
    const std::string name = support::printable(text_of(source.name));
    sources_.push_back({id, source.role, source.first, source.second,
                        names_.intern(source.role == Role::irq_enter ? "irq:" + name : name)});
}

void Decoder::watch_system_calls(bool as_intervals, SystemCallObserver* observer) {
    syscall_intervals_ = as_intervals;
    observer_ = observer;
}

void Decoder::decode(Bytes record, std::vector<Event>& events) {
    events_ = &events;
    const auto header = load<perf_event_header>(record, 0);
    if (header.type == PERF_RECORD_SWITCH) return on_switch(record, header.misc);
    if (header.type == PERF_RECORD_LOST) return on_loss(word(record, 2), word(record, 3));
    if (header.type != PERF_RECORD_SAMPLE) return;

    const std::uint64_t id = word(record, 1);
    const auto source =
        std::find_if(sources_.begin(), sources_.end(), [id](const KnownSource& known) { return known.id == id; });
    if (source == sources_.end()) return;
    if (source->role <= Role::major_fault_end) {
        advance(word(record, 3));
        on_code_address(source->role, word(record, 2));
    } else {
        constexpr std::size_t data_start = 3 * sizeof(std::uint64_t) + sizeof(std::uint32_t);
        advance(word(record, 2));
        on_tracepoint(*source, record.subspan(std::min(data_start, record.size())));
    }
}

void Decoder::insert(const Event& event, std::vector<Event>& events) {
    events_ = &events;
    time_ = std::max(time_, event.time);
    in_fault_ = false;
    instant(event.kind, event.value);
    events.back().offset = event.offset;
}

std::int64_t Decoder::time_of(Bytes record) const {
    const std::uint32_t type = load<perf_event_header>(record, 0).type;
    std::size_t place = type == PERF_RECORD_SWITCH ? 1 : 3;
    if (type == PERF_RECORD_SAMPLE) {
        const auto source = std::ranges::find(sources_, word(record, 1), &KnownSource::id);
        if (source != sources_.end() && source->role > Role::major_fault_end) place = 2;
    } else if (type != PERF_RECORD_SWITCH && type != PERF_RECORD_LOST) {
        return time_;
    }
    return static_cast<std::int64_t>(word(record, place) + static_cast<std::uint64_t>(time_offset_));
}

void Decoder::not_before(std::int64_t time) {
    time_ = std::max(time_, time);
    fault_begin_ = std::max(fault_begin_, time);
}

void Decoder::close(std::int64_t time, std::vector<Event>& events) {
    events_ = &events;
    time_ = std::max(time_, time);
    leave(Level::syscall);
    in_fault_ = false;
    call_.number = -1;
}

/// Keeps time from falling. An interrupt can write its record between another record's timestamp and its writing.
void Decoder::advance(std::uint64_t record_time) {
    time_ = std::max(time_, static_cast<std::int64_t>(record_time + static_cast<std::uint64_t>(time_offset_)));
}

void Decoder::on_switch(Bytes record, std::uint16_t flags) {
    advance(word(record, 1));
    if ((flags & PERF_RECORD_MISC_SWITCH_OUT) != 0) {
        // Interrupts end before a switch, except for soft ones on a real-time kernel.
        leave(Level::softirq);
        interrupt(Level::off_cpu, (flags & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? preempted_ : blocked_);
        switched_out_ = time_;
    } else {
        if (is_blocked()) time_blocked_ += time_between(switched_out_, time_);
        resume(Level::off_cpu);
    }
    if (const std::int64_t cpu = load<std::uint32_t>(record, 2 * sizeof(std::uint64_t)); cpu != cpu_) {
        cpu_ = cpu;
        instant(Kind::cpu, static_cast<std::uint64_t>(cpu));
    }
}

/// The lost records may have ended any open interval, so all end at the last record before the loss.
void Decoder::on_loss(std::uint64_t count, std::uint64_t record_time) {
    close(time_, *events_);
    if (observer_ != nullptr) observer_->records_lost();
    advance(record_time);
    instant(Kind::lost, count);
}

void Decoder::on_code_address(Role role, std::uint64_t address) {
    const bool served = in_fault_ && (role == Role::minor_fault_end || role == Role::major_fault_end);
    in_fault_ = role == Role::fault_begin;
    if (role == Role::fault_begin) {
        fault_begin_ = time_;
    } else if (role == Role::sample) {
        instant(Kind::sample, address);
    } else {
        if (served) enter(Level::fault, fault_, fault_begin_);
        instant(role == Role::major_fault_end ? Kind::major_fault : Kind::page_fault, address);
        if (served) leave(Level::fault);
    }
}

void Decoder::on_tracepoint(const KnownSource& source, Bytes data) {
    switch (source.role) {
    case Role::syscall_enter: return on_syscall_enter(source, data);
    case Role::syscall_exit: return on_syscall_exit(source, data);
    case Role::irq_enter:
        if (source.first.size == 0) return interrupt(Level::irq, source.name);
        return interrupt(Level::irq, names_.intern("irq:" + support::printable(source.first.text(data))));
    case Role::irq_exit: return resume(Level::irq);
    case Role::softirq_enter: return interrupt(Level::softirq, softirq_name(source.first.number(data)));
    case Role::softirq_exit: return resume(Level::softirq);
    case Role::tracepoint: return instant(Kind::tracepoint, 0, source.name);
    default: return;
    }
}

void Decoder::on_syscall_enter(const KnownSource& source, Bytes data) {
    in_fault_ = false;
    call_.number = source.first.number(data);
    call_.begin = time_;
    call_.arguments = load<decltype(call_.arguments)>(data, source.second.offset);
    if (syscall_intervals_) enter(Level::syscall, syscall_name(call_.number), time_);
}

void Decoder::on_syscall_exit(const KnownSource& source, Bytes data) {
    if (call_.number < 0) return;
    call_.result = source.second.number(data);
    call_.end = time_;
    in_fault_ = false;

    // A call that found nothing to do is a poll. The kernel cannot filter it, as it learns that only at the end.
    if (call_.result == -EAGAIN && open_.size() == 1 && !events_->empty() && events_->back().kind == Kind::enter &&
        events_->back().name == open_.back().name) {
        events_->pop_back();
        open_.pop_back();
    }
    leave(Level::syscall);
    if (observer_ != nullptr && call_.number == source.first.number(data)) observer_->returned(call_);
    call_.number = -1;
}

/// Enters an interval that takes the CPU from the thread, or from the fault that it is in.
void Decoder::interrupt(Level level, NameId name) {
    leave(level);
    if (in_fault_ && (open_.empty() || open_.back().level < Level::fault)) {
        in_fault_ = time_between(fault_begin_, time_) < longest_fault;
        if (in_fault_) enter(Level::fault, fault_, fault_begin_);
    }
    enter(level, name, time_);
}

void Decoder::resume(Level level) {
    leave(level);
    if (!open_.empty() && open_.back().level == Level::fault) leave(Level::fault);
}

void Decoder::enter(Level level, NameId name, std::int64_t time) {
    if (!open_.empty() && open_.back().level >= level) {
        leave(level);
        time = time_;
    }
    open_.push_back({level, name});
    events_->push_back({time, Kind::enter, name});
    fault_begin_ = time;
}

/// Leaves the intervals of this level and above.
void Decoder::leave(Level level) {
    for (; !open_.empty() && open_.back().level >= level; open_.pop_back()) {
        events_->push_back({time_, Kind::leave, open_.back().name});
        fault_begin_ = time_;
    }
}

void Decoder::instant(Kind kind, std::uint64_t value, NameId name) {
    events_->push_back({time_, kind, name, value});
    fault_begin_ = time_;
}

NameId Decoder::syscall_name(std::int64_t number) {
    if (number < 0 || number >= system_call_limit) return names_.intern("syscall:unknown");
    syscall_names_.resize(system_call_limit, no_name);
    NameId& id = syscall_names_[static_cast<std::size_t>(number)];
    if (id == no_name) id = names_.intern("syscall:" + system_call_name(number));
    return id;
}

NameId Decoder::softirq_name(std::int64_t vector) {
    if (softirq_names_.empty()) {
        for (const char* name : softirq_vectors)
            softirq_names_.push_back(names_.intern(std::string("softirq:") + name));
        softirq_names_.push_back(names_.intern("softirq:other"));
    }
    return softirq_names_[std::min(static_cast<std::size_t>(vector), softirq_names_.size() - 1)];
}

}  // namespace kernelbridge
