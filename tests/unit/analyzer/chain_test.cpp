#include "analyzer/analyses/chain/chain.hpp"

#include <gtest/gtest.h>

namespace analyzer {
namespace {

using Visits = std::vector<FileVisit>;

/// It takes 10 ns.
FileVisit file_at(const std::string& path, Time begin, std::uint64_t bytes = 100'000,
                  FileVisit::Kind kind = FileVisit::Kind::written) {
    return {path, {begin, begin + 10}, bytes, 0, RankId{0}, kind};
}

/// It starts MPI in 20 ns, and is killed after 1000.
Segment killed_segment(Visits reads, Visits writes) {
    return {"run", 1, std::nullopt, 1000, {20, 1000}, "killed", true, std::move(writes), std::move(reads)};
}

TEST(Chain, WorkIsLostBackToTheCheckpointThatIsReallyUsed) {
    const Chain chain =
        link_segments({killed_segment({}, {file_at("mesh", 30, 900'000), file_at("c.1", 300), file_at("c.2", 600),
                                           file_at("c.3", 990, 10, FileVisit::Kind::unfinished)}),
                       killed_segment({file_at("c.3", 20, 10), file_at("c.2", 30), file_at("mesh", 40, 900'000)}, {}),
                       killed_segment({file_at("c.1", 30)}, {file_at("c.2", 500)})},
                      std::nullopt);
    EXPECT_EQ(chain.files(), (std::vector<std::string>{"c.2", "c.1"}));
    EXPECT_EQ(chain.links[0].lost, 1000 - 310 - 2 * 10);
    EXPECT_EQ(chain.links[1].lost, 1000 - 40);
    EXPECT_EQ(chain.links[2].lost, 0);
    EXPECT_EQ(chain.restart, 2 * 40);
    EXPECT_EQ(chain.checkpoints, 3U);
    EXPECT_EQ(chain.checkpoint_time, 40);
}

TEST(Chain, HeadersCountersAndLogsAreNotTheState) {
    const Chain chain = link_segments(
        {killed_segment({}, {file_at("a", 300), file_at("b", 600), file_at("log", 900, 50'000, FileVisit::Kind::burst),
                             file_at("counter", 950, 4)}),
         killed_segment({file_at("counter", 20, 4), file_at("b", 30, 4096), file_at("a", 40), file_at("log", 50)}, {})},
        std::nullopt);
    EXPECT_EQ(chain.files(), std::vector<std::string>{"a"});
}

TEST(Chain, AKilledSegmentThatNobodyReadsIsLostWhole) {
    const Chain chain = link_segments({killed_segment({}, {}), killed_segment({file_at("input", 30)}, {})}, 1000);
    EXPECT_EQ(chain.lost, 980);
    EXPECT_FALSE(chain.advice);
}

TEST(Chain, TheAdvisedIntervalWastesLeast) {
    const auto advice = [](Time second) {
        return link_segments({killed_segment({}, {file_at("c", 100), file_at("c", second)}),
                              killed_segment({file_at("c", 20)}, {})},
                             10'000)
            .advice.value_or(IntervalAdvice{});
    };
    EXPECT_EQ(advice(500).interval, 441);
    for (const Time second : {500, 600}) EXPECT_GT(advice(second).waste_now, advice(second).waste);
}

}  // namespace
}  // namespace analyzer
