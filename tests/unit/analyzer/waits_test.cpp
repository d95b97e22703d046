#include <gtest/gtest.h>

#include <fstream>

#include "support/file.hpp"
#include "synthetic.hpp"

namespace synthetic {
namespace {

using enum analyzer::WaitKind;

Times on_path(const Analysis& analysis) {
    return analysis.summary.critical_path.sum.per_rank;
}

TEST(Waits, ReceiveWaitsUntilTheSendIsEntered) {
    TraceWriter trace(2);
    trace[0].init().region("work", 0, 70).send(70, 72, 1).finalize(72, 100);
    trace[1].init().recv(10, 75, 0).finalize(90, 100);
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, late_sender), (Times{0, 60}));
    EXPECT_EQ(waits(*analysis, wait_at_finalize), (Times{18, 0}));
    EXPECT_EQ(on_path(*analysis), (Times{70, 20}));
}

TEST(Waits, SendWaitsOnlyIfTheReceiveIsPostedWhileItLasts) {
    TraceWriter trace(2);
    trace[0].send(10, 55, 1).send(60, 61, 1);
    trace[1].recv(50, 55, 0).recv(90, 91, 0);
    EXPECT_EQ(waits(*trace.analyze(), late_receiver), (Times{40, 0}));
}

TEST(Waits, WaitallTakesItsLongestLateSenderAndThenNoLateReceiver) {
    TraceWriter trace(4);
    trace[0].irecv(0, 1, 1).irecv(0, 2, 2).isend(0, 3, 3).complete("MPI_Waitall", 10, 100, {1, 2, 3});
    trace[1].send(30, 31, 0);
    trace[2].send(50, 51, 0);
    trace[3].recv(90, 91, 0);
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, late_sender), (Times{40, 0, 0, 0}));
    EXPECT_EQ(waits(*analysis, late_receiver), (Times{0, 0, 0, 0}));
}

TEST(Waits, ReceivesMatchInTheOrderOfTheirPosting) {
    TraceWriter trace(2);
    trace[0].send(20, 21, 1).send(80, 81, 1);
    trace[1].irecv(0, 1, 0).irecv(1, 2, 0).complete("MPI_Wait", 10, 85, {2}).complete("MPI_Wait", 85, 86, {1});
    EXPECT_EQ(waits(*trace.analyze(), late_sender), (Times{0, 70}));
}

TEST(Waits, MessageThatOvertakesIsInTheWrongOrder) {
    TraceWriter trace(2);
    trace[0].send(0, 1, 1, 7).send(50, 51, 1, 8);
    trace[1].recv(10, 52, 0, 8).recv(52, 53, 0, 7);
    EXPECT_EQ(trace.analyze()->profile.waits.at(0).wrong_order, 40);
}

/// Three ranks that begin at 10, 40 and 25.
Times collective_waits(OTF2_CollectiveOp operation, analyzer::WaitKind kind, const std::vector<Script::Part>& parts) {
    TraceWriter trace(3);
    const Times begins{10, 40, 25};
    for (int rank = 0; rank < 3; ++rank)
        trace[rank].collective("MPI_Collective", operation, begins[rank], 50, parts[rank % parts.size()]);
    return waits(*trace.analyze(), kind);
}

TEST(Waits, EachCollectiveWaitsForThoseThatItNeeds) {
    const Script::Part silent{.sent = 0, .received = 0};
    EXPECT_EQ(collective_waits(OTF2_COLLECTIVE_OP_BARRIER, wait_at_barrier, {silent}), (Times{30, 0, 15}));
    EXPECT_EQ(collective_waits(OTF2_COLLECTIVE_OP_ALLREDUCE, wait_at_nxn, {{}}), (Times{30, 0, 15}));
    EXPECT_EQ(collective_waits(OTF2_COLLECTIVE_OP_ALLREDUCE, wait_at_nxn, {silent}), (Times{0, 0, 0}));
    EXPECT_EQ(collective_waits(OTF2_COLLECTIVE_OP_ALLTOALLV, wait_at_nxn, {{}, silent, {}}), (Times{15, 0, 0}));
    EXPECT_EQ(collective_waits(OTF2_COLLECTIVE_OP_BCAST, late_broadcast, {{.root = 2}}), (Times{15, 0, 0}));
    EXPECT_EQ(collective_waits(OTF2_COLLECTIVE_OP_REDUCE, early_reduce, {{.root = 0}}), (Times{30, 0, 0}));
    EXPECT_EQ(collective_waits(OTF2_COLLECTIVE_OP_SCAN, early_scan, {{}}), (Times{0, 0, 15}));
    EXPECT_EQ(collective_waits(OTF2_COLLECTIVE_OP_CREATE_HANDLE, wait_at_nxn, {{}}), (Times{0, 0, 0}));
}

TEST(Waits, NeighbourhoodCollectiveDoesNotJoinAllMembers) {
    TraceWriter trace(2);
    for (const int rank : {0, 1})
        trace[rank]
            .collective("MPI_Neighbor_alltoall", OTF2_COLLECTIVE_OP_ALLTOALL, 20 * rank, 30, {})
            .barrier(40 + 5 * rank, 50);
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, wait_at_nxn), (Times{0, 0}));
    EXPECT_EQ(waits(*analysis, wait_at_barrier), (Times{5, 0}));
}

TEST(Waits, PeersAndRootsAreRanksOfTheirCommunicator) {
    TraceWriter trace(3);
    const OTF2_CommRef reversed = trace.communicator({2, 1, 0});
    const OTF2_CommRef between = trace.communicator({0}, {2, 1});
    const auto broadcast = [&](int rank, Time begin, std::uint32_t root) {
        trace[rank].collective("MPI_Bcast", OTF2_COLLECTIVE_OP_BCAST, begin, 200,
                               {root, 8, rank == 0 ? 8U : 0U, between});
    };
    trace[2].send(30, 31, 2, 0, 8, reversed);
    trace[0].recv(10, 32, 0, 0, 8, reversed).recv(40, 62, 1, 0, 8, between);
    trace[1].send(60, 61, 0, 0, 8, between);
    broadcast(0, 100, 1);
    broadcast(1, 130, OTF2_COLLECTIVE_ROOT_SELF);
    broadcast(2, 170, OTF2_COLLECTIVE_ROOT_THIS_GROUP);
    trace[0].barrier(230, 300, between);
    trace[1].barrier(210, 300, between);
    trace[2].barrier(250, 300, between);
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, late_sender), (Times{40, 0, 0}));
    EXPECT_EQ(waits(*analysis, late_broadcast), (Times{30, 0, 0}));
    EXPECT_EQ(waits(*analysis, wait_at_barrier), (Times{20, 20, 0}));
}

TEST(Waits, WaitOnANonblockingCollectiveIsFiledAsCollective) {
    TraceWriter trace(2);
    for (const int rank : {0, 1}) {
        const Time start = 50 * rank;
        trace[rank]
            .icollective(start, 1, "MPI_Iallreduce", OTF2_COLLECTIVE_OP_ALLREDUCE)
            .barrier(start, start, trace.communicator({static_cast<std::uint64_t>(rank)}));
        trace[rank].complete("MPI_Wait", start + 10, 70, {1});
    }
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, nonblocking_collective), (Times{40, 0}));
    EXPECT_EQ(waits(*analysis, late_sender), (Times{0, 0}));
    EXPECT_EQ(on_path(*analysis), (Times{20, 0}));
}

// libotf2 3.0 cannot write these records, so older ones with the same fields get the codes that libotf2 3.2 writes.
TEST(Waits, MatchedProbesOfNewerTracesTakeTheirMessagesInTheOrderOfProbing) {
    TraceWriter trace(2);
    trace[0].send(60, 61, 1, 5, 100).send(90, 91, 1, 5, 23);
    OTF2_EvtWriter* const events = trace[1].events();
    const auto pair = [&](Time time, int first, int second) {
        OTF2_EvtWriter_ParameterUnsignedInt(events, nullptr, time, first, second);
    };
    trace[1].region("MPI_Mprobe", 10, 62, [&] { OTF2_EvtWriter_MpiSend(events, nullptr, 62, 0, world, 5, 0x71); });
    trace[1].region("MPI_Mprobe", 70, 92, [&] { OTF2_EvtWriter_MpiSend(events, nullptr, 92, 0, world, 5, 0x72); });
    trace[1].region("MPI_Imrecv", 93, 94, [&] { pair(93, 0x71, 0x73); });
    trace[1].region("MPI_Mrecv", 95, 96, [&] { pair(96, 0x72, 23); });
    trace[1].region("MPI_Wait", 97, 98, [&] { pair(98, 0x73, 100); });
    trace.finish();
    std::string bytes = support::read_file(trace.event_file(1));
    for (const auto& [start, code] : {std::pair("\x0e\x06", 89),
                                      {"\x0e\x06", 89},
                                      {"\x22\x04\x01\x71", 91},
                                      {"\x22\x04\x01\x72", 90},
                                      {"\x22\x04\x01\x73", 92}})
        bytes.at(bytes.find(start)) = static_cast<char>(code);
    std::ofstream(trace.event_file(1)) << bytes;

    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, wait_in_probe), (Times{0, 70}));
    EXPECT_EQ(analysis->messages.matched, 2);
    EXPECT_EQ(analysis->messages.bytes, 123);
    EXPECT_EQ(analysis->messages.unmatched_sends + analysis->messages.unmatched_receives, 0);
}

TEST(Waits, ProbeWaitsForTheMessageThatItFinds) {
    for (const bool from_mpirecord : {false, true}) {
        TraceWriter trace(2);
        if (from_mpirecord) trace.claim_mpirecord();
        trace[0].send(60, 61, 1, 5);
        trace[1].region("MPI_Probe", 10, 62, [&] {
            if (from_mpirecord)
                trace[1].note(62, "mpirecord:probed", "receive", {{"PEER", 0}, {"TAG", 5}, {"COMMUNICATOR", world}});
        });
        trace[1].recv(63, 64, 0, 5);
        const auto analysis = trace.analyze();
        EXPECT_EQ(waits(*analysis, wait_in_probe), (Times{0, 50}));
        EXPECT_EQ(analysis->messages.matched, 1);
    }
}

TEST(Waits, SpinningLeadsThePathToTheSenderButPollingBetweenWorkDoesNot) {
    for (const Time pause : {1 * us, 500 * us}) {
        TraceWriter trace(2);
        const Time period = pause + 9 * us;
        trace[0].region("work", 0, 10 * period - pause).send(10 * period - pause, 10 * period - pause, 1);
        trace[1].irecv(0, 1, 0);
        for (int poll = 0; poll < 10; ++poll) trace[1].region("MPI_Test", poll * period, poll * period + 9 * us);
        trace[1].complete("MPI_Test", 10 * period, 10 * period + us, {1});
        const auto analysis = trace.analyze();
        const bool spins = pause == 1 * us;
        EXPECT_EQ(waits(*analysis, polling), (Times{0, 90 * us}));
        EXPECT_EQ(on_path(*analysis)[0], spins ? 99 * us : 0);
        EXPECT_EQ(share_of(analysis->summary.delay.per_region, "work"), spins ? 90 * us : 0);
    }
}

TEST(Waits, RunOfPollsCountsItsCallsAndGivesTheRestToItsCaller) {
    TraceWriter trace(1);
    OTF2_AttributeList* attributes = OTF2_AttributeList_New();
    OTF2_AttributeList_AddUint64(attributes, trace.attribute("CALL_COUNT"), 1000);
    OTF2_AttributeList_AddUint64(attributes, trace.attribute("CALL_TIME"), 30);
    trace[0].enter(0, "main").enter(0, "MPI_Iprobe").leave(100, "MPI_Iprobe", attributes).leave(100, "main");
    OTF2_AttributeList_Delete(attributes);
    const auto analysis = trace.analyze();
    const analyzer::Summary& summary = analysis->summary;
    EXPECT_EQ(waits(*analysis, polling), Times{30});
    EXPECT_EQ(summary.calls.at(0).count, 1000);
    EXPECT_EQ(summary.calls.at(0).time, 30);
    EXPECT_EQ(share_of(summary.critical_path.per_region, "main"), 70);
}

TEST(Waits, FenceWaitsForAllMembersUnlessItReturnsFirst) {
    TraceWriter trace(2);
    const OTF2_RmaWinRef window = trace.window();
    const auto fence = [&](int rank, Time begin, Time end) {
        trace[rank].region("MPI_Win_fence", begin, end, [&] {
            OTF2_EvtWriter_RmaCollectiveBegin(trace[rank].events(), nullptr, begin);
            OTF2_EvtWriter_RmaCollectiveEnd(trace[rank].events(), nullptr, end, OTF2_COLLECTIVE_OP_BARRIER,
                                            OTF2_RMA_SYNC_LEVEL_PROCESS, window, OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
        });
    };
    fence(0, 0, 2);
    fence(1, 10, 12);
    fence(0, 20, 60);
    fence(1, 55, 60);
    EXPECT_EQ(waits(*trace.analyze(), rma_wait), (Times{35, 0}));
}

TEST(Waits, AccessEpochWaitsForThePostAndExposureForTheComplete) {
    for (const bool blocks_in_start : {true, false}) {
        TraceWriter trace(2);
        const OTF2_RmaWinRef window = trace.window();
        const auto synchronize = [&](int rank, const char* name, Time begin, Time end) {
            const OTF2_GroupRef peer = trace.group({rank == 0 ? 1U : 0U});
            trace[rank].region(name, begin, end, [&] {
                OTF2_EvtWriter_RmaGroupSync(trace[rank].events(), nullptr, end, OTF2_RMA_SYNC_LEVEL_PROCESS, window,
                                            peer);
            });
        };
        synchronize(0, "MPI_Win_start", 0, blocks_in_start ? 31 : 1);
        synchronize(0, "MPI_Win_complete", blocks_in_start ? 80 : 5, 81);
        synchronize(1, "MPI_Win_post", 30, 31);
        synchronize(1, "MPI_Win_wait", 40, 82);
        EXPECT_EQ(waits(*trace.analyze(), rma_wait), blocks_in_start ? (Times{30, 40}) : (Times{25, 0}));
    }
}

TEST(Waits, LockWaitsForAnotherHolderUnlessBothShare) {
    for (const OTF2_LockType type : {OTF2_LOCK_EXCLUSIVE, OTF2_LOCK_SHARED}) {
        TraceWriter trace(3);
        const OTF2_RmaWinRef window = trace.window();
        const auto hold = [&](int rank, OTF2_LockType own_type, Time asked, Time granted, Time released) {
            OTF2_EvtWriter* events = trace[rank].events();
            trace[rank].region("MPI_Win_lock", asked, granted, [&] {
                OTF2_EvtWriter_RmaRequestLock(events, nullptr, asked, window, 2, 0, own_type);
                OTF2_EvtWriter_RmaAcquireLock(events, nullptr, granted, window, 2, 0, own_type);
            });
            trace[rank].region("MPI_Win_unlock", released, released + 1,
                               [&] { OTF2_EvtWriter_RmaReleaseLock(events, nullptr, released + 1, window, 2, 0); });
        };
        hold(0, type, 0, 1, 50);
        hold(1, OTF2_LOCK_SHARED, 10, 52, 60);
        EXPECT_EQ(waits(*trace.analyze(), rma_wait), (Times{0, type == OTF2_LOCK_EXCLUSIVE ? 40 : 0, 0}));
    }
}

TEST(Waits, OnlyCollectiveFileCallsWaitForOthers) {
    TraceWriter trace(2);
    for (const int rank : {0, 1}) {
        const OTF2_IoHandleRef file = trace.file();
        for (const Time base : {0, 100}) {
            const Time begin = base + 30 * rank;
            trace[rank].region("MPI_File_write_all", begin, base + 50, [&] {
                OTF2_EvtWriter_IoOperationBegin(
                    trace[rank].events(), nullptr, begin, file, OTF2_IO_OPERATION_MODE_WRITE,
                    base == 0 ? OTF2_IO_OPERATION_FLAG_COLLECTIVE : OTF2_IO_OPERATION_FLAG_NONE, 8, 1);
                OTF2_EvtWriter_IoOperationComplete(trace[rank].events(), nullptr, base + 50, file, 8, 1);
            });
        }
    }
    EXPECT_EQ(waits(*trace.analyze(), io_wait), (Times{30, 0}));
}

TEST(Waits, RequestMayCompleteOnAnotherThread) {
    TraceWriter trace(2);
    trace[0].init().region("work", 0, 60).send(60, 61, 1).finalize(61, 100);
    trace[1].init().irecv(5, 1, 0).finalize(70, 100);
    trace.thread(1, 1).complete("MPI_Wait", 10, 62, {1});
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, late_sender), (Times{0, 50}));
    EXPECT_TRUE(analysis->anomalies.empty());
}

TEST(Waits, KernelRegionsAndCallbacksDoNotSplitACall) {
    TraceWriter trace(2);
    trace[0].region("work", 0, 90, [&] { trace[0].region("kernel:preempted", 10, 30); }).send(90, 91, 1);
    trace[1].region("MPI_Recv", 0, 95, [&] {
        trace[1]
            .region("kernel:blocked", 5, 40, [&] { trace[1].region("kernel:irq:timer", 6, 7); })
            .region("callback", 50, 60);
        OTF2_EvtWriter_MpiRecv(trace[1].events(), nullptr, 95, 0, world, 0, 8);
    });
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, late_sender), (Times{0, 90}));
    EXPECT_EQ(share_of(analysis->summary.critical_path.per_region, "work"), 90);
    const analyzer::KernelSpan inner = analysis->trace.ranks[1].threads[0].kernel_spans.at(1);
    EXPECT_EQ((Times{inner.begin, inner.end, inner.depth}), (Times{6, 7, 1}));
}

TEST(Delay, WaitingThatIsPassedOnGoesBackToItsFirstCause) {
    TraceWriter trace(3);
    trace[0].region("compute", 0, 10).region("stall", 10, 110).send(110, 110, 1);
    trace[1].region("compute", 0, 10).recv(10, 110, 0).region("pack", 110, 130).send(130, 130, 2);
    trace[2].region("compute", 0, 10).recv(10, 130, 1);
    const auto analysis = trace.analyze();
    const analyzer::DelaySummary& delay = analysis->summary.delay;
    EXPECT_EQ(share_of(delay.per_region, "stall"), 200);
    EXPECT_EQ(share_of(delay.per_region, "pack"), 20);
    EXPECT_EQ(delay.sum.per_rank, (Times{200, 20, 0}));
    EXPECT_EQ((Times{delay.short_term, delay.long_term, delay.unexplained}), (Times{120, 100, 0}));
}

TEST(Delay, OnlyWorkSinceTheLastMeetingIsCompared) {
    TraceWriter trace(3);
    trace[0].region("first", 0, 500).barrier(500, 500).barrier(500, 540);
    trace[1].barrier(0, 500).barrier(500, 540);
    trace[2].region("early", 0, 400).barrier(400, 500).region("a", 500, 530).region("b", 530, 540).barrier(540, 540);
    const auto analysis = trace.analyze();
    const analyzer::Shares& costs = analysis->summary.delay.per_region;
    EXPECT_EQ((Times{share_of(costs, "first"), share_of(costs, "early"), share_of(costs, "a"), share_of(costs, "b")}),
              (Times{600, 0, 60, 20}));
}

TEST(Delay, LongIntervalsGiveTheSameSharesAsShortOnes) {
    TraceWriter trace(2);
    constexpr Time rounds = 3000;
    for (Time round = 0; round < rounds; ++round) {
        trace[0].region("a", 10 * round, 10 * round + 7).region("b", 10 * round + 7, 10 * round + 10);
        trace[1].region("a", 6 * round, 6 * round + 4).region("b", 6 * round + 4, 6 * round + 6);
    }
    trace[0].barrier(10 * rounds, 10 * rounds);
    trace[1].barrier(6 * rounds, 10 * rounds);
    const auto analysis = trace.analyze();
    EXPECT_EQ(share_of(analysis->summary.delay.per_region, "a"), 3 * rounds);
    EXPECT_EQ(share_of(analysis->summary.delay.per_region, "b"), rounds);
}

TEST(CriticalPath, ImbalanceShowsWhenTheSlowRankRotates) {
    TraceWriter trace(2);
    trace[0].region("compute", 0, 30).barrier(30, 30).region("compute", 30, 40).barrier(40, 60);
    trace[1].region("compute", 0, 10).barrier(10, 30).region("compute", 30, 60).barrier(60, 60);
    EXPECT_EQ(share_of(trace.analyze()->summary.critical_path.imbalance, "compute"), 20);
}

TEST(CriticalPath, FollowsAChainOfWaitsThatEndAtOneTick) {
    TraceWriter trace(3);
    trace[2].region("work", 0, 50).send(50, 50, 1);
    trace[1].recv(0, 50, 2).send(50, 50, 0);
    trace[0].recv(0, 60, 1);
    EXPECT_EQ(on_path(*trace.analyze()), (Times{10, 0, 50}));
}

TEST(CriticalPath, SamplesCountOnlyWhereThePathIs) {
    TraceWriter trace(2);
    for (const int rank : {0, 1}) trace.add_property(rank, "MPIRECORD::SAMPLE_PERIOD", "10");
    trace[0].init().note(5, "kernel:sample", "solve").note(15, "kernel:sample", "solve").send(30, 30, 1);
    trace[1]
        .init()
        .note(5, "kernel:sample", "idle")
        .recv(10, 30, 0)
        .note(35, "kernel:sample", "/gone/libx.so+0x10#")
        .region("end", 40, 40);
    const auto analysis = trace.analyze();
    const analyzer::Shares& functions = analysis->summary.critical_path.per_function;
    EXPECT_EQ((Times{share_of(functions, "solve"), share_of(functions, "idle"), share_of(functions, "[libx.so]")}),
              (Times{20, 0, 10}));
    EXPECT_EQ(anomaly_count(*analysis, "missing_module"), 1);
}

TEST(Window, RestrictsEveryResult) {
    TraceWriter trace(2);
    for (const Time base : {0, 100, 200}) {
        trace[0].counter(base, "ticks", 3 * base).region("work", base, base + 90).send(base + 90, base + 100, 1);
        trace[1].recv(base + 10, base + 100, 0);
    }
    analyzer::Settings settings;
    settings.window = {50, 240};
    const auto analysis = trace.analyze(settings);
    const Analysis& results = *analysis;
    EXPECT_EQ(waits(*analysis, late_sender), (Times{0, 40 + 80 + 30}));
    EXPECT_EQ(results.messages.matched, 2);
    EXPECT_EQ(results.summary.critical_path.interval, (analyzer::Interval{50, 240}));
    EXPECT_EQ(results.summary.delay.sum.per_rank[analyzer::RankId{0}] + results.summary.delay.unexplained, 150);
    EXPECT_EQ(results.counters.values.at(0).at(0), 300);
    EXPECT_EQ(results.profile.events, 18);
}

}  // namespace
}  // namespace synthetic
