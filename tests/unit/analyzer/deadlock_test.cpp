// The time of calls that never returned.
#include <gtest/gtest.h>

#include "otf2writer/names.hpp"
#include "synthetic.hpp"

namespace synthetic {
namespace {

using analyzer::WaitKind;

/// The recording ends at 1000, with the thread still in its call.
void stay_until_the_end(Script& script) {
    script.number(1000, "last seen", 0);
}

void block(Script& script, Time time, const char* call, const char* awaits, int peer = -1) {
    stay_until_the_end(script.init().hang(time, call, awaits, peer, 0));
}

bool opens_with_deadlock(const Analysis& analysis) {
    return !analysis.findings.list.empty() && analysis.findings.list[0].kind == "deadlock";
}

TEST(Deadlock, EveryCycleAndAllWhoWaitForOneAreInIt) {
    TraceWriter trace(7);
    for (int rank = 0; rank < 4; ++rank) block(trace[rank], 100 * rank, "MPI_Recv", "receive", rank ^ 1);
    block(trace[4], 400, "MPI_Ssend", "send", 3);
    block(trace[5], 500, "MPI_Recv", "receive", 6);
    stay_until_the_end(trace[6].init().enter(0, "work"));
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, WaitKind::deadlock), (Times{1000, 900, 800, 700, 600, 0, 0}));
    EXPECT_EQ(waits(*analysis, WaitKind::unfinished), (Times{0, 0, 0, 0, 0, 500, 0}));
    EXPECT_EQ(analysis->summary.communicating, 0);
    ASSERT_TRUE(opens_with_deadlock(*analysis));
    EXPECT_DOUBLE_EQ(analysis->findings.list[0].cost, 4000e-9);
}

TEST(Deadlock, ComesFirstEvenIfItCostLittle) {
    TraceWriter trace(2);
    trace[0].init().region("solve", 0, 990).barrier(990, 990);
    trace[1].init().barrier(0, 990);
    for (const int rank : {0, 1}) stay_until_the_end(trace[rank].hang(999, "MPI_Recv", "receive", 1 - rank, 0));
    const auto analysis = trace.analyze();
    EXPECT_TRUE(opens_with_deadlock(*analysis));
    EXPECT_EQ(analysis->findings.list.size(), 2);

    analyzer::Settings before;
    before.window.to = 995;
    EXPECT_FALSE(opens_with_deadlock(*trace.analyze(before)));
}

TEST(Deadlock, PreemptionInsideItIsNoNoiseAndItsTimeIsNoTransfer) {
    TraceWriter trace(2);
    for (const int rank : {0, 1}) {
        trace.add_property(rank, otf2writer::names::rank_property::kernel, "sched");
        stay_until_the_end(
            trace[rank].init().hang(10, "MPI_Recv", "receive", 1 - rank, 0).region("kernel:preempted", 20, 900));
    }
    const auto analysis = trace.analyze();
    EXPECT_TRUE(opens_with_deadlock(*analysis));
    EXPECT_EQ(analysis->findings.list.size(), 1);
    EXPECT_DOUBLE_EQ(analysis->efficiency.transfer, 1);
}

TEST(Deadlock, RankInFinalizeWillNeverSendUnlessItsSendsWereLeftOut) {
    for (const bool filtered : {false, true}) {
        TraceWriter trace(2);
        if (filtered) trace.add_property(1, otf2writer::names::rank_property::excluded, "MPI_Send");
        block(trace[0], 100, "MPI_Recv", "receive", 1);
        stay_until_the_end(trace[1].init().enter(200, "MPI_Finalize"));
        const auto analysis = trace.analyze();
        EXPECT_EQ(waits(*analysis, filtered ? WaitKind::unfinished : WaitKind::deadlock), (Times{900, 800}));
        EXPECT_EQ(opens_with_deadlock(*analysis), !filtered);
    }
}

TEST(Deadlock, ReceivesFromAnySourceAreOneOnlyIfNoThreadIsLeftToSend) {
    for (const bool is_listener : {false, true}) {
        TraceWriter trace(2);
        block(trace[0], 0, "MPI_Recv", "receive");
        if (is_listener) stay_until_the_end(trace[1].init().enter(0, "work"));
        block(trace.thread(1, is_listener ? 1 : 0), 0, "MPI_Recv", "receive");
        EXPECT_EQ(opens_with_deadlock(*trace.analyze()), !is_listener);
    }
}

TEST(Deadlock, MembersThatCallDifferentCollectivesAreInOne) {
    for (const std::string other : {"MPI_Allreduce", "MPI_Barrier"}) {
        TraceWriter trace(2);
        block(trace[0], 0, "MPI_Barrier", "collective");
        block(trace[1], 100, other.c_str(), "collective");
        const auto analysis = trace.analyze();
        EXPECT_EQ(waits(*analysis, WaitKind::deadlock), other == "MPI_Barrier" ? (Times{0, 0}) : (Times{1000, 900}));
        EXPECT_EQ(waits(*analysis, WaitKind::unfinished), (Times{0, 0}));
    }
}

}  // namespace
}  // namespace synthetic
