#include "support/text.hpp"

#include <gtest/gtest.h>

#include <array>

namespace support {
namespace {

TEST(Text, ReadsSizesAsPeopleTypeThem) {
    EXPECT_EQ(parse_size("4096"), 4096U);
    EXPECT_EQ(parse_size("256M"), 256U << 20);
    EXPECT_EQ(parse_size(" 1.5 GiB\r\n"), 3U << 29);
    EXPECT_EQ(parse_size("64kb"), 64U << 10);
    for (const char* wrong : {"", "M", "-1K", "1,5G", "12 parsecs", "nan", "inf", "1e30"}) {
        EXPECT_FALSE(parse_size(wrong)) << wrong;
    }
}

TEST(Text, ReadsDurationsAsPeopleTypeThem) {
    EXPECT_EQ(parse_duration("200ms"), 200'000'000);
    EXPECT_EQ(parse_duration("1.5"), 1'500'000'000);
    EXPECT_EQ(parse_duration("10 \u00b5s"), 10'000);
    EXPECT_EQ(parse_duration("2MIN"), 120'000'000'000);
    EXPECT_FALSE(parse_duration("soon"));
}

TEST(Text, SplitsListsWithStraySeparators) {
    EXPECT_EQ(split_list(" a, b;c ,,d "), (std::vector<std::string>{"a", "b", "c", "d"}));
}

TEST(Text, SuggestsOnlyNamesThatAreNear) {
    constexpr std::array<std::string_view, 6> known{"all", "irq", "memory", "sync", "MPIRECORD_PAPI", "extra_work"};
    for (const auto& [word, meant] : {std::pair("iqr", "irq"),
                                      {"al", "all"},
                                      {"mem", "memory"},
                                      {"memroy", "memory"},
                                      {"sync-method", "sync"},
                                      {"mpirecord_pappi", "MPIRECORD_PAPI"},
                                      {"xtra-wrok", "extra_work"}}) {
        EXPECT_EQ(nearest(word, known), meant);
    }
    for (const char* word : {"", "x", "24", "tcp", "history", "MPIRECORD_DIR", "extra_fun"}) {
        EXPECT_EQ(suggestion(word, known), "") << word;
    }
    EXPECT_EQ(suggestion("synk", known), " Did you mean sync?");
}

TEST(Text, FindsTheNearestName) {
    const std::array<std::string_view, 3> names{"sched", "faults", "samples"};
    EXPECT_EQ(nearest("SAMPELS", names), "samples");
}

TEST(Text, KeepsControlCharactersOffTheTerminal) {
    EXPECT_EQ(printable("a\x1b[2J\n\xff\xc2\x9b \u00e9"), "a\\x1b[2J\\x0a\\xff\\xc2\\x9b \u00e9");
}

TEST(Text, QuotesShellWordsOnlyWhenNeeded) {
    EXPECT_EQ(shell_word("run/trace.otf2"), "run/trace.otf2");
    EXPECT_EQ(shell_word("it's $HOME"), "'it'\\''s $HOME'");
}

}  // namespace
}  // namespace support
