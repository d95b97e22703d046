#include "analyzer/analyses/kernel/kernel.hpp"

#include <gtest/gtest.h>

#include <random>

#include "analyzer/analyses/kernel/report.hpp"
#include "synthetic.hpp"

namespace analyzer {
namespace {

using namespace synthetic;
using enum KernelState;

Duration total(const Analysis& analysis, KernelState state, Duration KernelRow::*measure) {
    Duration sum = 0;
    for (const KernelRow& row : analysis.kernel.rows) sum += row.state == state ? row.*measure : 0;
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
    EXPECT_EQ(analysis->kernel.split_of_path(100 * ms), expected);
    for (const KernelRow& row : analysis->kernel.rows) {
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
    EXPECT_EQ(analysis->kernel.losses.at(0).time, 5 * ms);
    const Shares culprits =
        notes_by_name(analysis->kernel, analysis->trace, analysis->symbols, NoteKind::ran_instead, &NoteRow::on_path);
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
    const KernelResult& kernel = analysis->kernel;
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
    ASSERT_EQ(analysis->kernel.retransmit_delays.size(), 1U);
    EXPECT_EQ(analysis->kernel.retransmit_delays[0].time, 200 * ms);
    const std::vector<Finding>& findings = analysis->findings.list;
    EXPECT_TRUE(
        std::any_of(findings.begin(), findings.end(), [](const Finding& f) { return f.kind == "retransmits"; }));
}

TEST(Kernel, CountersGoToTheRegionsOnThePath) {
    TraceWriter trace(2);
    for (const int rank : {0, 1}) {
        const Time end = (rank + 1) * 40 * ms;
        trace[rank].init().counter(0, "FLOPS", 100).enter(0, "solve").counter(end, "FLOPS", 100 + 500 * (rank + 1));
        trace[rank].leave(end, "solve").finalize(end, 80 * ms);
    }
    const auto analysis = trace.analyze();
    ASSERT_EQ(analysis->kernel.path_counters.size(), 1U);
    const PathCounter& counter = analysis->kernel.path_counters[0];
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
    EXPECT_EQ(trace.analyze(settings)->kernel.split_of_path(1400), expected);
}

/// Two ranks compute for 100 ms and meet. `stall` holds rank 1 up for 50 ms, from 20 ms on.
std::vector<Finding> findings_when(const std::function<void(Script&)>& stall, const char* classes = "sched") {
    TraceWriter trace(2);
    trace.add_property(1, "MPIRECORD::KERNEL", classes);
    trace[0].init().number(0, "kernel:cpu", 0).region("solve", 0, 100 * ms);
    trace[1].init().number(0, "kernel:cpu", 3).region("solve", 0, 150 * ms, [&] { stall(trace[1]); });
    trace[0].barrier(100 * ms, 150 * ms).finalize(150 * ms, 150 * ms);
    trace[1].barrier(150 * ms, 150 * ms).finalize(150 * ms, 150 * ms);
    return trace.analyze()->findings.list;
}

void expect_only(const std::vector<Finding>& findings, std::string_view kind, const std::string& words) {
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_EQ(findings[0].kind, kind);
    EXPECT_EQ(findings[0].ranks, std::vector{RankId{1}});
    EXPECT_NEAR(findings[0].cost, 0.1, 1e-6);
    EXPECT_NE(findings[0].message.find(words), std::string::npos) << findings[0].message;
}

void sleep(Script& rank) {
    rank.region("kernel:blocked", 20 * ms, 70 * ms);
}

TEST(KernelFindings, NoiseIsNotTakenForImbalance) {
    const auto preempt = [](Script& rank) { rank.region("kernel:preempted", 20 * ms, 70 * ms); };
    expect_only(findings_when(preempt), "os_noise", "Rank 1 lost 50.0 ms to other processes on core 3");
    expect_only(findings_when([&](Script& rank) {
                    preempt(rank);
                    rank.note(90 * ms, "kernel:ran_instead", "sha256sum (pid 812)", about(20 * ms, 70 * ms, 90 * ms));
                }),
                "os_noise", "to sha256sum (pid 812) on core 3");
    expect_only(findings_when([](Script& rank) { rank.region("kernel:irq:eth0", 20 * ms, 70 * ms); }), "os_noise",
                "the interrupts eth0");
}

TEST(KernelFindings, SleepIsSlowIoOnlyIfSomethingSaysSo) {
    EXPECT_EQ(findings_when(sleep).at(0).kind, "load_imbalance");
    const auto found_in = [](const char* call) {
        return findings_when([=](Script& rank) {
            rank.region("kernel:blocked", 20 * ms, 70 * ms, [&] { rank.note(30 * ms, "kernel:blocked_in", call); });
        });
    };
    EXPECT_EQ(found_in("clock_nanosleep").at(0).kind, "load_imbalance");
    expect_only(found_in("fsync"), "slow_io", "in fsync, all of it");
    expect_only(
        findings_when(
            [](Script& rank) { rank.region("kernel:syscall:pwrite64", 20 * ms, 70 * ms, [&] { sleep(rank); }); },
            "sched,syscalls"),
        "slow_io", "in pwrite64");
    expect_only(findings_when([](Script& rank) {
                    sleep(rank);
                    rank.note(90 * ms, "kernel:block_io", "sda write", about(20 * ms, 70 * ms, 90 * ms));
                }),
                "slow_io", "sda write");
}

TEST(KernelFindings, FaultsAndSystemCallsAreNamed) {
    expect_only(findings_when([](Script& rank) {
                    rank.region("kernel:fault", 20 * ms, 70 * ms,
                                [&] { rank.note(70 * ms, "kernel:page_fault", "fill"); });
                }),
                "page_faults", "1 page fault in fill");
    expect_only(findings_when([](Script& rank) {
                    rank.region("kernel:fault", 20 * ms, 70 * ms, [&] { sleep(rank); })
                        .note(70 * ms, "kernel:major_fault", "load");
                }),
                "major_faults", "1 major page fault in load");
    expect_only(findings_when([](Script& rank) { rank.region("kernel:syscall:munmap", 20 * ms, 70 * ms); }),
                "system_calls", "munmap");
}

TEST(KernelFindings, ManyMigrationsAreReported) {
    const std::vector<Finding> findings = findings_when([](Script& rank) {
        for (Time move = 1; move <= 20; ++move)
            rank.region("kernel:preempted", move * ms, move * ms + 200 * us)
                .number(move * ms + 200 * us, "kernel:cpu", 4 + move % 2);
    });
    EXPECT_EQ(findings.back().kind, "migrations");
    EXPECT_NEAR(findings.back().cost, 0.008, 1e-6);
}

TEST(KernelFindings, YieldingWhileWaitingIsNoNoise) {
    TraceWriter trace(2);
    trace[0].init().region("MPI_Finalize", 1 * ms, 100 * ms,
                           [&] { trace[0].region("kernel:preempted", 2 * ms, 99 * ms); });
    trace[1].init().region("solve", 0, 100 * ms).finalize(100 * ms, 100 * ms);
    const auto analysis = trace.analyze();
    ASSERT_EQ(analysis->findings.list.size(), 1U);
    EXPECT_NE(analysis->findings.list[0].kind, "os_noise");
}

}  // namespace
}  // namespace analyzer
