// Seeded random programs, whose true matches and waits the generator knows.
#include <gtest/gtest.h>

#include <barrier>
#include <numeric>
#include <random>

#include "analyzer/base/team/sweep.hpp"
#include "analyzer/core/match/messages.hpp"
#include "analyzer/export/report.hpp"
#include "memory_limit.hpp"
#include "synthetic_teams.hpp"

namespace synthetic {
namespace {

using namespace analyzer;

/// Plays a program in which each message has a size of its own, so that a wrong match shows.
class RandomProgram {
public:
    RandomProgram(int seed, int operations, int lost_per_cent = 0)
        : random_(seed),
          ranks_(2 + seed % 6),
          trace(ranks_),
          late_sender(ranks_),
          at_barrier(ranks_),
          now_(ranks_),
          lost_per_cent_(lost_per_cent) {
        std::vector<std::uint64_t> order(ranks_);
        std::iota(order.begin(), order.end(), 0);
        communicators_.push_back({world, order});
        for (const int size : {ranks_, 2, (ranks_ + 3) / 2}) {
            std::shuffle(order.begin(), order.end(), random_);
            const std::vector<std::uint64_t> members(order.begin(), order.begin() + size);
            communicators_.push_back({trace.communicator(members), members});
        }
        for (int rank = 0; rank < ranks_; ++rank) {
            trace.add_property(rank, "MPIRECORD::CLOCK", "one");
            trace[rank].init(0, now_[rank] = below(50));
        }
        for (int count = 0; count < operations; ++count) {
            const Shared& communicator = communicators_[below(4)];
            for (const std::uint64_t rank : communicator.members) work(rank);
            below(5) == 0 ? barrier(communicator) : burst(communicator);
        }
        last_finalize = *std::max_element(now_.begin(), now_.end());
        for (int rank = 0; rank < ranks_; ++rank) trace[rank].finalize(now_[rank], last_finalize + 10);
    }

private:
    struct Shared {
        OTF2_CommRef id;
        std::vector<std::uint64_t> members;
    };
    struct Sent {
        int tag;
        std::uint64_t bytes;
        Time time;
    };

    int below(int bound) { return static_cast<int>(random_() % bound); }

    void work(std::uint64_t rank) {
        const Time begin = now_[rank] + below(3);
        if (below(3) > 0)
            trace[rank].region(std::string("work") + "abc"[below(3)], begin, now_[rank] = begin + below(100));
    }

    void barrier(const Shared& communicator) {
        Time latest = 0;
        for (const std::uint64_t rank : communicator.members) latest = std::max(latest, now_[rank]);
        for (const std::uint64_t rank : communicator.members) {
            at_barrier[rank] += latest - now_[rank];
            const Time begin = std::exchange(now_[rank], latest + below(5));
            trace[rank].barrier(begin, now_[rank], communicator.id);
        }
    }

    /// Several messages of one sender, whose receives are posted in any order that MPI allows and completed in any
    /// order.
    void burst(const Shared& communicator) {
        const int size = static_cast<int>(communicator.members.size());
        const int from = below(size);
        const int to = (from + 1 + below(size - 1)) % size;
        const std::uint64_t sender = communicator.members[from];
        const std::uint64_t receiver = communicator.members[to];
        std::vector<Sent> sent(1 + below(5));
        for (Sent& message : sent) {
            message = {below(3), ++messages, now_[sender] += below(20)};
            trace[sender].send(message.time, message.time, to, message.tag, message.bytes, communicator.id);
        }
        lost += std::erase_if(sent, [&](const Sent&) { return below(100) < lost_per_cent_; });
        const int first_tag = below(3);
        std::stable_partition(sent.begin(), sent.end(), [&](const Sent& message) { return message.tag == first_tag; });
        for (const Sent& message : sent)
            trace[receiver].irecv(now_[receiver], message.bytes, from, message.tag, message.bytes, communicator.id);
        std::shuffle(sent.begin(), sent.end(), random_);
        while (!sent.empty()) {
            std::vector<std::uint64_t> requests;
            Time ready = now_[receiver];
            for (int count = 1 + below(static_cast<int>(sent.size())); count > 0; --count, sent.pop_back()) {
                requests.push_back(sent.back().bytes);
                ready = std::max(ready, sent.back().time);
            }
            late_sender[receiver] += ready - now_[receiver];
            const Time begin = std::exchange(now_[receiver], ready + below(5));
            trace[receiver].complete("MPI_Waitall", begin, now_[receiver], requests);
        }
    }

    std::mt19937 random_;
    int ranks_;

public:
    TraceWriter trace;
    Times late_sender;
    Times at_barrier;
    Time last_finalize = 0;
    std::uint64_t messages = 0;
    std::uint64_t lost = 0;

private:
    Times now_;
    int lost_per_cent_;
    std::vector<Shared> communicators_;
};

TEST(Properties, EachReceiveGetsItsOwnSendAndEachWaitItsTrueLength) {
    for (int seed = 0; seed < 24; ++seed) {
        SCOPED_TRACE(seed);
        RandomProgram program(seed, 150);
        const auto analysis = program.trace.analyze();
        EXPECT_EQ(analysis->messages.matched, program.messages);
        EXPECT_TRUE(analysis->anomalies.empty());
        EXPECT_EQ(waits(*analysis, WaitKind::late_sender), program.late_sender);
        EXPECT_EQ(waits(*analysis, WaitKind::wait_at_barrier), program.at_barrier);

        const MessageMatching matching(analysis->trace);
        for (const Rank& rank : analysis->trace.ranks) {
            std::uint64_t next = 0;
            matching.each_message(rank, [&](const Message& message) {
                EXPECT_EQ(message.bytes, std::uint64_t{rank.receives.at(next++).bytes});
            });
        }
    }
}

TEST(Properties, MissingReceivesAreCounted) {
    for (int seed = 0; seed < 6; ++seed) {
        RandomProgram program(seed, 400, 1);
        Settings settings;
        settings.clocks.method = SyncMethod::none;
        const auto analysis = program.trace.analyze(settings);
        ASSERT_GT(program.lost, 0);
        EXPECT_EQ(analysis->messages.unmatched_sends, program.lost);
        EXPECT_EQ(analysis->messages.matched, program.messages - program.lost);
        EXPECT_EQ(anomaly_count(*analysis, "unmatched_sends"), program.lost);
    }
}

void expect_path_tiles_without_waiting(const Analysis& analysis) {
    std::vector<Interval> segments;
    for (const Rank& rank : analysis.trace.ranks) {
        for (const Thread& thread : rank.threads) {
            Cursor<Wait> waits(thread.waits);
            for (const Interval& segment : thread.critical_path) {
                segments.push_back(segment);
                const auto next = waits.partition_point(0, [&](const Wait& wait) { return wait.end <= segment.begin; });
                ASSERT_TRUE(next == waits.size() || waits[next].begin >= segment.end);
            }
        }
    }
    std::sort(segments.begin(), segments.end(), [](Interval a, Interval b) { return a.begin < b.begin; });
    Time reached = analysis.summary.critical_path.interval.begin;
    for (const Interval& segment : segments) EXPECT_EQ(std::exchange(reached, segment.end), segment.begin);
    EXPECT_EQ(reached, analysis.summary.critical_path.interval.end);
}

TEST(Properties, PathTilesItsIntervalAndDelayCostsAddUpToTheWaiting) {
    for (int seed = 0; seed < 24; ++seed) {
        SCOPED_TRACE(seed);
        RandomProgram program(seed, 150);
        const auto analysis = program.trace.analyze();
        const Summary& summary = analysis->summary;
        expect_path_tiles_without_waiting(*analysis);
        EXPECT_EQ(summary.critical_path.interval.end, program.last_finalize);

        Duration waiting = 0;
        for (const WaitRow& row : analysis->profile.waits) waiting += row.time;
        const Duration charged =
            std::accumulate(summary.delay.sum.per_rank.begin(), summary.delay.sum.per_rank.end(), Duration{0});
        EXPECT_EQ(charged + summary.delay.unexplained, waiting);
        EXPECT_GE(summary.delay.unexplained, 0);
        // Rounding loses up to 3 ns of a wait, and these waits last only some 100 ns.
        EXPECT_LE(summary.delay.unexplained, 3 * analysis->trace.wait_count());
    }
}

TEST(Properties, TwoWindowsAddUpToTheWhole) {
    for (int seed = 0; seed < 6; ++seed) {
        RandomProgram program(seed, 150);
        Settings early;
        Settings late;
        early.window.to = late.window.from = program.last_finalize / 3;
        const auto whole = program.trace.analyze();
        const auto first = program.trace.analyze(early);
        const auto second = program.trace.analyze(late);
        expect_path_tiles_without_waiting(*second);
        for (std::size_t rank = 0; rank < program.late_sender.size(); ++rank) {
            const auto on_path = [&](const auto& analysis) {
                return analysis->summary.critical_path.sum.per_rank.at(rank);
            };
            EXPECT_EQ(waits(*first, WaitKind::late_sender)[rank] + waits(*second, WaitKind::late_sender)[rank],
                      program.late_sender[rank]);
            EXPECT_EQ(on_path(first) + on_path(second), on_path(whole));
        }
    }
}

/// Threads that stand in for the processes of a distributed analysis.
class SharedMemoryTransport final : public Transport {
public:
    struct Board {
        explicit Board(std::size_t processes) : posted(processes), barrier(static_cast<std::ptrdiff_t>(processes)) {}
        std::vector<std::vector<Bytes>> posted;
        std::barrier<> barrier;
    };

    SharedMemoryTransport(Board& board, std::size_t process) : board_(board), process_(process) {}

    std::size_t process() const override { return process_; }
    std::size_t processes() const override { return board_.posted.size(); }
    std::vector<Bytes> all_gather(const Bytes& mine) override { return exchange(std::vector(processes(), mine)); }
    void abort(int /*status*/) override {}

    std::vector<Bytes> exchange(std::vector<Bytes> outgoing) override {
        board_.posted[process_] = std::move(outgoing);
        board_.barrier.arrive_and_wait();
        std::vector<Bytes> incoming;
        incoming.reserve(board_.posted.size());
        for (const std::vector<Bytes>& posted : board_.posted) incoming.push_back(posted[process_]);
        board_.barrier.arrive_and_wait();
        return incoming;
    }

private:
    Board& board_;
    std::size_t process_;
};

std::string report_of(const std::string& anchor, std::size_t processes, std::size_t threads) {
    SharedMemoryTransport::Board board(processes);
    std::string report;
    Team(processes).parallel(processes, [&](std::size_t process) {
        const Team team(threads, std::make_unique<SharedMemoryTransport>(board, process));
        const Analysis analysis(team, anchor, {});
        if (team.leads()) report = json_report(*analysis.all) + text_report(*analysis.all);
    });
    return report;
}

TEST(Properties, ResultsDependOnNeitherThreadsNorProcessesNorMemory) {
    for (const int seed : {0, 3, 5}) {
        RandomProgram program(seed, seed == 0 ? 6000 : 500, seed == 3 ? 1 : 0);
        const std::string anchor = program.trace.finish();
        const std::string expected = report_of(anchor, 1, 1);
        EXPECT_EQ(report_of(anchor, 1, 4), expected);
        EXPECT_EQ(report_of(anchor, 2, 2), expected);
        EXPECT_EQ(report_of(anchor, 9, 1), expected);
        const MemoryLimit limited(0);
        EXPECT_EQ(report_of(anchor, 1, 2), expected);
        EXPECT_EQ(report_of(anchor, 3, 1), expected);
    }
}

struct Tick {
    Time time;
};

/// Its state depends on the last 64 / `shift` records, or with a shift of 0 on all.
struct Forgetful {
    unsigned shift;
    std::atomic<std::uint64_t>* visits;
    std::uint64_t state = 0;

    void visit(std::span<const Tick> ticks, Column<std::uint64_t>& states) {
        ++*visits;
        state = (state << shift) + ticks.size() * ticks[0].time * 0x9e3779b97f4a7c15;
        states.push_back(state);
    }
    Bytes save() const { return std::to_string(state); }
    void restore(const Bytes& bytes) { state = std::stoull(bytes); }
};

TEST(Properties, SlicesSideBySideGiveTheResultsOfOneWalk) {
    constexpr Time ticks = 150'000;
    for (const unsigned shift : {0, 8}) {
        std::atomic<std::uint64_t> visits = 0;
        Forgetful alone{shift, &visits};
        Column<std::uint64_t> states;
        for (Time time = ticks; time-- > 0;) alone.visit(std::array{Tick{time}}, states);
        std::uint64_t expected = 0;
        for (const std::uint64_t state : states) expected += state;

        for (const std::size_t processes : {1, 2}) {
            SharedMemoryTransport::Board board(processes);
            visits = 0;
            Team(processes).parallel(processes, [&](std::size_t process) {
                const Team team(2, std::make_unique<SharedMemoryTransport>(board, process));
                BackwardSweep<Tick> sweep(team, {0, ticks}, team.leads() ? ticks : 0);
                Outbox outbox(sweep.mail(), process);
                for (Time time = 0; team.leads() && time < ticks; ++time) outbox.post(sweep.slice_of(time), {time});
                outbox.close();
                Mail<std::uint64_t> results(team, 1);
                const auto post = [](std::uint64_t state, auto& to) { to.post(0, state); };
                EXPECT_EQ(sweep.run_side_by_side<std::uint64_t>(Forgetful{shift, &visits}, results, post),
                          alone.save());
                std::uint64_t sum = 0;
                results.each(0, [&](std::uint64_t state) { sum += state; });
                EXPECT_EQ(sum, team.leads() ? expected : 0);
            });
            if (shift > 0) {
                EXPECT_LT(visits, ticks * 13 / 10) << "good guesses were thrown away";
            }
        }
    }
}

TEST(Properties, AllThatHoldsForTeamsOfThreadsToo) {
    for (unsigned seed = 0; seed < 8; ++seed) {
        SCOPED_TRACE(seed);
        RandomHybrid program(seed, seed == 0 ? 1500 : 100, 1, seed % 2);
        const auto analysis = program.trace.analyze();
        const Summary& summary = analysis->summary;
        expect_path_tiles_without_waiting(*analysis);
        EXPECT_EQ(summary.critical_path.interval, (Interval{0, program.end}));
        EXPECT_EQ(share_of(summary.critical_path.per_region, "(idle)"), 0);
        EXPECT_NEAR(summary.delay.sum.total() + seconds(summary.delay.unexplained), summary.waiting, 1e-12);
        EXPECT_GE(summary.delay.unexplained, 0);
        // A wait that ends at the very instant when its thread ends another is not passed the blame.
        if (seed % 2 > 0) {
            EXPECT_LE(summary.delay.unexplained, 3 * analysis->trace.wait_count());
        }

        Settings late;
        late.window.from = program.end / 3;
        expect_path_tiles_without_waiting(*program.trace.analyze(late));

        const std::string anchor = program.trace.finish();
        const std::string expected = report_of(anchor, 1, 1);
        EXPECT_EQ(report_of(anchor, 2, 2), expected);
        const MemoryLimit limited(0);
        EXPECT_EQ(report_of(anchor, 3, 1), expected);
    }
}

}  // namespace
}  // namespace synthetic
