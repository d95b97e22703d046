#include <fcntl.h>
#include <gtest/gtest.h>

#include <random>

#include "analyzer/apps/watch/follower.hpp"
#include "analyzer/apps/watch/job.hpp"
#include "analyzer/apps/watch/terminal.hpp"

namespace analyzer::watch {
namespace {

using namespace std::chrono_literals;
using otf2writer::Status;

constexpr std::uint64_t second = 1'000'000'000;

Status busy(double in_mpi) {
    Status status;
    status.interval = second;
    status.recent = {.length = 2 * second, .in_mpi = static_cast<std::uint64_t>(2 * second * in_mpi), .calls = 10};
    return status;
}

Status waiting(std::uint64_t seconds, const char* call = "MPI_Recv") {
    Status status = busy(1);
    status.doing = Status::Doing::calling;
    status.doing_for = status.idle_for = seconds * second;
    status.call = call;
    return status;
}

Status computing(std::uint64_t seconds) {
    Status status = busy(0);
    status.doing_for = status.idle_for = seconds * second;
    return status;
}

Status polling(std::uint64_t seconds, std::uint64_t polls) {
    Status status = computing(seconds);
    status.doing = Status::Doing::polling;
    status.recent.failed_polls = polls;
    return status;
}

Job job_of(const std::vector<Status>& statuses) {
    Job job{"run", JobState::running};
    for (const Status& status : statuses) {
        RankView& rank = job.ranks.emplace_back();
        rank.state = RankState::running;
        rank.status = status;
    }
    diagnose(job, default_hang_after);
    return job;
}

/// Such as "hang 0 1; straggler 2; ".
std::string alerts_of(const std::vector<Status>& statuses) {
    std::string text;
    for (const Alert& alert : job_of(statuses).alerts) {
        text += alert.kind;
        for (const RankId rank : alert.ranks) text += " " + std::to_string(number(rank));
        text += "; ";
    }
    return text;
}

TEST(Watch, StragglersWaitMuchLessThanTheRest) {
    EXPECT_EQ(alerts_of({busy(0.4), busy(0.02)}), "straggler 1; ");
    EXPECT_EQ(alerts_of({busy(0.86), busy(0.57), busy(0.28), busy(0)}), "straggler 3; ");
    EXPECT_EQ(alerts_of({busy(0.1), busy(0.01), busy(0.12)}), "");
    EXPECT_EQ(alerts_of({busy(0.9), busy(0.6), busy(0.95)}), "");
    EXPECT_EQ(alerts_of({busy(0)}), "");
    EXPECT_EQ(alerts_of({polling(2, 1'000'000), waiting(2)}), "");
}

TEST(Watch, HangIsSuspectedSoonOnlyIfAllWait) {
    EXPECT_EQ(alerts_of({waiting(2), waiting(9)}), "");
    EXPECT_EQ(alerts_of({waiting(4), waiting(9)}), "hang 0 1; ");
    EXPECT_EQ(alerts_of({waiting(9), computing(9)}), "straggler 1; ");
    EXPECT_EQ(alerts_of({waiting(40), computing(40)}), "hang 0; straggler 1; ");
    EXPECT_EQ(alerts_of({computing(400), computing(400)}), "");
    EXPECT_EQ(alerts_of({waiting(9, "MPI_File_write_all"), waiting(9)}), "");
    EXPECT_EQ(alerts_of({waiting(40), busy(0.9), busy(0.9)}), "stuck 0; ");
    EXPECT_EQ(alerts_of({polling(9, 1'000'000), waiting(9)}), "hang 0 1; ");
    EXPECT_EQ(alerts_of({polling(90, 1000), polling(90, 1000)}), "");

    Status with_listener = waiting(9);
    with_listener.threads_outside = 1;
    EXPECT_EQ(alerts_of({with_listener, waiting(9)}), "");
    Status paused = computing(400);
    paused.recording = Status::Recording::paused;
    EXPECT_EQ(alerts_of({paused, waiting(9)}), "");
}

TEST(Watch, StatusThatIsHalfRewrittenIsNeverTakenForWhole) {
    Status status = waiting(4);
    status.ranks = 2;
    status.program = "a b\nend 0";
    status.functions = {{"MPI_Recv", 3, 4}};
    const std::string before = format_status(status);
    status.sequence = 123456;
    status.recent.sent = 77;
    const std::string after = format_status(status);
    EXPECT_EQ(otf2writer::parse_status(after + "left over").recent, status.recent);
    EXPECT_EQ(otf2writer::parse_status(after).program, "a b\\x0aend 0");
    for (std::size_t written = 0; written < after.size(); ++written) {
        try {
            const Status read =
                otf2writer::parse_status(after.substr(0, written) + before.substr(std::min(written, before.size())));
            EXPECT_EQ(read.sequence == 123456, read.recent.sent == 77) << written;
        } catch (const otf2writer::TornStatus&) {
            EXPECT_GT(written, 0U);
        }
    }
}

TEST(Watch, JobOnAnotherMachineIsGivenUpAfterALongSilence) {
    const otf2writer::Scratch scratch(testing::TempDir() + "watch-");
    const otf2writer::Directory& directory = scratch.directory();
    otf2writer::make_directories(directory.journals());
    Status status = busy(0.5);
    status.ranks = 1;
    const auto publish = [&] {
        ++status.sequence;
        const std::string text = format_status(status);
        support::write_at(support::open_file(directory.status(0), O_WRONLY | O_CREAT).get(), text.data(), text.size(),
                          0);
    };
    Follower follower(directory.path);
    const Clock::time_point start = Clock::now();
    publish();
    EXPECT_EQ(follower.look(start).state, JobState::running);
    EXPECT_FALSE(follower.is_settled());
    EXPECT_EQ(follower.look(start + 4s).state, JobState::silent);
    EXPECT_FALSE(follower.is_over());
    publish();
    EXPECT_EQ(follower.look(start + 5s).state, JobState::running);
    EXPECT_TRUE(follower.is_settled());
    follower.look(start + 30s);
    EXPECT_TRUE(follower.is_over());
}

TEST(Watch, ScreenFitsAnyTerminalAfterAnyKeys) {
    std::mt19937 chance(1);
    Status odd = waiting(9, "\033[2J\u00e9");
    odd.program = odd.host = odd.call;
    const Job job = job_of(std::vector<Status>(50, odd));
    Screen screen;
    for (int turn = 0; turn < 500; ++turn) {
        screen.press(static_cast<Key>(chance() % 2 == 0 ? 256 + chance() % 6 : chance() % 128));
        const std::size_t width = 1 + chance() % 140, height = 1 + chance() % 30;
        const std::vector<Line> lines = screen.draw(job, width, height);
        ASSERT_EQ(lines.size(), height);
        for (const Line& line : lines) {
            EXPECT_LE(line.text.size() - std::count(line.text.begin(), line.text.end(), '\xa9'), width);
            EXPECT_EQ(line.text.find('\033'), std::string::npos);
        }
    }
}

TEST(Watch, KeysMayArriveInPieces) {
    std::string bytes = "q\033[1;5C\033[6";
    EXPECT_EQ(take_keys(bytes), std::vector{static_cast<Key>('q')});
    EXPECT_EQ(take_keys(bytes += "~\033OA"), (std::vector{Key::page_down, Key::up}));
    EXPECT_EQ(bytes, "");
}

}  // namespace
}  // namespace analyzer::watch
