#include <gtest/gtest.h>

#include "analyzer/analyses/sql/database.hpp"
#include "analyzer/analyses/sql/tables.hpp"
#include "analyzer/analyses/tails/tails.hpp"
#include "analyzer/export/report.hpp"
#include "synthetic.hpp"

namespace analyzer::queries_test {
namespace {

using synthetic::ms;
using synthetic::us;

/// The first value of each row, which must be text.
std::vector<std::string> rows_of(const synthetic::Analysis& analysis, const std::string& text) {
    sql::Tables tables(catalogue(), analysis.all.get());
    sql::Database database(tables);
    std::size_t position = 0;
    std::vector<std::string> rows;
    for (const auto statement = database.prepare(text, position); statement->next();)
        rows.emplace_back(std::get<std::string_view>(statement->value(0)));
    return rows;
}

const std::string spans = "SELECT printf('%s %g-%g %g', name, begin, end, time) FROM ";
constexpr Time second = 1000 * ms;

TEST(Queries, ACallWithOthersNestedInItIsOneRow) {
    synthetic::TraceWriter writer(1);
    synthetic::Script& rank = writer[0];
    rank.region("MPI_Comm_free", 0, 10 * second, [&] {
        rank.region("MPI_Type_free", 2 * second, 5 * second,
                    [&] { rank.region("MPI_Op_free", 3 * second, 4 * second); });
        rank.region("MPI_Type_free", 6 * second, 7 * second);
    });
    rank.region("MPI_Comm_free", 10 * second, 11 * second);
    const auto analysis = writer.analyze();
    EXPECT_EQ(rows_of(*analysis, spans + "calls"),
              (std::vector<std::string>{"MPI_Comm_free 0-10 6", "MPI_Type_free 2-5 2", "MPI_Op_free 3-4 1",
                                        "MPI_Type_free 6-7 1", "MPI_Comm_free 10-11 1"}));
    EXPECT_EQ(rows_of(*analysis, spans + "calls WHERE end > 8 AND begin < 9"),
              std::vector<std::string>{"MPI_Comm_free 0-10 6"});
}

TEST(Queries, RegionsHoldWhatTheyCall) {
    synthetic::TraceWriter writer(1);
    synthetic::Script& rank = writer[0];
    rank.region("solve", 0, 10 * second, [&] {
        rank.region("step", second, 4 * second, [&] { rank.barrier(2 * second, 3 * second); });
        rank.region("step", 4 * second, 8 * second, [&] { rank.region("step", 5 * second, 6 * second); });
    });
    EXPECT_EQ(rows_of(*writer.analyze(), spans + "regions"),
              (std::vector<std::string>{"solve 0-10 10", "step 1-4 3", "step 4-8 4", "step 5-6 1"}));
}

/// A hundred calls on each of that many ranks. Each takes `duration(rank, call)`.
template <class DurationOf>
std::unique_ptr<synthetic::TraceWriter> repeated_calls(int ranks, DurationOf duration) {
    auto writer = std::make_unique<synthetic::TraceWriter>(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
        Time now = 0;
        (*writer)[rank].init();
        for (int call = 0; call < 100; ++call) {
            (*writer)[rank].region("MPI_Pack", now, now + duration(rank, call));
            now += duration(rank, call);
        }
        (*writer)[rank].finalize(now, now);
    }
    return writer;
}

TEST(Tails, AFewSlowCallsAreATail) {
    const auto writer = repeated_calls(2, [](int rank, int call) { return call == 70 ? (5 + rank) * ms : 20 * us; });
    const auto analysis = writer->analyze();
    const std::vector<Tail>& tails = analysis->get<Durations>().tails;
    ASSERT_EQ(tails.size(), 1U);
    const Distribution& found = tails[0].distribution;
    EXPECT_EQ(tails[0].slow.calls, 2U);
    EXPECT_EQ(tails[0].slow.time, 11 * ms);
    EXPECT_EQ(least_of_class(found.median_class()), 20 * us);
    EXPECT_EQ(found.longest_rank, RankId{1});
    EXPECT_EQ(found.longest, (Interval{1400 * us, 7400 * us}));
    const std::string text = text_report(*analysis->all);
    for (const char* part :
         {"Half of its 200 calls take under 50 us, but the 2 of 5 ms or more take 74%",
          "under 100 us         198 calls   3.96 ms   26%", "1 ms to 10 ms           2 calls   11.0 ms   74%"})
        EXPECT_NE(text.find(part), std::string::npos) << part << '\n' << text;
}

TEST(Tails, EvenCallsAndARankThatIsAlwaysSlowAreNone) {
    for (const Duration slow : {20 * us, 5 * ms}) {
        const auto writer = repeated_calls(16, [&](int rank, int call) { return (rank == 3 ? slow : 20 * us) + call; });
        EXPECT_TRUE(writer->analyze()->get<Durations>().tails.empty());
    }
}

}  // namespace
}  // namespace analyzer::queries_test
