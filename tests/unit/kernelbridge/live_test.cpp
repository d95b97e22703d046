// Against the running kernel, with what any user may have.
#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "invariants.hpp"
#include "kernelbridge/counters.hpp"
#include "kernelbridge/perf.hpp"
#include "kernelbridge/sampler.hpp"
#include "kernelbridge/tcp_streams.hpp"
#include "kernelbridge/thread_events.hpp"

namespace kernelbridge {
namespace {

constexpr std::int64_t millisecond = 1'000'000;

class Live : public testing::Test {
protected:
    void SetUp() override {
        if (const std::string refusal = perf_refusal(); !refusal.empty()) GTEST_SKIP() << refusal;
    }

    static void touch_pages(std::size_t count) {
        const std::size_t page = getpagesize();
        const support::Mapping memory(count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        madvise(memory.data(), memory.size(), MADV_NOHUGEPAGE);
        for (std::size_t index = 0; index < count; ++index) memory.data()[index * page] = std::byte{1};
    }

    static void compute(std::int64_t duration) {
        const auto cpu_time = [] {
            timespec time{};
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
            return time.tv_sec * 1000 * millisecond + time.tv_nsec;
        };
        for (const std::int64_t end = cpu_time() + duration; cpu_time() < end;) {
            // Not a loop that reads the clock: under a sanitizer that is a system call, and so has no samples.
            for (volatile int count = 0; count < 100000;) count = count + 1;
        }
    }

    std::int64_t count(Kind kind) const {
        return std::count_if(events.begin(), events.end(), [&](const Event& event) { return event.kind == kind; });
    }

    std::vector<Event> events;
};

std::size_t bytes_in_rings() {
    std::size_t bytes = 0;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (!line.ends_with("[perf_event]")) continue;
        bytes += std::stoul(line.substr(line.find('-') + 1), nullptr, 16) - std::stoul(line, nullptr, 16);
        bytes -= getpagesize();
    }
    return bytes;
}

TEST_F(Live, ARequestedRingForSamplesKeepsToHalfOfWhatMayBeLocked) {
    struct : StackReader {
        Result read(const StackSample& /*sample*/) override { return {}; }
    } reader;
    constexpr std::size_t size = 2 << 20;
    rlimit before{};
    getrlimit(RLIMIT_MEMLOCK, &before);
    const rlimit little{std::min<rlim_t>(size, before.rlim_max), before.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &little), 0);
    EventSettings settings;
    settings.ring_size = size;
    ThreadEvents thread(settings, 0, &reader);
    setrlimit(RLIMIT_MEMLOCK, &before);
    EXPECT_NE(thread.sampler(), nullptr);
    EXPECT_LE(bytes_in_rings(), size + size / 2);
}

TEST_F(Live, EventsLieWhereTheyHappened) {
    ThreadEvents thread({});
    EXPECT_EQ(thread.classes(), Classes::defaults());
    touch_pages(300);
    const std::int64_t before = now();
    poll(nullptr, 0, 60);
    const std::int64_t after = now();
    touch_pages(200);
    compute(60 * millisecond);

    thread.read(before, events);
    EXPECT_GE(count(Kind::page_fault), 300);
    EXPECT_LE(events.back().time, before);
    const std::size_t first_of_sleep = events.size();
    thread.read(after, events);
    std::int64_t blocked = 0;
    for (std::size_t index = first_of_sleep; index < events.size(); ++index) {
        const Event& event = events[index];
        EXPECT_GT(event.time, before);
        if (event.kind > Kind::leave || thread.name(event.name) != "blocked") continue;
        blocked += event.kind == Kind::leave ? event.time : -event.time;
    }
    EXPECT_GT(blocked, 30 * millisecond);
    thread.finish(now(), events);
    EXPECT_GE(count(Kind::page_fault), 500);
    EXPECT_GE(count(Kind::sample), 5);
    EXPECT_EQ(count(Kind::lost), 0);
    EXPECT_TRUE(is_ordered_and_nested(events));
    EXPECT_TRUE(thread.take_warnings().empty());
}

TEST_F(Live, CopiesOfTheStackCrowdOutNoOtherEvents) {
    struct Reader final : StackReader {
        Result read(const StackSample& sample) override { return {sample.stack.size(), 0}; }
    } reader;
    ThreadEvents thread({.sample_period = millisecond}, 0, &reader);
    // Without address randomization the stack ends near the top of memory, and the kernel's copies are only a few KiB.
    compute(800 * millisecond);
    touch_pages(300);
    thread.finish(now(), events);
    EXPECT_GE(count(Kind::page_fault), 300);
    EXPECT_GE(count(Kind::sample), 5);
    EXPECT_EQ(count(Kind::lost), 1);
    for (const Event& event : events) EXPECT_TRUE(event.kind != Kind::sample || event.offset > 0);
    EXPECT_TRUE(is_ordered_and_nested(events));
}

TEST_F(Live, ARingThatOverflowsWakesItsReaderAndCountsTheLoss) {
    ThreadEvents thread({.classes = {Class::faults}, .ring_size = 4096});
    touch_pages(3000);
    pollfd ring{thread.descriptor(), POLLIN, 0};
    EXPECT_EQ(poll(&ring, 1, 1000), 1);
    thread.read(now(), events);
    touch_pages(1);
    thread.finish(now(), events);
    std::uint64_t records = 2 * count(Kind::page_fault);
    for (const Event& event : events) records += event.kind == Kind::lost ? event.value : 0;
    EXPECT_GE(records, 6000U);
    EXPECT_TRUE(is_ordered_and_nested(events));
}

TEST_F(Live, ALossAtTheVeryEndIsStillReported) {
    ThreadEvents thread({.classes = {Class::faults}, .ring_size = 4096});
    touch_pages(3000);
    thread.finish(now(), events);
    EXPECT_GE(count(Kind::lost), 1);
}

TEST_F(Live, AnotherThreadSeesAnIntervalThatIsStillOpen) {
    ThreadEvents thread({.classes = {Class::sched}});
    std::thread([&] {
        const auto last_interval_is_open = [&] {
            const auto last =
                std::find_if(events.rbegin(), events.rend(), [](const Event& e) { return e.kind <= Kind::leave; });
            return last != events.rend() && last->kind == Kind::enter && thread.name(last->name) == "blocked";
        };
        for (int tries = 0; tries < 5000 && !last_interval_is_open(); ++tries, poll(nullptr, 0, 1))
            thread.read(now(), events);
        EXPECT_TRUE(last_interval_is_open());
        thread.finish(now(), events);
    }).join();
    EXPECT_TRUE(is_ordered_and_nested(events));
}

TEST_F(Live, WithoutADaemonTheOrdinaryClassesRemain) {
    ThreadEvents thread({.classes = {Class::sched, Class::irq}, .daemon_socket = "/nonexistent/socket"});
    EXPECT_EQ(thread.classes().text(), "sched");
    const std::vector<std::string> warnings = thread.take_warnings();
    ASSERT_EQ(warnings.size(), 1U);
    EXPECT_TRUE(warnings[0].starts_with("no kernel events for irq: no mpirecordd answers at")) << warnings[0];
}

TEST_F(Live, CountersThatExistCountBesideThoseThatDoNot) {
    Counters counters("perf::task-clock, NO_SUCH_EVENT, perf::PAGE-FAULTS, perf::TASK-CLOCK");
    ASSERT_EQ(counters.counters().size(), 2U);
    EXPECT_EQ(counters.counters()[0].name, "perf::task-clock");
    EXPECT_EQ(counters.counters()[0].unit, "ns");
    ASSERT_EQ(counters.warnings().size(), 1U);
    EXPECT_NE(counters.warnings()[0].find("'NO_SUCH_EVENT'"), std::string::npos);
    touch_pages(100);
    compute(10 * millisecond);
    std::array<std::int64_t, 2> values{};
    ASSERT_TRUE(counters.read(values));
    EXPECT_GT(values[0], 5 * millisecond);
    EXPECT_GE(values[1], 100);
}

TEST(TcpStreams, OffsetsAreExactOrLeftOut) {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const support::Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
    const support::Descriptor sender(socket(AF_INET, SOCK_STREAM, 0));
    ASSERT_EQ(bind(listener.get(), generic, size) + listen(listener.get(), 1), 0);
    ASSERT_EQ(getsockname(listener.get(), generic, &size), 0);
    ASSERT_EQ(connect(sender.get(), generic, size), 0);
    const support::Descriptor receiver(accept(listener.get(), nullptr, nullptr));

    Names names;
    std::unique_ptr<TcpStreams> streams;
    std::vector<Event> notes;
    const auto transfer = [&](std::int64_t bytes, bool seen) {
        std::string data(bytes, 'x');
        ASSERT_EQ(write(sender.get(), data.data(), data.size()), bytes);
        ASSERT_EQ(recv(receiver.get(), data.data(), data.size(), MSG_WAITALL), bytes);
        if (!seen) return;
        streams->returned({SYS_write, {static_cast<std::uint64_t>(sender.get())}, bytes, 10, 14});
        streams->returned({SYS_recvfrom, {static_cast<std::uint64_t>(receiver.get()), 0, 0, MSG_PEEK}, bytes, 15, 16});
        streams->returned({SYS_read, {static_cast<std::uint64_t>(receiver.get())}, bytes, 20, 21});
        notes.clear();
        streams->settle([] { return true; }, notes);
    };
    transfer(100, false);
    streams = std::make_unique<TcpStreams>(names);
    transfer(7, true);
    ASSERT_EQ(notes.size(), 2U);
    EXPECT_EQ(notes[0].kind, Kind::tcp_send);
    EXPECT_EQ(notes[0].duration, 4U);
    EXPECT_EQ(notes[0].name, notes[1].name);
    EXPECT_TRUE(names[notes[0].name].ends_with(">127.0.0.1:" + std::to_string(ntohs(address.sin_port))));
    EXPECT_TRUE(streams->sends_on(names[notes[0].name]));
    for (const Event& note : notes) EXPECT_EQ(std::pair(note.offset, note.value), std::pair(100UL, 7UL));

    transfer(1000, false);
    transfer(3, true);
    EXPECT_TRUE(notes.empty());
    transfer(5, true);
    ASSERT_EQ(notes.size(), 2U);
    for (const Event& note : notes) EXPECT_EQ(note.offset, 1110U);
}

}  // namespace
}  // namespace kernelbridge
