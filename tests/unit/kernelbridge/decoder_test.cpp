#include "kernelbridge/decoder.hpp"

#include <gtest/gtest.h>
#include <sys/syscall.h>

#include <random>

#include "invariants.hpp"
#include "kernelbridge/classes.hpp"

namespace kernelbridge {
namespace {

/// Writes records as the kernel does. A source's identifier is its role's number.
class Decoding : public testing::Test {
protected:
    Decoding() {
        for (int role = 0; role <= static_cast<int>(Role::tracepoint); ++role) {
            Source source{static_cast<Role>(role), 0, {4, 8, 0}, {12, 8, 0}};
            if (source.role == Role::irq_enter) source.first = {};
            set_text(source.name, "timer");
            decoder.add_source(role, source);
        }
    }

    void record(std::uint64_t type, std::uint64_t flags, std::vector<std::uint64_t> words) {
        words.insert(words.begin(), type | flags << 32U | (words.size() + 1) * 8 << 48U);
        decoder.decode(std::as_bytes(std::span(words)), events);
    }
    void switch_out(std::uint64_t time, bool preempted, std::uint64_t cpu = 0) {
        record(PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT | (preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0),
               {time, cpu, 99});
    }
    void switch_in(std::uint64_t time, std::uint64_t cpu = 0) { record(PERF_RECORD_SWITCH, 0, {time, cpu, 99}); }
    void lose(std::uint64_t time, std::uint64_t count) { record(PERF_RECORD_LOST, 0, {99, count, time}); }
    void sample(Role role, std::uint64_t time, std::uint64_t first = 0, std::int64_t second = 0) {
        const auto id = static_cast<std::uint64_t>(role);
        if (role <= Role::major_fault_end) return record(PERF_RECORD_SAMPLE, 0, {id, first, time});
        record(PERF_RECORD_SAMPLE, 0, {id, time, 0, first, static_cast<std::uint64_t>(second), 0, 0, 0});
    }

    /// Such as "10(blocked 20) 30:sample=7 ".
    std::string story(bool with_cpus = false) const {
        const char* instants[] = {"", "", "sample", "minor", "major", "lost", "cpu", "tracepoint"};
        std::string text;
        for (const Event& event : events) {
            if (event.kind == Kind::cpu && !with_cpus) continue;
            text += std::to_string(event.time - offset);
            if (event.kind == Kind::enter) text += "(" + std::string(names[event.name]);
            if (event.kind == Kind::leave) text += ")";
            if (event.kind > Kind::leave)
                text += std::string(":") + instants[static_cast<int>(event.kind)] + "=" + std::to_string(event.value);
            text += " ";
        }
        return text;
    }

    static constexpr std::int64_t offset = 86'400'000'000'000;
    Names names;
    Decoder decoder{names, offset};
    std::vector<Event> events;
};

TEST_F(Decoding, SwitchesTellPreemptionFromBlockingAndShowMigrations) {
    switch_in(5);
    switch_out(10, true);
    switch_in(20);
    switch_out(30, false);
    switch_in(40, 3);
    EXPECT_EQ(story(true), "5:cpu=0 10(preempted 20) 30(blocked 40) 40:cpu=3 ");
}

TEST_F(Decoding, AFaultLastsFromItsStartToItsEnd) {
    sample(Role::fault_begin, 10, 7);
    sample(Role::minor_fault_end, 15, 7);
    sample(Role::fault_begin, 20, 8);
    switch_out(22, false);
    switch_in(90);
    sample(Role::major_fault_end, 95, 8);
    EXPECT_EQ(story(), "10(fault 15:minor=7 15) 20(fault 22(blocked 90) 90) 90(fault 95:major=8 95) ");
}

TEST_F(Decoding, AFaultThatEndsInASignalLeavesNothingOpen) {
    sample(Role::fault_begin, 10);
    sample(Role::sample, 20, 7);
    sample(Role::fault_begin, 30);
    switch_out(9'000'000, false);
    switch_in(9'000'010);
    EXPECT_EQ(story(), "20:sample=7 9000000(blocked 9000010) ");
}

TEST_F(Decoding, InterruptsAndBlockingNestInASystemCall) {
    sample(Role::syscall_enter, 10, SYS_fsync);
    sample(Role::softirq_enter, 11, 3);
    sample(Role::irq_enter, 12);
    sample(Role::irq_exit, 13);
    sample(Role::softirq_exit, 14);
    switch_out(15, false);
    switch_in(16);
    sample(Role::syscall_exit, 17, SYS_fsync);
    EXPECT_EQ(story(), "10(syscall:fsync 11(softirq:net_rx 12(irq:timer 13) 14) 15(blocked 16) 17) ");
}

TEST_F(Decoding, AReadThatFindsNothingIsLeftOut) {
    sample(Role::syscall_enter, 10, SYS_read);
    sample(Role::syscall_exit, 11, SYS_read, -EAGAIN);
    sample(Role::syscall_enter, 12, SYS_read);
    sample(Role::syscall_exit, 13, SYS_read, 8);
    EXPECT_EQ(story(), "12(syscall:read 13) ");
}

TEST_F(Decoding, NoIntervalSpansALoss) {
    sample(Role::syscall_enter, 10, SYS_read);
    switch_out(20, false);
    lose(900, 42);
    switch_in(910);
    sample(Role::syscall_exit, 920, SYS_write);
    EXPECT_EQ(story(), "10(syscall:read 20(blocked 20) 20) 900:lost=42 ");
}

TEST_F(Decoding, AnySequenceOfRecordsGivesOrderedAndNestedEvents) {
    std::mt19937 random(1);
    for (std::uint64_t step = 0; step < 50'000; ++step) {
        const std::uint64_t time = step * 10 + random() % 30;
        switch (const auto choice = random() % 15) {
        case 11: switch_out(time, random() % 2 == 0, random() % 2); break;
        case 12: switch_in(time, random() % 2); break;
        case 13: lose(time, 1); break;
        case 14: decoder.not_before(offset + static_cast<std::int64_t>(time)); break;
        default: sample(static_cast<Role>(choice), time, random() % 4, random() % 2 == 0 ? -EAGAIN : 1);
        }
    }
    decoder.close(0, events);
    EXPECT_GT(events.size(), 30'000U);
    EXPECT_TRUE(is_ordered_and_nested(events));
}

TEST(Classes, AreTakenAsPeopleTypeThem) {
    std::vector<std::string> problems;
    EXPECT_EQ(Classes::parse("", problems).text(), "sched,faults,samples");
    EXPECT_EQ(Classes::parse(" IRQ, Sched ", problems).text(), "sched,irq");
    EXPECT_EQ(Classes::parse("none", problems).text(), "none");
    EXPECT_EQ(Classes::parse("all", problems).privileged().text(), "wakeups,irq,syscalls,block,tcp");
    EXPECT_EQ(Classes::parse("default,ext4:ext4_sync_fs", problems).text(), "sched,faults,samples,ext4:ext4_sync_fs");
    EXPECT_TRUE(problems.empty());
}

TEST(Classes, AnUnknownOneIsNamedWithTheNearest) {
    std::vector<std::string> problems;
    EXPECT_EQ(Classes::parse("wakeup,irq", problems).text(), "irq");
    EXPECT_EQ(problems, std::vector<std::string>{"unknown kernel class 'wakeup'; the nearest is 'wakeups'"});
    EXPECT_EQ(Classes::parse("../etc:passwd a:b/c :x y: a:b:c", problems), Classes::defaults());
    EXPECT_EQ(problems.size(), 6U);
}

}  // namespace
}  // namespace kernelbridge
