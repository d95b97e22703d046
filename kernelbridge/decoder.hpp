// Turns the records in a thread's ring into events.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernelbridge/event.hpp"
#include "kernelbridge/source.hpp"

namespace kernelbridge {

/// "fsync", or else the number.
std::string system_call_name(std::int64_t number);

/// A system call that has returned.
struct SystemCall {
    std::int64_t number = -1;
    std::array<std::uint64_t, 4> arguments = {};
    std::int64_t result = 0;
    std::int64_t begin = 0;
    std::int64_t end = 0;
};

class SystemCallObserver {
public:
    virtual ~SystemCallObserver() = default;
    virtual void returned(const SystemCall& call) = 0;
    virtual void records_lost() = 0;
};

/// Whatever the records hold, the events' times never fall and their intervals nest. It makes no system call.
///
/// The start of a page fault is held back until its end shows that it was served: one that ends in a signal has no
/// end record. A fault that is interrupted becomes several intervals, so count faults by their instants.
class Decoder {
public:
    /// `time_offset` is added to the records' times.
    Decoder(Names& names, std::int64_t time_offset);

    /// Samples with the identifier `id` are of this source.
    void add_source(std::uint64_t id, const Source& source);

    /// System calls are also recorded for their TCP transfers alone, and then make no intervals.
    void watch_system_calls(bool as_intervals, SystemCallObserver* observer);

    /// Takes one record with its header. The ring's owner has the sample type IDENTIFIER, TIME and CPU; the others
    /// have IDENTIFIER and TIME, with IP for a code address or RAW for a tracepoint's fields.
    void decode(Bytes record, std::vector<Event>& events);

    /// Takes a sample or a loss from another ring, whose times are this process's already.
    void insert(const Event& event, std::vector<Event>& events);
    /// When a record was written, on this process's clock.
    std::int64_t time_of(Bytes record) const;

    /// As of the last record.
    bool is_blocked() const { return !open_.empty() && open_.back().name == blocked_; }
    std::uint64_t time_blocked() const { return time_blocked_; }
    bool in_system_call() const { return call_.number >= 0; }

    /// Gives no later event a time before `time`, so that the caller can merge in events of its own at that time.
    void not_before(std::int64_t time);

    /// Ends the open intervals.
    void close(std::int64_t time, std::vector<Event>& events);

private:
    /// An interval can only lie within those of a lower level.
    enum class Level : std::uint8_t { syscall, fault, softirq, irq, off_cpu };
    struct Interval {
        Level level;
        NameId name;
    };
    struct KnownSource {
        std::uint64_t id;
        Role role;
        Field first;
        Field second;
        NameId name;
    };

    void advance(std::uint64_t record_time);
    void on_switch(Bytes record, std::uint16_t flags);
    void on_loss(std::uint64_t count, std::uint64_t record_time);
    void on_code_address(Role role, std::uint64_t address);
    void on_tracepoint(const KnownSource& source, Bytes data);
    void on_syscall_enter(const KnownSource& source, Bytes data);
    void on_syscall_exit(const KnownSource& source, Bytes data);
    void interrupt(Level level, NameId name);
    void resume(Level level);
    void enter(Level level, NameId name, std::int64_t time);
    void leave(Level level);
    void instant(Kind kind, std::uint64_t value, NameId name = 0);
    NameId syscall_name(std::int64_t number);
    NameId softirq_name(std::int64_t vector);

    Names& names_;
    std::int64_t time_offset_;
    NameId preempted_;
    NameId blocked_;
    NameId fault_;
    std::vector<NameId> syscall_names_;
    std::vector<NameId> softirq_names_;
    std::vector<KnownSource> sources_;
    bool syscall_intervals_ = true;
    SystemCallObserver* observer_ = nullptr;

    std::vector<Event>* events_ = nullptr;
    std::vector<Interval> open_;
    std::int64_t time_ = 0;
    std::int64_t cpu_ = -1;
    std::int64_t switched_out_ = 0;
    std::uint64_t time_blocked_ = 0;
    bool in_fault_ = false;
    std::int64_t fault_begin_ = 0;  // of the part not yet written: never before the last event
    SystemCall call_;
};

}  // namespace kernelbridge
