#include "sync/estimate.hpp"

#include <gtest/gtest.h>

#include "simulated_clocks.hpp"

namespace clocksync {
namespace {

using simulated::Cluster;
using simulated::microsecond;
using simulated::second;

/// Checks every bound that there is, and returns the worst error.
Time checked_error(const Cluster& cluster, const Estimate& estimate, bool must_be_bounded = true) {
    Time worst = 0;
    for (ClockId node = 0; node < cluster.clocks.size(); ++node) {
        const Time error = cluster.error(estimate, node, estimate.pieces > 1 ? 500 : 20);
        const std::optional<Time> bound = estimate.models[node].bound;
        EXPECT_LE(error, bound.value_or(must_be_bounded ? -1 : time_limit)) << "clock " << node;
        worst = std::max(worst, error);
    }
    return worst;
}

TEST(Estimate, TwoExchangesGiveTheMidpointsAndHalfTheRoundTrip) {
    // Clock 1 is 5,000,000 ahead and gains 100 ppm. Each message takes 1,000.
    PairSet pairs;
    pairs.add(0, 1, {0, 5'001'000});
    pairs.add(1, 0, {5'001'000, 2'000});
    pairs.add(0, 1, {1'000'000'000, 1'005'101'000});
    pairs.add(1, 0, {1'005'101'000, 1'000'002'000});
    const std::vector<Clock> clocks{{0, 1'000'002'000}, {5'000'000, 1'005'102'000}};
    const Estimate result = estimate(clocks, pairs);
    EXPECT_EQ(result.method, Method::hull);
    EXPECT_TRUE(result.models[0].map.is_identity());
    EXPECT_NEAR(result.models[1].map(505'050'000), 500'000'000, 2);
    EXPECT_NEAR(result.models[1].bound.value_or(0), 1'010, 10);
}

TEST(Estimate, RingOfEightIsWithin100Nanoseconds) {
    Cluster cluster(1, 8, 600 * second);
    cluster.ring(3000);
    const Estimate result = cluster.estimate();
    EXPECT_EQ(result.method, Method::hull);
    EXPECT_LE(checked_error(cluster, result), 100);
    EXPECT_LE(result.models[4].bound, 9 * microsecond);  // four links of 2 µs
}

TEST(Estimate, WanderingRingIsWithinAMicrosecond) {
    Cluster cluster(2, 8, 600 * second, 20 * microsecond);
    cluster.ring(3000);
    const Estimate result = cluster.estimate();
    EXPECT_EQ(result.method, Method::piecewise);
    EXPECT_LE(checked_error(cluster, result), 1000);
}

TEST(Estimate, StraightLinesThatDoNotFitHaveBoundsThatHold) {
    Cluster cluster(3, 3, 600 * second, 20 * microsecond);
    cluster.ring(2000);
    for (const Method method : {Method::hull, Method::regression}) {
        const Estimate result = cluster.estimate(method);
        EXPECT_EQ(result.method, method);
        EXPECT_GT(checked_error(cluster, result), 5 * microsecond);
    }
}

TEST(Estimate, FollowsWanderThatHidesInsideTheLatency) {
    Cluster cluster(4, 2, 600 * second);
    cluster.clocks[1].wander = 1.7 * microsecond;
    cluster.connect(0, 1, 3000);
    const Estimate result = cluster.estimate();
    EXPECT_EQ(result.method, Method::piecewise);
    EXPECT_LE(checked_error(cluster, result), 500);
}

TEST(Estimate, RegressionIsExactForConstantLatency) {
    Cluster cluster(5, 4, 100 * second);
    for (ClockId node = 1; node < 4; ++node) cluster.connect(node - 1, node, 50, {7000, 0, 0, 0});
    EXPECT_LE(checked_error(cluster, cluster.estimate(Method::regression)), 10);
}

TEST(Estimate, OneWayTrafficIsPutInOrderButHasNoBound) {
    Cluster cluster(6, 2, 10 * second);
    cluster.stream(0, 1, 1000);
    const Estimate result = cluster.estimate();
    EXPECT_TRUE(result.consistent);
    EXPECT_TRUE(result.models[1].connected);
    EXPECT_FALSE(result.models[1].bound);
    EXPECT_LE(cluster.error(result, 1), 3 * microsecond);
}

TEST(Estimate, ManyFastPairsOutweighOneLateReply) {
    Cluster cluster(13, 2, second);
    cluster.stream(0, 1, 10);
    cluster.stream(1, 0, 1, {0.04 * second});
    EXPECT_LE(checked_error(cluster, cluster.estimate()), 100 * microsecond);
}

TEST(Estimate, BalancedPairsDecideIfTheyCoverTheRun) {
    for (const bool to_the_end : {true, false}) {
        Cluster cluster(14, 2, 10 * second);
        const auto ping_pongs = [&](double begin) {
            cluster.stream(0, 1, 100, {10 * microsecond}, begin, begin + 1e-3);
            cluster.stream(1, 0, 100, {10 * microsecond}, begin, begin + 1e-3);
        };
        ping_pongs(0);
        if (to_the_end) ping_pongs(1 - 1e-3);
        const PairSet balanced = cluster.pairs;
        cluster.stream(0, 1, 1000, {4 * microsecond});
        cluster.stream(1, 0, 1000, {12 * microsecond});
        const Time of_all = checked_error(cluster, cluster.estimate());
        EXPECT_GT(of_all, 2.5 * microsecond);
        EXPECT_LE(checked_error(cluster, cluster.estimate(Method::automatic, &balanced)), to_the_end ? 200 : of_all);
    }
}

TEST(Estimate, OneWayRingHasBounds) {
    Cluster cluster(7, 6, 10 * second);
    for (ClockId node = 0; node < 6; ++node) cluster.stream(node, (node + 1) % 6, 1000);
    const Estimate result = cluster.estimate();
    EXPECT_LE(checked_error(cluster, result), 500);
    EXPECT_LE(result.models[3].bound, 10 * microsecond);
}

TEST(Estimate, AnIslandFollowsTheFallbackOfItsFirstClock) {
    PairSet pairs;
    pairs.add(1, 2, {100, 1110});
    pairs.add(2, 1, {1110, 120});
    const std::vector<Clock> clocks{{0, 200}, {0, 200, 50}, {1000, 1200, 7}, {0, 200, -9}};
    const Estimate result = estimate(clocks, pairs);
    EXPECT_EQ(result.models[1].map(100), 150);
    EXPECT_NEAR(result.models[2].map(1100), 150, 1);
    EXPECT_EQ(result.models[3].map(100), 91);
    for (ClockId clock = 1; clock < 4; ++clock)
        EXPECT_FALSE(result.models[clock].connected || result.models[clock].bound);
}

TEST(Estimate, OneShortExchangeInventsNoDrift) {
    Cluster cluster(8, 2, 10 * second);
    cluster.stream(0, 1, 20, {}, 0, 1e-5);
    cluster.stream(1, 0, 20, {}, 0, 1e-5);
    EXPECT_LE(checked_error(cluster, cluster.estimate()), 150e-6 * cluster.duration);
}

TEST(Estimate, FollowsAClockOfQuiteAnotherRate) {
    Cluster cluster(9, 3, 10 * second);
    cluster.clocks[1].drift = 0.05;
    cluster.ring(1000);
    EXPECT_LE(checked_error(cluster, cluster.estimate()), 1000);
}

TEST(Estimate, ContradictoryPairsBoundNothing) {
    Cluster cluster(10, 2, 10 * second);
    cluster.connect(0, 1, 5000);
    cluster.pairs.add(0, 1, cluster.message(0, 1, 5 * second, {-1e6, 0, 0, 0}));
    const Estimate result = cluster.estimate();
    EXPECT_FALSE(result.consistent);
    EXPECT_FALSE(result.models[1].bound);
}

TEST(Estimate, CyclesKeepErrorFromPilingUp) {
    Cluster chain(11, 256, 60 * second);
    for (ClockId node = 1; node < 256; ++node) chain.connect(node - 1, node, 20);
    Cluster grid = chain;
    for (ClockId node = 16; node < 256; ++node) grid.connect(node - 16, node, 20);
    EXPECT_LT(3 * checked_error(grid, grid.estimate()), checked_error(chain, chain.estimate()));
}

TEST(Estimate, TruthNeverLeavesTheBound) {
    int bounded = 0;
    int consistent = 0;
    constexpr int seeds = 300;
    for (int seed = 0; seed < seeds; ++seed) {
        SCOPED_TRACE(seed);
        const ClockId nodes = 2 + seed % 7;
        Cluster cluster(seed, nodes, std::pow(10.0, 7 + seed % 6));
        // Streams of any length and latency, in any part of the run and not always in both directions.
        for (ClockId stream = 0; stream < 4 * nodes; ++stream) {
            const auto from = static_cast<ClockId>(cluster.uniform(0, nodes));
            const auto to = static_cast<ClockId>(cluster.uniform(0, nodes));
            const double begin = cluster.uniform(0, 1);
            const simulated::Latency latency{std::pow(10, cluster.uniform(0, 5)), std::pow(10, cluster.uniform(0, 5))};
            cluster.stream(from, to, static_cast<int>(std::pow(10, cluster.uniform(0, 2.3))), latency, begin,
                           cluster.uniform(begin, 1));
        }
        for (const Method method : {Method::automatic, Method::regression, Method::piecewise}) {
            const Estimate result = cluster.estimate(method);
            checked_error(cluster, result, false);
            if (method != Method::automatic) continue;
            consistent += result.consistent && result.method == Method::hull ? 1 : 0;
            bounded += result.models.back().bound ? 1 : 0;
        }
    }
    EXPECT_EQ(consistent, seeds);
    EXPECT_GT(bounded, seeds * 3 / 4);
}

TEST(Estimate, WanderingTruthNeverLeavesTheBound) {
    for (int seed = 0; seed < 20; ++seed) {
        SCOPED_TRACE(seed);
        Cluster cluster(seed, 3, 600 * second);
        for (simulated::Clock& clock : cluster.clocks) {
            clock.wander = std::pow(10, cluster.uniform(3.7, 5));
            clock.period = cluster.uniform(150, 900) * second;
        }
        cluster.ring(600);
        checked_error(cluster, cluster.estimate());
    }
}

TEST(Estimate, AnyPairsGiveMonotonicMaps) {
    std::mt19937_64 random(12);
    for (int round = 0; round < 120; ++round) {
        const auto any = [&] { return static_cast<Time>(random()) >> (round % 60); };
        PairSet pairs;
        for (int i = 0; i < 30; ++i) pairs.add(random() % 4, random() % 5, {any(), any()});
        const Estimate result = estimate(std::vector<Clock>(4), pairs, static_cast<Method>(round / 3 % 4));
        for (const Model& model : result.models) {
            const auto [early, late] = std::minmax({any(), any()});
            EXPECT_LE(model.map(early), model.map(late));
        }
    }
}

}  // namespace
}  // namespace clocksync
