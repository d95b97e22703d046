#include <gtest/gtest.h>

#include <cstdlib>

#include "analyzer/import/logs/log_file.hpp"
#include "analyzer/import/logs/stamps.hpp"

namespace analyzer {
namespace {

/// 2026-03-09T14:05:09Z
constexpr Time stamp_time = 1'773'065'109 * one_second;

TEST(Stamps, EachFormGivesItsTimeAndLeavesTheMessage) {
    constexpr Duration quarter = one_second / 4;
    const std::vector<std::pair<std::string, Duration>> forms{{"2026-03-09T14:05:09Z", 0},
                                                              {"2026-03-09t14:05:09.25z", quarter},
                                                              {"[2026-03-09 15:05:09,250 +0100]", quarter},
                                                              {"2026-03-09T08:35:09-05:30", 0},
                                                              {"2026/03/09 14:05:09 UTC -", 0},
                                                              {"2026-03-09 2:05:09 PM", 0},
                                                              {"20260309T140509.2500000009", quarter},
                                                              {"<34>1 2026-03-09T16:05:09+02", 0},
                                                              {"Mar  9 14:05:09", 0},
                                                              {"<13>MAR 09 14:05:09.25", quarter},
                                                              {"Mon Mar  9 14:05:09 CET 2026:", 0},
                                                              {"\xef\xbb\xbf"
                                                               "1773065109",
                                                               0},
                                                              {"1773065109,25", quarter},
                                                              {"[1773065109250]", quarter}};
    for (const auto& [form, later] : forms) {
        SCOPED_TRACE(form);
        const std::string line = form + " 12 steps";
        const Stamp stamp = find_stamp(line).value_or(Stamp{});
        EXPECT_EQ(stamp.clock_time(stamp_time) - stamp.zone.value_or(0), stamp_time + later);
        EXPECT_EQ(stamp.text, "12 steps");
    }
    for (const char* line : {"2026-02-30 10:00:00 a", "2026-03-09 25:00:00 a", "03/09/2026 14:05:09", "12345678901 a",
                             "step 1773065109", "1773065109abc", "Marx 9 14:05:09"})
        EXPECT_FALSE(find_stamp(line)) << line;
}

struct ReadLog {
    /// The run begins at `start` and takes two hours.
    ReadLog(const char* zone, Time start, std::string_view text) {
        setenv("TZ", zone, 1);
        const auto read = [&](std::span<char> buffer) {
            const std::size_t size = text.copy(buffer.data(), buffer.size());
            text.remove_prefix(size);
            return size;
        };
        LogLines log;
        Anomalies anomalies;
        read_log(read, "a.log", LogLine::first_file, {{0, 2 * one_hour}, start}, log, anomalies);
        unsetenv("TZ");
        for (const LogLine& line : log.lines) minutes.push_back(line.time / (60 * one_second));
        for (const Anomalies::Entry& entry : anomalies.entries()) notes += entry.detail;
    }

    std::vector<Time> minutes;
    std::string notes;
};

TEST(LogFile, AStampWithoutAZoneIsLocalUnlessOnlyUtcFits) {
    const ReadLog local("EST5", stamp_time, "2026-03-09 09:15:09 a\n2026-03-09 14:25:09 b");
    EXPECT_EQ(local.minutes, std::vector<Time>{10});
    EXPECT_NE(local.notes.find("UTC-05:00"), std::string::npos);
    const ReadLog utc("EST5", stamp_time, "2026-03-09 14:25:09 b");
    EXPECT_EQ(utc.minutes, std::vector<Time>{20});
    EXPECT_NE(utc.notes.find("taken as UTC"), std::string::npos);
    const ReadLog neither("EST5", stamp_time, "2026-03-09 20:00:00 c");
    EXPECT_TRUE(neither.minutes.empty());
    EXPECT_NE(neither.notes.find("and the run from 2026-03-09 14:05:09"), std::string::npos);
}

TEST(LogFile, FollowsTheTurnOfTheYearAndAnHourThatComesTwice) {
    constexpr Time new_year = 1'798'761'600 * one_second, clocks_put_back = 1'792'890'000 * one_second;
    EXPECT_EQ(ReadLog("UTC0", new_year - one_hour, "Dec 31 23:50:00 a\nJan  1 00:10:00 b").minutes,
              (std::vector<Time>{50, 70}));
    EXPECT_EQ(ReadLog("CET-1CEST,M3.5.0,M10.5.0/3", clocks_put_back - one_hour,
                      "Oct 25 02:05:00 a\nOct 25 02:50:00 b\nOct 25 02:10:00 c\nOct 25 02:55:00 d")
                  .minutes,
              (std::vector<Time>{5, 50, 70, 115}));
}

TEST(LogFile, ANumberOrADateInAMessageIsNoStamp) {
    EXPECT_EQ(ReadLog("UTC0", stamp_time, "2026-03-09T14:15:09Z a\n1000000000 bytes\nbuilt 2020-01-01 10:00").minutes,
              (std::vector<Time>{10, 10, 10}));
}

}  // namespace
}  // namespace analyzer
