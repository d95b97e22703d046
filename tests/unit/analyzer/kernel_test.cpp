#include "analyzer/kernel/kernel.hpp"

#include <gtest/gtest.h>

#include <random>

#include "analyzer/kernel/report.hpp"
#include "synthetic.hpp"

namespace analyzer {
namespace {

using namespace synthetic;
using enum KernelState;

Duration total(const Analysis& analysis, KernelState state, Duration KernelRow::*measure) {
    Duration sum = 0;
    for (const KernelRow& row : analysis.results.kernel.rows) sum += row.state == state ? row.*measure : 0;
    return sum / ms;
}

std::map<std::string, std::uint64_t> about(Time begin, Time end, Time written) {
    return {{"DURATION", end - begin}, {"AGE", written - end}};
}

TEST(Kernel, TheInnermostRegionCountsAndAWakeUpEndsBlocking) {
    TraceWriter trace(1);
    trace[0].init().region("kernel:syscall:fsync", 10 * ms, 60 * ms, [&] {
        trace[0].region("kernel:irq:timer", 12 * ms, 13 * ms).region("kernel:blocked", 20 * ms, 50 * ms);
    });
    trace[0].region("kernel:fault", 70 * ms, 72 * ms);
    trace[0]
        .note(90 * ms, "kernel:woken_by", "interrupt", about(46 * ms, 50 * ms, 90 * ms))
        .finalize(100 * ms, 100 * ms);
    const auto analysis = trace.analyze();
    const std::array<Duration, kernel_state_count> expected{48 * ms, 4 * ms, 26 * ms, 2 * ms, 1 * ms, 19 * ms};
    EXPECT_EQ(analysis->results.kernel.split_of_path(100 * ms), expected);
    for (const KernelRow& row : analysis->results.kernel.rows) {
        EXPECT_EQ(row.count, row.state == preempted ? 0U : 1U);
        if (row.state == blocked) {
            EXPECT_EQ(name_of_detail(analysis->trace, row.detail), "fsync");
        }
    }
}

TEST(Kernel, PreemptionCostsNothingUntilTheWaitIsOver) {
    TraceWriter trace(2);
    trace[0].init().region("MPI_Recv", 10 * ms, 86 * ms, [&] {
        trace[0].region("kernel:preempted", 20 * ms, 85 * ms);
        OTF2_EvtWriter_MpiRecv(trace[0].events(), nullptr, 86 * ms, 1, world, 0, 8);
    });
    trace[0].note(90 * ms, "kernel:ran_instead", "backup (pid 7)", about(20 * ms, 85 * ms, 90 * ms));
    trace[0].finalize(100 * ms, 100 * ms);
    trace[1].init().send(80 * ms, 81 * ms, 0).region("kernel:preempted", 82 * ms, 92 * ms).finalize(95 * ms, 100 * ms);
    const auto analysis = trace.analyze();
    EXPECT_EQ(total(*analysis, preempted, &KernelRow::time), 75);
    EXPECT_EQ(total(*analysis, preempted, &KernelRow::while_waiting), 60);
    EXPECT_EQ(total(*analysis, preempted, &KernelRow::on_path), 5);
    EXPECT_EQ(analysis->results.kernel.losses.at(0).time, 5 * ms);
    const Shares culprits =
        notes_by_name(*analysis, NoteRow::Kind::ran_instead, [](const NoteRow& row) { return row.on_path; });
    EXPECT_EQ(share_of(culprits, "backup (pid 7)"), 5 * ms);
}

TEST(Kernel, RanksShareACoreOnlyOnOneNodeAndWhileTheOtherRuns) {
    TraceWriter trace(4);
    trace.set_node(3, 1);
    trace[0]
        .init()
        .number(1 * ms, "kernel:cpu", 5)
        .region("kernel:preempted", 10 * ms, 50 * ms)
        .finalize(100 * ms, 100 * ms);
    trace[1]
        .init()
        .number(1 * ms, "kernel:cpu", 5)
        .region("kernel:blocked", 40 * ms, 60 * ms)
        .finalize(90 * ms, 100 * ms);
    trace[2].init().number(1 * ms, "kernel:cpu", 6).number(70 * ms, "kernel:cpu", 5).finalize(90 * ms, 100 * ms);
    trace[3].init().number(1 * ms, "kernel:cpu", 5).finalize(90 * ms, 100 * ms);
    const auto analysis = trace.analyze();
    const KernelResult& kernel = analysis->results.kernel;
    ASSERT_EQ(kernel.shared_cores.size(), 1U);
    const SharedCore& shared = kernel.shared_cores[0];
    EXPECT_EQ(std::tuple(number(shared.delayed), number(shared.by), shared.cpu, shared.time),
              std::tuple(0U, 1U, 5U, 30 * ms));
    ASSERT_EQ(kernel.notes.size(), 1U);
    EXPECT_EQ(std::tuple(number(kernel.notes[0].rank), kernel.notes[0].count), std::tuple(2U, 1U));
}

TEST(Kernel, ARetransmitExplainsAMessageThatTookLong) {
    TraceWriter trace(2);
    trace[0].init().recv(5 * ms, 211 * ms, 1).finalize(300 * ms, 300 * ms);
    trace[1]
        .init()
        .send(10 * ms, 11 * ms, 0)
        .note(250 * ms, "kernel:retransmit", "a>b", about(210 * ms, 210 * ms, 250 * ms));
    trace[1].finalize(260 * ms, 300 * ms);
    const auto analysis = trace.analyze();
    ASSERT_EQ(analysis->results.kernel.retransmit_delays.size(), 1U);
    EXPECT_EQ(analysis->results.kernel.retransmit_delays[0].time, 200 * ms);
}

TEST(Kernel, CountersGoToTheRegionsOnThePath) {
    TraceWriter trace(2);
    for (const int rank : {0, 1}) {
        const Time end = (rank + 1) * 40 * ms;
        trace[rank].init().counter(0, "FLOPS", 100).enter(0, "solve").counter(end, "FLOPS", 100 + 500 * (rank + 1));
        trace[rank].leave(end, "solve").finalize(end, 80 * ms);
    }
    const auto analysis = trace.analyze();
    ASSERT_EQ(analysis->results.kernel.path_counters.size(), 1U);
    const PathCounter& counter = analysis->results.kernel.path_counters[0];
    EXPECT_EQ(analysis->trace.region_of(counter.path).name, "solve");
    EXPECT_DOUBLE_EQ(counter.value, 1000);
}

TEST(Kernel, StatesTileAnyWindowOfRandomlyNestedRegions) {
    const std::array<std::pair<const char*, KernelState>, 5> kinds{{{"kernel:syscall:read", syscalls},
                                                                    {"kernel:fault", page_faults},
                                                                    {"kernel:softirq:rcu", interrupts},
                                                                    {"kernel:blocked", blocked},
                                                                    {"kernel:preempted", preempted}}};
    std::mt19937 random(3);
    TraceWriter trace(1);
    trace[0].init();
    std::vector<std::size_t> open;
    std::array<Duration, kernel_state_count> expected{};
    for (Time time = 0; time < 2000 || !open.empty(); ++time) {
        while (random() % 2 == 0) {
            if (time < 2000 && open.size() < 4 && random() % 2 == 0) {
                trace[0].enter(time, kinds[open.emplace_back(random() % kinds.size())].first);
            } else if (!open.empty()) {
                trace[0].leave(time, kinds[open.back()].first);
                open.pop_back();
            }
        }
        if (time >= 300 && time < 1700)
            ++expected[static_cast<std::size_t>(open.empty() ? running : kinds[open.back()].second)];
    }
    trace[0].finalize(9000, 9000);
    Settings settings;
    settings.window = {300, 1700};
    EXPECT_EQ(trace.analyze(settings)->results.kernel.split_of_path(1400), expected);
}

}  // namespace
}  // namespace analyzer
