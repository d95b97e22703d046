#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "analyzer/analyses/compare/compare.hpp"
#include "analyzer/core/replay/predict.hpp"
#include "synthetic.hpp"

namespace synthetic {
namespace {

using analyzer::RunSummary;
using analyzer::Scenario;

struct Machine {
    Time solve_divisor = 1;
    Time latency = 0;
    Time call = 2;  // what an MPI call takes itself
};

/// Runs a random program of four ranks on `machine`, and returns how long it takes. Many of its times are equal.
Time run_program(unsigned seed, const Machine& machine, TraceWriter& trace) {
    std::mt19937 random(seed);
    std::array<Time, 4> now{};
    for (int rank = 0; rank < 4; ++rank) trace[rank].init();
    for (int operation = 0; operation < 80; ++operation) {
        const int from = static_cast<int>(random() % 4);
        const int to = (from + 1 + static_cast<int>(random() % 3)) % 4;
        const Time length = static_cast<Time>(random() % 4) * 40;
        const Time began = now[from];
        const Time posted = now[to];
        const unsigned kind = random() % 12;
        if (kind < 6) {
            now[from] += kind < 3 ? length / machine.solve_divisor : length;
            trace[from].region(kind < 3 ? "solve" : "other", began, now[from]);
        } else if (kind < 10) {
            const bool large = kind == 9 && machine.call > 0;
            now[from] = std::max(began, large ? posted : 0) + machine.call;
            now[to] = std::max(posted, began + machine.latency) + machine.call;
            trace[from].send(began, now[from], to, 0, large ? 1 << 20 : 8);
            trace[to].recv(posted, now[to], from, 0, large ? 1 << 20 : 8);
        } else {
            const Time ready = (kind == 10 ? *std::max_element(now.begin(), now.end()) : began) + 2 * machine.latency;
            for (int rank = 0; rank < 4; ++rank) {
                const bool is_root = kind == 11 && rank == from;
                const Time end = std::max(now[rank], is_root ? 0 : ready) + machine.call;
                if (kind == 10) {
                    trace[rank].allreduce(now[rank], end);
                } else {
                    trace[rank].collective("MPI_Bcast", OTF2_COLLECTIVE_OP_BCAST, now[rank], end,
                                           {static_cast<std::uint32_t>(from), is_root ? 8U : 0, 8});
                }
                now[rank] = end;
            }
        }
    }
    const Time end = *std::max_element(now.begin(), now.end());
    for (int rank = 0; rank < 4; ++rank) trace[rank].finalize(now[rank], end + 5);
    return end;
}

Time rerun(unsigned seed, const Machine& machine) {
    TraceWriter trace(4);
    return run_program(seed, machine, trace);
}

Time predicted(const Analysis& analysis, const Scenario& scenario) {
    return predict(analysis, scenario).predicted;
}

TEST(Predict, EqualsARerunOfRandomPrograms) {
    for (unsigned seed = 0; seed < 12; ++seed) {
        SCOPED_TRACE(seed);
        const Time call = seed % 2 == 0 ? 2 : 0;
        TraceWriter trace(4);
        const Time measured = run_program(seed, {.call = call}, trace);
        const auto analysis = trace.analyze();
        EXPECT_EQ(predict(*analysis, {}).measured, measured);
        EXPECT_EQ(predicted(*analysis, {}), measured);
        EXPECT_EQ(predicted(*analysis, {.speedups = {{"solve", 4}}}), rerun(seed, {4, 0, call}));
        EXPECT_EQ(predicted(*analysis, {.speedups = {{"solve", 2}}, .latency = 30}), rerun(seed, {2, 30, call}));

        analyzer::Settings settings;
        settings.window = {measured / 3, measured * 2 / 3};
        const analyzer::Prediction part = predict(*trace.analyze(settings), {});
        EXPECT_EQ(part.measured, measured * 2 / 3 - measured / 3);
        EXPECT_EQ(part.predicted, part.measured);
    }
}

TEST(Predict, GainStopsWhereAnotherRankTakesOver) {
    TraceWriter trace(2);
    trace[0].region("outer", 0, 100, [&] { trace[0].region("ns::inner(int)", 10, 90); }).barrier(100, 110);
    trace[1].region("other", 0, 70).barrier(70, 110);
    const auto analysis = trace.analyze();
    const analyzer::Prediction prediction = predict(*analysis, {.speedups = {{"outer", 2}}});
    EXPECT_EQ(prediction.predicted, 80);
    EXPECT_EQ(prediction.saved_on_path, 50);
    EXPECT_EQ(predicted(*analysis, {.speedups = {{"inner", 0.5}}}), 190);
    EXPECT_EQ(predicted(*analysis, {.speedups = {{"other", 10}}}), 110);
    EXPECT_EQ(predicted(*analysis, {.ideal_network = true}), 100);
    EXPECT_THROW(predict(*analysis, {.speedups = {{"nner", 2}}}), analyzer::UnknownRegion);
}

TEST(Predict, NoiseCountsOnlyOutsideWaiting) {
    TraceWriter trace(2);
    trace[0].enter(0, "work").enter(10, "kernel:preempted").region("kernel:irq:timer", 20, 25);
    trace[0].leave(40, "kernel:preempted").region("kernel:blocked", 50, 60).leave(100, "work").send(100, 100, 1);
    trace[1].region("MPI_Recv", 0, 120, [&] {
        trace[1].region("kernel:preempted", 5, 110);
        OTF2_EvtWriter_MpiRecv(trace[1].events(), nullptr, 120, 0, world, 0, 8);
    });
    EXPECT_EQ(predicted(*trace.analyze(), {.without_noise = true}), 120 - 30 - 10);
}

TEST(Predict, SpinningEndsWhenTheMessageComes) {
    TraceWriter trace(2);
    trace[0].region("work", 0, 95).send(95, 95, 1);
    trace[1].irecv(0, 1, 0);
    for (Time time = 0; time < 100; time += 10) trace[1].region("MPI_Test", time, time + 10);
    trace[1].complete("MPI_Test", 100, 105, {1});
    const auto analysis = trace.analyze();
    EXPECT_EQ(predicted(*analysis, {}), 105);
    EXPECT_EQ(predicted(*analysis, {.speedups = {{"work", 5}}}), 19 + 10);
}

TEST(Predict, ThreadStartsEarlierIfItsRankGetsThereEarlier) {
    TraceWriter trace(2);
    trace[0].init().region("work", 0, 40).recv(40, 101, 1);
    trace.thread(0, 1).region("helper", 50, 100).send(100, 100, 1);
    trace[1].init().recv(0, 100, 0).send(100, 100, 0);
    const auto analysis = trace.analyze();
    EXPECT_EQ(predicted(*analysis, {}), 101);
    EXPECT_EQ(predicted(*analysis, {.speedups = {{"work", 2}}}), 81);
}

TEST(Predict, KeepsTheMeasuredTimeWhenClocksContradictAMessage) {
    TraceWriter trace(2);
    trace[0].region("work", 0, 80).send(80, 81, 1);
    trace[1].recv(0, 60, 0).region("work", 60, 100);
    analyzer::Settings settings;
    settings.clocks.method = analyzer::SyncMethod::none;
    EXPECT_EQ(predicted(*trace.analyze(settings), {}), 100);
}

TEST(Predict, SampledFunctionChangesItsShareOfTheCode) {
    TraceWriter trace(1);
    trace.claim_mpirecord();
    trace.add_property(0, "MPIRECORD::SAMPLE_PERIOD", "10");
    trace[0].init();
    for (Time time = 5; time < 100; time += 10) trace[0].note(time, "kernel:sample", time < 60 ? "hot" : "cold");
    trace[0].finalize(100, 100);
    EXPECT_EQ(predicted(*trace.analyze(), {.speedups = {{"hot", 3}}}), 60);
}

RunSummary run_of(std::size_t ranks, const analyzer::NamedTimes& times) {
    RunSummary run;
    run.ranks = ranks;
    run.on_path = run.work = times;
    for (const auto& [name, time] : times) run.length += time;
    return run;
}

TEST(Compare, NamesTheRegionOrElseTheMachine) {
    RunSummary before = run_of(2, {{"solve", 1}, {"gone", 0.25}});
    RunSummary after = run_of(2, {{"solve", 2}, {"new", 0.5}});
    const analyzer::Comparison runs = compare(before, after);
    EXPECT_DOUBLE_EQ(runs.percent, 100);
    ASSERT_EQ(runs.regions.size(), 3);
    EXPECT_EQ(runs.regions[0].name, "solve");
    EXPECT_EQ(runs.regions[2].change(), -0.25);
    EXPECT_NE(runs.reason.find("solve"), std::string::npos);

    before.kernel = {{"preempted", 0}};
    after.kernel = {{"preempted", 1}};
    EXPECT_NE(compare(before, after).reason.find("machine"), std::string::npos);
    EXPECT_EQ(compare(before, before).reason, "");

    before.kernel = {{"preempted", 0.75}};
    after.kernel = {{"preempted", 1.5}};
    EXPECT_NE(compare(before, after).reason.find("solve"), std::string::npos) << "the machine was as busy as before";
}

TEST(Scaling, FindsKnownLawsThroughNoise) {
    const std::vector<std::function<double(double)>> laws{
        [](double) { return 2; },
        [](double p) { return 16 / p; },
        [](double p) { return 0.5 + 8 / p; },
        [](double p) { return 0.1 * (p - 1); },
        [](double p) { return 1 + 0.3 * std::log2(p); },
        [](double p) { return 0.01 * p * p; },
        [](double p) { return 8 / p + 0.05 * p; },
    };
    std::mt19937 random(1);
    int covered = 0;
    for (std::size_t law = 0; law < laws.size(); ++law) {
        for (int repeat = 0; repeat < 10; ++repeat) {
            std::vector<RunSummary> runs;
            for (const std::size_t ranks : {16, 2, 8, 4}) {
                const double noise = (static_cast<int>(random() % 201) - 100) * 1e-4;
                runs.push_back(run_of(ranks, {{"work", laws[law](ranks) * (1 + noise)}}));
            }
            const analyzer::Estimate total = forecast(runs, 32).total;
            EXPECT_NEAR(total.time, laws[law](32), 0.1 * laws[law](32)) << "law " << law;
            EXPECT_LT(total.high - total.low, total.time) << "law " << law;
            covered += total.low <= laws[law](32) && laws[law](32) <= total.high ? 1 : 0;
        }
    }
    EXPECT_GE(covered, 66);
}

TEST(Scaling, NamesTheRegionThatWillTakeOver) {
    std::vector<RunSummary> runs;
    for (const std::size_t ranks : {2, 4, 8})
        runs.push_back(run_of(ranks, {{"solve", 16.0 / ranks}, {"gather", 0.05 * ranks}}));
    const analyzer::Forecast result = forecast(runs, 64);
    EXPECT_EQ(result.regions[0].name, "gather");
    EXPECT_EQ(result.regions[0].law, "0.05 p");
    EXPECT_EQ(result.regions[1].law, "16/p");
}

TEST(Predict, BalancingLeavesALongStepOfOtherCodeAlone) {
    TraceWriter trace(2);
    trace.claim_mpirecord();
    for (const int rank : {0, 1}) trace.add_property(rank, "MPIRECORD::SAMPLE_PERIOD", "1000000");
    Time now = 0;
    for (int round = 0; round < 20; ++round) {
        const Time saving = round == 10 ? 100 : 0;
        for (const int rank : {0, 1}) {
            const Time end = saving + (rank == 0 ? 1 : 7);
            for (Time at = 0; at < end; ++at)
                trace[rank].note(now + at * ms, "kernel:sample", at < saving ? "save" : "react");
            trace[rank].barrier(now + end * ms, now + (saving + 7) * ms);
        }
        now += (saving + 7) * ms;
    }
    const analyzer::Prediction balanced = predict(*trace.analyze(), {.balanced = {"react"}});
    EXPECT_NEAR(balanced.predicted, (100 + 20 * 4) * ms, us);
}

}  // namespace
}  // namespace synthetic
