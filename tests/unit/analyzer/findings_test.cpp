#include <gtest/gtest.h>

#include "synthetic.hpp"

namespace synthetic {
namespace {

using analyzer::Finding;

/// Ten rounds in which each rank works for `work(rank, round)` in each of the regions, and then all meet.
void write_rounds(TraceWriter& trace, int ranks, const std::function<Time(int, int)>& work,
                  const std::vector<std::string>& regions = {"work"}) {
    Time now = 0;
    for (int round = 0; round < 10; ++round) {
        Time last = now;
        for (int rank = 0; rank < ranks; ++rank)
            last = std::max(last, now + work(rank, round) * static_cast<Time>(regions.size()));
        for (int rank = 0; rank < ranks; ++rank) {
            Time time = now;
            for (const std::string& region : regions) {
                trace[rank].region(region, time, time + work(rank, round));
                time += work(rank, round);
            }
            trace[rank].allreduce(time, last + us);
        }
        now = last + us;
    }
}

std::vector<int> ranks_of(const Finding& finding) {
    std::vector<int> ranks;
    ranks.reserve(finding.ranks.size());
    for (const analyzer::RankId rank : finding.ranks) ranks.push_back(static_cast<int>(rank));
    return ranks;
}

/// "kind/variant in where" for each.
std::vector<std::string> found(const Analysis& analysis) {
    std::vector<std::string> all;
    all.reserve(analysis.findings.list.size());
    for (const Finding& finding : analysis.findings.list) {
        all.push_back(std::string(finding.kind) + (finding.variant.empty() ? "" : "/") + std::string(finding.variant) +
                      " in " + finding.where);
    }
    return all;
}

using Names = std::vector<std::string>;

TEST(Findings, EvenWorkIsHealthy) {
    TraceWriter trace(4);
    write_rounds(trace, 4, [](int rank, int) { return 10 * ms + rank * 50 * us; });
    const auto analysis = trace.analyze();
    EXPECT_EQ(found(*analysis), Names{});
    EXPECT_TRUE(analysis->findings.healthy);
}

TEST(Findings, SmallLossLeavesAnEfficientRunHealthy) {
    TraceWriter trace(4);
    write_rounds(trace, 4, [](int rank, int) { return rank == 0 ? 104 * ms : 100 * ms; });
    EXPECT_TRUE(trace.analyze()->findings.healthy);
}

TEST(Findings, LateStartIsNotTheFaultOfTheFirstCode) {
    TraceWriter trace(2);
    trace[0].barrier(0, 50 * ms).region("work", 50 * ms, 100 * ms);
    trace[1].region("greet", 50 * ms - us, 50 * ms).barrier(50 * ms, 50 * ms).region("work", 50 * ms, 100 * ms);
    EXPECT_EQ(found(*trace.analyze()), Names{});
}

TEST(Findings, OneBusyRankIsStaticImbalanceWithItsWorstRound) {
    TraceWriter trace(4);
    write_rounds(trace, 4, [](int rank, int round) { return rank != 2 ? 10 * ms : round == 1 ? 40 * ms : 20 * ms; });
    const auto analysis = trace.analyze();
    ASSERT_EQ(found(*analysis), Names{"load_imbalance/static in work"});
    const Finding& finding = analysis->findings.list[0];
    EXPECT_NEAR(finding.cost, 3 * 0.12, 1e-9);
    EXPECT_EQ(ranks_of(finding), std::vector{2});
    EXPECT_EQ(finding.worst.rank, analyzer::RankId{2});
    EXPECT_EQ(finding.worst.interval, (analyzer::Interval{20 * ms, 60 * ms + us}));
    EXPECT_FALSE(analysis->findings.healthy);
}

TEST(Findings, ImbalanceThatRotatesIsFoundThoughTheTotalsAreEqual) {
    TraceWriter trace(5);
    write_rounds(trace, 5, [](int rank, int round) { return round % 5 == rank ? 30 * ms : 10 * ms; });
    const auto analysis = trace.analyze();
    EXPECT_EQ(found(*analysis), Names{"load_imbalance/rotating in work"});
    EXPECT_DOUBLE_EQ(analysis->efficiency.load_balance, 1);
    EXPECT_DOUBLE_EQ(analysis->efficiency.serialization, 14.0 / 30);
}

TEST(Findings, RanksThatTakeTurnsAreSerialized) {
    TraceWriter trace(5);
    write_rounds(trace, 5, [](int rank, int round) { return round % 5 == rank ? 30 * ms : 0; });
    EXPECT_EQ(found(*trace.analyze()), Names{"serialization/turns in work"});
}

TEST(Findings, WorkOfOneRankAloneIsASerialPart) {
    TraceWriter trace(3);
    trace[0].region("read_input", 0, 50 * ms).barrier(50 * ms, 50 * ms);
    for (const int rank : {1, 2}) trace[rank].barrier(0, 50 * ms);
    for (const int rank : {0, 1, 2}) trace[rank].region("work", 50 * ms, 100 * ms);
    EXPECT_EQ(found(*trace.analyze()), Names{"serialization/serial_part in read_input"});
}

TEST(Findings, SlowNodeTakesTheWaitingThatWouldBeImbalance) {
    TraceWriter trace(6);
    for (int rank = 0; rank < 6; ++rank) trace.set_node(rank, rank / 2);
    write_rounds(trace, 6, [](int rank, int) { return rank / 2 == 1 ? 13 * ms : 10 * ms; }, {"forces", "update"});
    const auto analysis = trace.analyze();
    ASSERT_EQ(analysis->findings.list.size(), 1);
    const Finding& finding = analysis->findings.list[0];
    EXPECT_EQ(finding.kind, "slow_node");
    EXPECT_EQ(ranks_of(finding), (std::vector{2, 3}));
    EXPECT_NEAR(finding.cost, 6 * 0.06, 1e-3);
}

TEST(Findings, WorkThatGrowsWithTheRankIsNoSlowNode) {
    TraceWriter trace(4);
    for (int rank = 0; rank < 4; ++rank) trace.set_node(rank, rank / 2);
    write_rounds(trace, 4, [](int rank, int) { return (5 + 10 * rank) * ms; });
    EXPECT_EQ(found(*trace.analyze()), Names{"load_imbalance/static in work"});
}

TEST(Findings, LateReceiverIsOneOnlyIfNoAnswerIsAwaited) {
    TraceWriter one_way(2);
    one_way[0].send(0, 21 * ms, 1, 0, 1 << 20);
    one_way[1].region("work", 0, 20 * ms).recv(20 * ms, 21 * ms, 0, 0, 1 << 20);
    EXPECT_EQ(found(*one_way.analyze()), Names{"late_receiver in work"});

    TraceWriter exchange(2);
    exchange[0].send(0, 21 * ms, 1, 0, 1 << 20).recv(21 * ms, 21 * ms, 1, 0, 1 << 20);
    exchange[1].region("work", 0, 20 * ms).recv(20 * ms, 21 * ms, 0, 0, 1 << 20).send(21 * ms, 21 * ms, 0, 0, 1 << 20);
    EXPECT_EQ(found(*exchange.analyze()), Names{"load_imbalance/static in work"});
}

TEST(Findings, OrderIsWrongOnlyIfTheEarlierMessageIsLeftForAnotherCall) {
    for (const bool together : {false, true}) {
        TraceWriter trace(2);
        trace[0].send(0, 0, 1, 1).region("work", 0, 20 * ms).send(20 * ms, 20 * ms, 1, 2);
        if (together) {
            trace[1].irecv(0, 1, 0, 2).irecv(0, 2, 0, 1).complete("MPI_Waitall", 0, 20 * ms, {1, 2});
        } else {
            trace[1].recv(0, 20 * ms, 0, 2).recv(20 * ms, 20 * ms, 0, 1);
        }
        EXPECT_EQ(found(*trace.analyze()),
                  Names{together ? "load_imbalance/static in work" : "wrong_order in MPI_Recv"});
    }
}

TEST(Findings, SpinningIsPollingAndNamesWhatItWaitsFor) {
    TraceWriter trace(2);
    trace[0].region("work", 0, 20 * ms).send(20 * ms, 20 * ms, 1);
    trace[1].irecv(0, 1, 0);
    for (Time time = 0; time < 20 * ms; time += ms) trace[1].region("MPI_Test", time, time + ms);
    trace[1].complete("MPI_Test", 20 * ms, 20 * ms + 1, {1});
    const auto analysis = trace.analyze();
    ASSERT_EQ(found(*analysis), Names{"polling in MPI_Test"});
    EXPECT_NEAR(analysis->findings.list[0].cost, 0.02, 1e-6);
    EXPECT_NE(analysis->findings.list[0].message.find("work on rank 0"), std::string::npos);
}

TEST(Findings, ManyMessagesAreTinyOnlyIfTheyAreSmall) {
    for (const std::uint64_t bytes : {8, 1 << 20}) {
        TraceWriter trace(2);
        for (Time time = 0; time < ms; time += us) {
            trace[0].send(time, time + us, 1, 0, bytes);
            trace[1].recv(time, time + us, 0, 0, bytes);
        }
        const auto analysis = trace.analyze();
        ASSERT_FALSE(analysis->findings.list.empty());
        EXPECT_EQ(analysis->findings.list[0].kind, bytes == 8 ? "tiny_messages" : "communication");
        double cost = 0;
        for (const Finding& finding : analysis->findings.list) cost += finding.cost;
        EXPECT_LE(cost, 0.002 + 1e-9);
    }
}

TEST(Findings, SamplesNameTheFunctionThatOnlyTheLateRankRuns) {
    TraceWriter trace(2);
    trace.claim_mpirecord();
    for (const int rank : {0, 1}) trace.add_property(rank, "MPIRECORD::SAMPLE_PERIOD", "1000000");
    for (Time time = 0; time < 30; ++time) {
        if (time < 20) trace[0].note(time * ms, "kernel:sample", "common");
        trace[1].note(time * ms, "kernel:sample", time < 20 ? "common" : "extra");
    }
    trace[0].barrier(20 * ms, 30 * ms);
    trace[1].barrier(30 * ms, 30 * ms);
    EXPECT_EQ(found(*trace.analyze()), Names{"load_imbalance/static in extra"});
}

TEST(Efficiency, FactorsLeaveOutWhatLiesBeforeInitAndAfterFinalize) {
    TraceWriter trace(2);
    trace[0].region("setup", 0, 50).init(50, 100).region("work", 100, 160).send(160, 161, 1).finalize(161, 210);
    trace[1].region("setup", 0, 50).init(50, 100).recv(100, 180, 0).region("work", 180, 200).finalize(200, 210);
    trace[1].region("cleanup", 210, 500);
    const analyzer::Efficiency efficiency = trace.analyze()->efficiency;
    EXPECT_DOUBLE_EQ(efficiency.parallel, 0.4);
    EXPECT_DOUBLE_EQ(efficiency.load_balance, 40.0 / 60);
    EXPECT_DOUBLE_EQ(efficiency.communication, 0.6);
    EXPECT_DOUBLE_EQ(efficiency.serialization, 60.0 / 80);
    EXPECT_DOUBLE_EQ(efficiency.transfer, 0.8);
}

TEST(Efficiency, SectionHoldsItsCalleesAndCountsOnceWhenNestedInItself) {
    TraceWriter trace(2);
    trace[0].enter(0, "section").region("section", 0, 30 * ms).barrier(30 * ms, 30 * ms).leave(30 * ms, "section");
    trace[1].enter(0, "section").region("work", 0, 10 * ms).barrier(10 * ms, 30 * ms).leave(30 * ms, "section");
    for (const int rank : {0, 1}) trace[rank].region("work", 30 * ms, 70 * ms);
    const std::vector<analyzer::Section> sections = trace.analyze()->efficiency.sections;
    ASSERT_EQ(sections.size(), 1);
    EXPECT_EQ(sections[0].visits, 3);
    EXPECT_NEAR(sections[0].mean, 0.03, 1e-12);
    EXPECT_NEAR(sections[0].imbalance, 0.01, 1e-12);
    EXPECT_NEAR(sections[0].speedup_bound, 120.0 / 30, 1e-9);
}

TEST(Traffic, CountsByWorldRankAndSizeInsideTheWindow) {
    TraceWriter trace(3);
    const OTF2_CommRef reversed = trace.communicator({2, 1, 0});
    trace[0].send(0, 1, 1, 0, 999).send(10, 11, 0, 0, 0, reversed).send(12, 13, 2, 0, 4).send(14, 15, 1, 0, 7);
    trace[1].recv(20, 21, 0, 0, 999).recv(21, 22, 0, 0, 7);
    trace[2].recv(20, 21, 2, 0, 0, reversed).recv(21, 22, 0, 0, 4);
    analyzer::Settings settings;
    settings.window.from = 5;
    const analyzer::Traffic traffic = trace.analyze(settings)->traffic;
    using Rows = std::vector<std::array<std::uint64_t, 4>>;
    Rows matrix;
    Rows sizes;
    for (const auto& flow : traffic.matrix)
        matrix.push_back({number(flow.sender), number(flow.receiver), flow.messages, flow.bytes});
    for (const auto& size : traffic.sizes) sizes.push_back({size.least, size.most, size.messages, size.bytes});
    EXPECT_EQ(matrix, (Rows{{0, 1, 1, 7}, {0, 2, 2, 4}}));
    EXPECT_EQ(sizes, (Rows{{0, 0, 1, 0}, {4, 7, 2, 11}}));
}

}  // namespace
}  // namespace synthetic
