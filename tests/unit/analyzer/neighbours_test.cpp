// Neighbourhood collectives: who waits for whom in them.
#include <gtest/gtest.h>

#include "analyzer/core/replay/predict.hpp"
#include "synthetic.hpp"

namespace synthetic {
namespace {

using analyzer::WaitKind;

struct Exchange {
    const char* sources;
    Time begin;
    Time end;
    std::uint64_t bytes = 8;
    OTF2_CollectiveOp operation = OTF2_COLLECTIVE_OP_ALLTOALL;
    OTF2_CommRef comm = world;
};

Script& exchange_with_neighbours(Script& script, const Exchange& part) {
    return script.region("MPI_Neighbor_alltoall", part.begin, part.end, [&] {
        OTF2_EvtWriter_MpiCollectiveBegin(script.events(), nullptr, part.begin);
        script.note(part.begin, "mpirecord:sources", part.sources);
        OTF2_EvtWriter_MpiCollectiveEnd(script.events(), nullptr, part.end, part.operation, part.comm,
                                        OTF2_COLLECTIVE_ROOT_NONE, part.bytes, part.bytes);
    });
}

TEST(Neighbours, DelayPassesAlongALineAndIsChargedToItsOrigin) {
    TraceWriter trace(3);
    for (int rank = 0; rank < 3; ++rank) trace[rank].init();
    trace[0].region("solve", 0, 100);
    exchange_with_neighbours(trace[0], {"1", 100, 100});
    exchange_with_neighbours(trace[1], {"0 2", 0, 100});
    exchange_with_neighbours(trace[2], {"1", 0, 0});
    exchange_with_neighbours(trace[0], {"1", 100, 100}).finalize(100, 150);
    exchange_with_neighbours(trace[1], {"0 2", 100, 100}).finalize(100, 150);
    exchange_with_neighbours(trace[2], {"1", 0, 100}).region("write", 100, 150).finalize(150, 150);
    const auto analysis = trace.analyze();
    const analyzer::Summary& summary = analysis->summary;
    EXPECT_EQ(waits(*analysis, WaitKind::late_neighbour), (Times{0, 100, 100}));
    EXPECT_EQ(Times(summary.critical_path.sum.per_rank), (Times{100, 0, 50}));
    EXPECT_GE(share_of(summary.delay.per_region, "solve"), 100);
    EXPECT_EQ(predict(*analysis, {.speedups = {{"solve", 4}}}).predicted, 75);
    EXPECT_TRUE(analysis->anomalies.empty());
}

TEST(Neighbours, PredictionKeepsANeighbourThatWasNotTheLatest) {
    TraceWriter trace(3);
    exchange_with_neighbours(trace[0].init().region("solve", 0, 100), {"", 100, 100}).finalize(100, 150);
    exchange_with_neighbours(trace[1].init(), {"0 2", 0, 100}).region("write", 100, 150).finalize(150, 150);
    exchange_with_neighbours(trace[2].init().region("other", 0, 80), {"", 80, 80}).finalize(80, 150);
    EXPECT_EQ(predict(*trace.analyze(), {.speedups = {{"solve", 4}}}).predicted, 130);
}

TEST(Neighbours, SourcesAreRanksOfTheCommunicatorAndNonsenseAmongThemIsPassedOver) {
    TraceWriter trace(3);
    const OTF2_CommRef reversed = trace.communicator({2, 1, 0});
    exchange_with_neighbours(trace[0], {.sources = "", .begin = 30, .end = 31, .comm = reversed});
    exchange_with_neighbours(trace[1],
                             {.sources = "x  2 -1 2 77 99999999999 1", .begin = 0, .end = 50, .comm = reversed});
    exchange_with_neighbours(trace[2], {.sources = "", .begin = 40, .end = 41, .comm = reversed});
    EXPECT_EQ(waits(*trace.analyze(), WaitKind::late_neighbour), (Times{0, 30, 0}));
}

TEST(Neighbours, SourceWithNothingToSendMayComeAfterTheEnd) {
    TraceWriter trace(3);
    exchange_with_neighbours(trace[0], {"1 2", 0, 25, 8, OTF2_COLLECTIVE_OP_ALLTOALLV});
    exchange_with_neighbours(trace[1], {"", 20, 21, 8, OTF2_COLLECTIVE_OP_ALLTOALLV});
    exchange_with_neighbours(trace[2], {"", 90, 91, 8, OTF2_COLLECTIVE_OP_ALLTOALLV});
    EXPECT_EQ(waits(*trace.analyze(), WaitKind::late_neighbour), (Times{20, 0, 0}));
}

TEST(Neighbours, OnlyALargeMessageWaitsForItsDestination) {
    for (const std::uint64_t bytes : {8, 1 << 20}) {
        TraceWriter trace(2);
        exchange_with_neighbours(trace[0], {"", 0, 50, bytes});
        exchange_with_neighbours(trace[1], {"0", 40, 50, bytes});
        EXPECT_EQ(waits(*trace.analyze(), WaitKind::late_neighbour), (Times{bytes > 8 ? 40 : 0, 0}));
    }
}

TEST(Neighbours, TraceThatDoesNotNameThemSaysSo) {
    TraceWriter trace(2);
    for (const int rank : {0, 1})
        trace[rank].collective("MPI_Neighbor_alltoall", OTF2_COLLECTIVE_OP_ALLTOALL, 20 * rank, 30, {});
    EXPECT_EQ(anomaly_count(*trace.analyze(), "unknown_neighbours"), 2);
}

TEST(Neighbours, BlockedMemberWaitsForItsSourcesAlone) {
    TraceWriter trace(3);
    trace[0].enter(0, "MPI_Neighbor_alltoall");
    OTF2_EvtWriter_MpiCollectiveBegin(trace[0].events(), nullptr, 0);
    trace[0]
        .note(0, "mpirecord:sources", "1")
        .note(50, "mpirecord:awaits", "collective",
              {{"PEER", UINT32_MAX}, {"TAG", UINT32_MAX}, {"COMMUNICATOR", world}});
    trace[1].init().enter(5, "work");
    trace[2].hang(10, "MPI_Recv", "receive", 0, 0);
    const auto analysis = trace.analyze();
    EXPECT_EQ(analysis->endings.blockages.at(0).waits_for, std::vector{analyzer::RankId{1}});
    EXPECT_TRUE(analysis->endings.deadlock.empty());
}

}  // namespace
}  // namespace synthetic
