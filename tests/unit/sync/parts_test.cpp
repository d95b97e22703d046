#include <gtest/gtest.h>

#include "simulated_clocks.hpp"
#include "sync/corridor.hpp"
#include "sync/pairs.hpp"
#include "sync/repair.hpp"

namespace clocksync {
namespace {

TEST(TimeMap, InterpolatesAndContinuesStraight) {
    const std::vector<TimeMap::Knot> knots{{0, 100}, {1000, 1110}, {2000, 2100}};
    const TimeMap map(knots);
    EXPECT_EQ(map(-1000), -910);
    EXPECT_EQ(map(500), 605);
    EXPECT_EQ(map(3000), 3090);
    EXPECT_EQ(map.inverse()(605), 500);
    for (const Time time : {-500, 700, 1500, 9000}) EXPECT_NEAR(map.then(map)(time), map(map(time)), 2);
    EXPECT_EQ(distance(map, TimeMap::shift(100), 0, 2000), 10);
}

TEST(TimeMap, IsExactAtTheTimeOfDayAndNeverRunsBackwards) {
    constexpr Time now = 1'800'000'000'000'000'001;
    EXPECT_EQ(TimeMap::shift(-now)(now + 3), 3);
    const std::vector<TimeMap::Knot> knots{
        {now, 0}, {now + 100, 33}, {now + 100, 50}, {now + 200, 10}, {now + 300, 500}};
    const TimeMap map(knots);
    for (Time time = now - 10; time < now + 310; ++time) EXPECT_LE(map(time), map(time + 1));
}

TEST(Pairs, SummaryIsTheSameForAnyOrderAndSplit) {
    simulated::Cluster cluster(1, 2, 1e9);
    std::vector<Pair> pairs;
    for (int i = 0; i < 20'000; ++i) {
        const Pair pair = cluster.message(0, 1, i * 5e4);
        pairs.push_back({pair.sent / 100'000 * 100'000, pair.received / 500 * 500});  // with ties
    }
    PairSet whole;
    for (const Pair& pair : pairs) whole.add(0, 1, pair);

    std::mt19937_64 random(2);
    std::shuffle(pairs.begin(), pairs.end(), random);
    std::vector<PairSet> parts(7);
    for (const Pair& pair : pairs) parts[random() % parts.size()].add(0, 1, pair);
    PairSet merged;
    for (const PairSet& part : parts) merged.merge(PairSet::deserialize(part.serialize()));
    EXPECT_EQ(merged.count(), pairs.size());
    EXPECT_TRUE(merged.serialize() == whole.serialize());
    EXPECT_THROW(PairSet::deserialize(whole.serialize().substr(0, 100)), std::invalid_argument);
}

TEST(Pairs, SummaryIsSmallAndKeepsTheFastestPairForAnyDrift) {
    simulated::Cluster cluster(3, 2, 1e9);
    std::vector<Pair> pairs;
    Traffic traffic;
    for (int i = 0; i < 200'000; ++i) traffic.add(pairs.emplace_back(cluster.message(0, 1, i * 5e3)));
    const std::vector<Pair> corners = traffic.corners();
    EXPECT_LT(corners.size(), 4000U);
    for (const Time drift : {-300, -20, 0, 7, 500}) {
        const auto fastest = [&](const std::vector<Pair>& all) {
            Time least = time_limit;
            for (const Pair& pair : all) {
                const Time sent = pair.sent - pairs[0].sent;
                least = std::min(least, (pair.received - pairs[0].received - sent) * 1'000'000 - drift * sent);
            }
            return least;
        };
        EXPECT_EQ(fastest(corners), fastest(pairs));
    }
}

TEST(Corridor, GivesTheExtremeLines) {
    const std::vector<Point> ceiling{{0, 1}, {5, 9}, {10, 1}};
    const std::vector<Point> floor{{0, -1}, {10, -1}};
    const Corridor corridor(ceiling, floor);
    EXPECT_DOUBLE_EQ(corridor.width(), 2);
    EXPECT_FALSE(corridor.slopes(2.5));
    const Interval slopes = corridor.slopes(0).value_or(Interval{});
    EXPECT_DOUBLE_EQ(slopes.low, -0.2);
    EXPECT_DOUBLE_EQ(slopes.high, 0.2);
    EXPECT_DOUBLE_EQ(corridor.values(5, slopes).high, 1);
    EXPECT_DOUBLE_EQ(corridor.values(20, slopes).high, 3);
    EXPECT_DOUBLE_EQ(corridor.values(-10, slopes).low, -3);
}

int violations(const Orderings& orderings, const std::vector<TimeMap>& maps) {
    int count = 0;
    for (std::size_t group = 0; group < orderings.size(); ++group) {
        for (const Stamp& before : orderings.before(group)) {
            for (const Stamp& after : orderings.after(group)) {
                count += maps[after.clock](after.time) < maps[before.clock](before.time) ? 1 : 0;
            }
        }
    }
    return count;
}

TEST(Repair, ShiftBuildsUpAndFadesAtOnePercent) {
    Orderings orderings;
    orderings.add({0, 10'050}, {1, 10'000});
    const Repair result = repair(2, orderings);
    EXPECT_TRUE(result.maps[0].is_identity());
    EXPECT_EQ(result.largest_shift, 50);
    for (const auto& [time, shift] :
         {std::pair{0, 0}, {5'000, 0}, {9'000, 40}, {10'000, 50}, {12'000, 30}, {99'000, 0}}) {
        EXPECT_EQ(result.maps[1](time), time + shift);
    }
}

TEST(Repair, AnEarlierSendMovesNoFurtherThanItsReceive) {
    Orderings orderings;
    orderings.add({1, 900}, {0, 905});
    orderings.add({0, 1050}, {1, 1000});
    const Repair result = repair(2, orderings);
    EXPECT_TRUE(result.maps[0].is_identity());
    EXPECT_EQ(result.maps[1](900), 905);
    EXPECT_EQ(result.maps[1](1000), 1050);
}

TEST(Repair, ACycleEndsAndLeavesTheRestInOrder) {
    Orderings orderings;
    orderings.add({0, 20}, {1, 10});
    orderings.add({1, 20}, {0, 10});
    orderings.add({0, 5000}, {1, 4000});
    const Repair result = repair(2, orderings);
    EXPECT_EQ(violations(orderings, result.maps), 1);
    EXPECT_EQ(result.maps[1](4000), result.maps[0](5000));
}

TEST(Repair, LeavesNoViolationWhateverTheOrderOfInput) {
    for (int seed = 0; seed < 100; ++seed) {
        SCOPED_TRACE(seed);
        constexpr ClockId clocks = 5;
        simulated::Cluster cluster(seed, clocks, 1e6, 3000);
        for (simulated::Clock& clock : cluster.clocks) {
            clock.offset %= 5000;
            clock.period = 1e5;
        }
        const auto stamp = [&](ClockId clock, double time) { return Stamp{clock, cluster.clocks[clock].read(time)}; };
        std::vector<std::pair<std::vector<Stamp>, std::vector<Stamp>>> groups(200);
        for (auto& [before, after] : groups) {
            const double time = cluster.uniform(0, 1e6);
            for (int member = cluster.uniform(0, 1) < 0.2 ? 4 : 1; member > 0; --member) {
                before.push_back(
                    stamp(static_cast<ClockId>(cluster.uniform(0, clocks)), time - cluster.uniform(2, 900)));
                after.push_back(
                    stamp(static_cast<ClockId>(cluster.uniform(0, clocks)), time + cluster.uniform(2, 900)));
            }
        }
        Orderings orderings;
        Orderings reversed;
        for (const auto& [before, after] : groups) orderings.add(before, after);
        std::reverse(groups.begin(), groups.end());
        for (const auto& [before, after] : groups) reversed.add(before, after);
        const Repair result = repair(clocks, orderings);
        EXPECT_GT(violations(orderings, std::vector<TimeMap>(clocks)), 0);
        EXPECT_EQ(violations(orderings, result.maps), 0);
        EXPECT_TRUE(result.maps == repair(clocks, reversed).maps);
        for (const TimeMap& map : result.maps) {
            for (Time time = -500'000; time < 3'000'000; time += 9973) {
                ASSERT_GE(map(time), time);
                ASSERT_LE(map(time), time + result.largest_shift);
                ASSERT_GE(map(time + 9973) - map(time), 9973 * 0.98);
            }
        }
    }
}

}  // namespace
}  // namespace clocksync
