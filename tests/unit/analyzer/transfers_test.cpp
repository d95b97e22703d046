#include <gtest/gtest.h>

#include "synthetic.hpp"

namespace synthetic {
namespace {

constexpr std::uint64_t megabyte = 1'000'000;

/// Both ranks post a receive, send a megabyte in 100 us, and wait. Rank 1 is 50 us late.
void write_halo(TraceWriter& trace) {
    for (int rank = 0; rank < 2; ++rank) {
        const Time start = 10 * us + rank * 50 * us;
        trace[rank].init().region("work", 0, start).irecv(start, 1, 1 - rank, 0, megabyte);
        trace[rank].send(start, 160 * us, 1 - rank, 0, megabyte).complete("MPI_Wait", 160 * us, 160 * us, {1});
        trace[rank].finalize(160 * us, 170 * us);
    }
}

Time predicted_time(TraceWriter& trace, const analyzer::Scenario& scenario) {
    return predict(*trace.analyze(), scenario).predicted;
}

TEST(Transfers, SharedMemoryTakesTheCopyAndLeavesTheWaiting) {
    TraceWriter together(2), apart(2);
    apart.set_node(1, 1);
    write_halo(together);
    write_halo(apart);
    const analyzer::Prediction prediction = predict(*together.analyze(), {.shared_memory = true});
    EXPECT_EQ(prediction.predicted, 61 * us);
    ASSERT_EQ(prediction.copies.size(), 1U);
    EXPECT_EQ(prediction.copies[0].call_site, "MPI_Send");
    EXPECT_EQ(prediction.copies[0].time, 2 * (99 * us));
    analyzer::Settings settings;
    settings.clocks.method = analyzer::SyncMethod::none;
    EXPECT_EQ(predict(*apart.analyze(settings), {.shared_memory = true}).predicted, 160 * us);
}

TEST(Transfers, PreemptionInACallIsNoCopying) {
    TraceWriter trace(2);
    trace[0].send(0, 0, 1, 0, megabyte);
    trace[1].region("MPI_Recv", 0, 1000 * us, [&] {
        trace[1].region("kernel:preempted", 50 * us, 950 * us);
        OTF2_EvtWriter_MpiRecv(trace[1].events(), nullptr, 1000 * us, 0, world, 0, megabyte);
    });
    const auto analysis = trace.analyze();
    EXPECT_NEAR(predict(*analysis, {.shared_memory = true}).predicted, 901 * us, 1);
    analyzer::Scenario both{.without_noise = true};
    both.shared_memory = true;
    EXPECT_NEAR(predict(*analysis, both).predicted, 1 * us, 1);
}

TEST(Transfers, ALinkCarriesBothDirectionsAtOnce) {
    TraceWriter trace(2);
    write_halo(trace);
    EXPECT_EQ(predicted_time(trace, {.bandwidth = 1e9}), 1061 * us);
    EXPECT_EQ(predicted_time(trace, {.bandwidth = 1e11}), 71 * us);
    EXPECT_EQ(predicted_time(trace, {.shared_memory = true, .bandwidth = 1e9}), 61 * us);
}

TEST(Transfers, EagerMessagesQueueOnTheReceiversLink) {
    TraceWriter trace(2);
    for (Time at = 0; at < 10; ++at) {
        trace[0].send(at, at + 1, 1, 0, 1000);
        trace[1].recv(at + 1, at + 2, 0, 0, 1000);
    }
    EXPECT_NEAR(predicted_time(trace, {.bandwidth = 1e6}), 10 * ms, 20);
}

TEST(Transfers, AnAllreducePassesOverEachLinkAboutTwice) {
    TraceWriter trace(4);
    for (int rank = 0; rank < 4; ++rank)
        trace[rank].collective("MPI_Allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, 0, 200 * us,
                               {.sent = 4 * megabyte, .received = 4 * megabyte});
    EXPECT_EQ(predicted_time(trace, {.bandwidth = 1e9}), 1502 * us);
}

TEST(Overlap, HidesWaitingUntilTheNextCallAndKeepsTheCallsOwnTime) {
    TraceWriter trace(2);
    trace[0].region("first", 0, 400).allreduce(400, 410).region("second", 410, 510).barrier(510, 815);
    trace[1].region("first", 0, 100).allreduce(100, 410).region("second", 410, 810).barrier(810, 815);
    EXPECT_EQ(predicted_time(trace, {.overlapped = {"MPI_Allreduce"}}), 515);
    EXPECT_EQ(predicted_time(trace, {.speedups = {{"second", 10}}, .overlapped = {"MPI_Allreduce"}}), 425);
    EXPECT_EQ(predicted_time(trace, {.latency = 150, .overlapped = {"MPI_Allreduce"}}), 400 + 150 + 10 + 150 + 5);
    EXPECT_THROW(predicted_time(trace, {.overlapped = {"first"}}), analyzer::UnknownCallSite);
}

}  // namespace
}  // namespace synthetic
