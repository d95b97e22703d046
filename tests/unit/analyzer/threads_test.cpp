// OpenMP teams, and threads that are known only from samples.
#include <gtest/gtest.h>

#include "analyzer/core/replay/predict.hpp"
#include "otf2writer/names.hpp"
#include "synthetic_teams.hpp"

namespace synthetic {
namespace {

using namespace analyzer;

std::vector<std::string> kinds_found(const Analysis& analysis) {
    std::vector<std::string> kinds;
    kinds.reserve(analysis.findings.list.size());
    for (const Finding& finding : analysis.findings.list)
        kinds.push_back(std::string(finding.kind) + ":" + std::string(finding.variant));
    return kinds;
}

Time on_path(const Analysis& analysis, const std::string& region) {
    return share_of(analysis.summary.critical_path.per_region, region);
}

TEST(Threads, TheSlowestThreadIsOnThePathAndAnswersForTheWaitingOfThreadsAndRanks) {
    TraceWriter trace(2);
    for (int rank = 0; rank < 2; ++rank) {
        Crew crew(trace, rank, {0, 1, 2});
        trace[rank].init().enter(0, "solve").region("prepare", 0, 10 * ms);
        crew.fork(10 * ms, 1 * ms);
        for (int thread = 0; thread < 3; ++thread)
            crew.work(thread, (rank == 0 && thread == 2 ? 79 : thread > 0 ? 19 : 20) * ms);
        crew.barrier(1);
        const Time joined = crew.join();
        trace[rank].leave(joined, "solve").barrier(joined, 90 * ms + 1).finalize(90 * ms + 1, 91 * ms);
    }
    const auto analysis = trace.analyze();
    const Analysis& results = *analysis;
    EXPECT_EQ(waits(*analysis, WaitKind::omp_barrier), (Times{120 * ms, 0}));
    EXPECT_EQ(waits(*analysis, WaitKind::wait_at_barrier), (Times{0, 60 * ms}));
    EXPECT_EQ(on_path(*analysis, loop), 79 * ms);
    EXPECT_EQ(on_path(*analysis, "(waking threads)"), 1 * ms);
    EXPECT_EQ(on_path(*analysis, "prepare"), 10 * ms);
    EXPECT_NEAR(share_of(results.summary.delay.per_region, loop), 180 * ms, 2 * ms);

    const OpenMp& openmp = results.threads.openmp;
    EXPECT_EQ(openmp.serial.per_rank, (Times{10 * ms, 10 * ms}));
    EXPECT_EQ(openmp.imbalance.per_rank, (Times{40 * ms, 0}));
    EXPECT_EQ(openmp.idle.per_rank, (Times{20 * ms, 140 * ms}));
    ASSERT_EQ(openmp.regions.size(), 1);
    EXPECT_EQ(openmp.regions[0].visits, 2);
    EXPECT_NEAR(openmp.regions[0].time, 0.1, 1e-8);
    EXPECT_NEAR(results.summary.computing, 0.02 + 0.12 + 0.06, 1e-8);
    // With even threads, rank 0 would still have 20 ms more to do than rank 1.
    EXPECT_EQ(kinds_found(*analysis),
              (std::vector<std::string>{"thread_imbalance:static", "load_imbalance:static", "serial_time:"}));
    EXPECT_NEAR(results.findings.list[0].cost, 0.08, 0.002);
    EXPECT_EQ(results.findings.list[0].where, loop);

    // The workers' loops lie below the function in which their master forked.
    EXPECT_NEAR(predict(*analysis, {.speedups = {{"solve", 2}}}).predicted, 45 * ms, 1);
}

TEST(Threads, WorkersThatWaitForTheirMastersMessageDoNotMultiplyItsCost) {
    TraceWriter trace(2);
    trace[0].init().region("solve", 0, 100 * ms).send(100 * ms, 100 * ms, 1).finalize(100 * ms, 102 * ms);
    Crew crew(trace, 1, {0, 1, 2, 3});
    trace[1].init();
    crew.fork(0);
    crew[0].recv(0, crew.now[0] = 101 * ms, 0);
    crew.barrier();
    trace[1].finalize(crew.join(), 102 * ms);
    const auto analysis = trace.analyze();
    EXPECT_NEAR(share_of(analysis->summary.delay.per_region, "solve"), 400 * ms, 10);
    ASSERT_FALSE(analysis->findings.list.empty());
    EXPECT_NEAR(analysis->findings.list[0].cost, 0.1, 1e-6);
}

TEST(Threads, ThePathFollowsALockFromHolderToHolder) {
    TraceWriter trace(1);
    Crew crew(trace, 0, {0, 1, 2});
    trace[0].init();
    crew.fork(0);
    for (const int thread : {1, 0, 2}) crew.hold(thread, 10 * ms);
    crew.barrier();
    trace[0].finalize(crew.join(), 31 * ms);
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, WaitKind::omp_lock), (Times{30 * ms}));
    EXPECT_EQ(on_path(*analysis, critical_block), 30 * ms);
    EXPECT_EQ(share_of(analysis->summary.delay.per_region, critical_block), 60 * ms);
    EXPECT_EQ(kinds_found(*analysis), (std::vector<std::string>{"lock_contention:"}));
}

TEST(Threads, ASlowForkIsNotSerialCode) {
    TraceWriter trace(1);
    const OTF2_CommRef team = trace.team(0, {0, 1});
    OTF2_EvtWriter_ThreadFork(trace[0].init().events(), nullptr, 1 * ms, OTF2_PARADIGM_OPENMP, 2);
    for (int index = 0; index < 2; ++index) {
        Script& thread = trace.thread(0, index);
        OTF2_EvtWriter_ThreadTeamBegin(thread.events(), nullptr, 51 * ms, team);
        thread.enter(51 * ms, parallel).region(implicit_barrier, 99 * ms, 100 * ms).leave(100 * ms, parallel);
        OTF2_EvtWriter_ThreadTeamEnd(thread.events(), nullptr, 100 * ms, team);
    }
    OTF2_EvtWriter_ThreadJoin(trace[0].events(), nullptr, 100 * ms, OTF2_PARADIGM_OPENMP);
    trace[0].finalize(100 * ms, 101 * ms);
    const auto analysis = trace.analyze();
    EXPECT_EQ(analysis->threads.openmp.serial.per_rank, (Times{1 * ms}));
    ASSERT_EQ(kinds_found(*analysis), (std::vector<std::string>{"thread_imbalance:late_start"}));
    EXPECT_DOUBLE_EQ(analysis->findings.list[0].cost, 0.05);
}

TEST(Threads, TasksInABarrierAreWork) {
    TraceWriter trace(1);
    Crew crew(trace, 0, {0, 1});
    trace[0].init();
    crew.fork(0);
    crew.work(0, 10 * ms, "make_tasks");
    crew[0]
        .enter(10 * ms, implicit_barrier)
        .region("!$omp task @a.c:12", 10 * ms, 30 * ms)
        .leave(55 * ms, implicit_barrier);
    crew[1].enter(0, implicit_barrier).region("!$omp task @a.c:12", 5 * ms, 55 * ms).leave(55 * ms, implicit_barrier);
    crew.now = {55 * ms, 55 * ms};
    trace[0].finalize(crew.join(), 56 * ms);
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, WaitKind::omp_barrier), (Times{25 * ms + 5 * ms}));
    EXPECT_EQ(on_path(*analysis, "!$omp task @a.c:12"), 50 * ms);
    EXPECT_EQ(on_path(*analysis, "make_tasks"), 5 * ms);
}

TEST(Threads, ATaskwaitWaitsForTheThreadThatRunsTheTask) {
    TraceWriter trace(1);
    Crew crew(trace, 0, {0, 1});
    trace[0].init();
    crew.fork(0);
    crew[0].region("!$omp taskwait @a.c:13", 0, 40 * ms).region(implicit_barrier, 41 * ms, 41 * ms);
    crew[1].enter(0, implicit_barrier).region("!$omp task @a.c:12", 0, 40 * ms).leave(41 * ms, implicit_barrier);
    crew.now = {41 * ms, 41 * ms};
    trace[0].finalize(crew.join(), 42 * ms);
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, WaitKind::omp_task), (Times{40 * ms}));
    EXPECT_EQ(on_path(*analysis, "!$omp task @a.c:12"), 40 * ms);
}

TEST(Threads, NestedTeamsHaveBarriersOfTheirOwn) {
    TraceWriter trace(1);
    Crew outer(trace, 0, {0, 1});
    std::array inner{Crew(trace, 0, {0, 2}), Crew(trace, 0, {1, 3})};
    trace[0].init();
    outer.fork(0);
    for (std::size_t team = 0; team < 2; ++team) {
        inner[team].fork(1 * ms, 0, "!$omp parallel @a.c:12");
        inner[team].work(0, 10 * ms);
        inner[team].work(1, team == 0 ? 20 * ms : 50 * ms);
        inner[team].barrier();
        outer.now[team] = inner[team].join();
    }
    outer.barrier();
    trace[0].finalize(outer.join(), 52 * ms);
    const auto analysis = trace.analyze();
    EXPECT_EQ(waits(*analysis, WaitKind::omp_barrier), (Times{10 * ms + 40 * ms + 30 * ms}));
    EXPECT_EQ(on_path(*analysis, loop), 50 * ms);
    EXPECT_EQ(analysis->trace.ranks[0].threads[3].critical_path.at(0), (Interval{1 * ms, 51 * ms}));
}

TEST(Threads, AnyThreadCanBeAMaster) {
    TraceWriter trace(1);
    Crew crew(trace, 0, {1, 2});
    crew.fork(0);
    for (const int thread : {0, 1}) crew.work(thread, (thread + 1) * 10 * ms);
    crew.barrier();
    trace[0].init().finalize(crew.join(), 21 * ms);
    const auto analysis = trace.analyze();
    ASSERT_EQ(analysis->summary.delay.per_path.size(), 1);
    const PathId path = analysis->summary.delay.per_path[0].path;
    const auto& rows = analysis->profile.rows;
    EXPECT_EQ(std::count_if(rows.begin(), rows.end(), [&](const ProfileRow& row) { return row.path == path; }), 2);
    EXPECT_DOUBLE_EQ(analysis->summary.computing, 0.02 + 0.03);
}

TEST(Threads, AThreadThatNeverReachesABarrierIsReported) {
    TraceWriter trace(1);
    Crew crew(trace, 0, {0, 1});
    trace[0].init();
    crew.fork(0);
    crew[0].region(implicit_barrier, 5, 50);
    crew.work(1, 50);
    EXPECT_EQ(anomaly_count(*trace.analyze(), "incomplete_thread_barriers"), 1);
}

TEST(Threads, WorkersKnownOnlyFromSamplesAreSetApart) {
    TraceWriter trace(1);
    trace.add_property(0, otf2writer::names::rank_property::sample_period, "4000000");
    trace[0].init().region("solve", 0, 100 * ms).finalize(100 * ms, 101 * ms);
    trace.thread(0, 1)
        .note(4 * ms, "kernel:sample", "smooth")
        .note(8 * ms, "kernel:sample", "smooth")
        .note(12 * ms, "kernel:sample", "/usr/lib/libgomp.so.1+0x10#")
        .region("kernel:blocked", 20 * ms, 100 * ms);
    const auto analysis = trace.analyze();
    const OtherThreads& others = analysis->threads.others;
    EXPECT_EQ(others.count, 1);
    EXPECT_EQ(share_of(others.per_function, "smooth"), 8 * ms);
    EXPECT_DOUBLE_EQ(others.spinning, 0.004);
    EXPECT_DOUBLE_EQ(others.blocked, 0.08);
    EXPECT_TRUE(analysis->kernel.rows.empty());
    for (const ProfileRow& row : analysis->profile.rows) EXPECT_EQ(row.thread, ThreadId{0});
}

TEST(Threads, RandomProgramsHaveTheirTrueWaitsAndForecasts) {
    for (unsigned seed = 0; seed < 12; ++seed) {
        SCOPED_TRACE(seed);
        RandomHybrid program(seed, 60);
        const auto analysis = program.trace.analyze();
        for (int rank = 0; rank < 3; ++rank) {
            EXPECT_EQ(waits(*analysis, WaitKind::omp_barrier)[rank], program.crews[rank].at_barriers);
            EXPECT_EQ(waits(*analysis, WaitKind::omp_lock)[rank], program.crews[rank].at_locks);
        }
        EXPECT_EQ(predict(*analysis, {}).predicted, program.end);
        EXPECT_EQ(predict(*analysis, {.speedups = {{loop, 2}}}).predicted, RandomHybrid(seed, 60, 2).end);
    }
}

}  // namespace
}  // namespace synthetic
