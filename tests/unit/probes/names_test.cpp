// What users type, and the texts that pass between the parts.
#include "probes/names.hpp"

#include <gtest/gtest.h>

#include "probes/plan.hpp"
#include "probes/requests.hpp"
#include "probes/spec.hpp"
#include "support/text.hpp"

namespace probes {
namespace {

std::string parsed(std::string_view text) {
    std::vector<std::string> problems;
    std::string result;
    for (const Spec& spec : parse_specs(text, problems)) result += spec.text() + "|";
    return result + std::to_string(problems.size());
}

TEST(Specs, CommasInsideANameDoNotSplitIt) {
    EXPECT_EQ(parsed(" a, b;c d\r\ne,,"), "a@time|b@time|c@time|d@time|e@time|0");
    EXPECT_EQ(parsed("f(int, std::map<int, long>) const @ COUNT,g<1, 2>"),
              "f(int, std::map<int, long>) const@count|g<1, 2>@time|0");
    EXPECT_EQ(parsed("A::operator<,A::operator,,A::operator(),operator new,operator<<"),
              "A::operator<@time|A::operator,@time|A::operator()@time|operator new@time|operator<<@time|0");
    EXPECT_EQ(parsed("my file.c:12@counters,/home/a@b/c.c:3"), "my file.c:12@counters|/home/a@b/c.c:3@time|0");
    EXPECT_EQ(parsed("a@,@count,b@often,c\x1b,d"), "d@time|4");
}

TEST(Specs, AFileIsTheEndOfAPath) {
    const SourceLine line = *SourceLine::parse("./src/a.c:7");
    EXPECT_EQ(line.line, 7);
    EXPECT_TRUE(line.is_in("/x/build/../src/a.c"));
    EXPECT_FALSE(line.is_in("/x/mysrc/a.c"));
    EXPECT_FALSE(SourceLine::parse("a::b"));
}

TEST(Names, Matching) {
    const char* const step = "_ZNK4grid6Solver4stepEdi.constprop.0";
    const char* const mix = "_ZN4grid3mixIidEET_S1_T0_";
    for (const auto& [pattern, symbol, expected] : std::initializer_list<std::tuple<const char*, const char*, Match>>{
             {"solve", "solve", Match::exact},
             {"solve", "solve.isra.0", Match::exact},
             {"read", "read@@GLIBC_2.2.5", Match::exact},
             {"solve", "resolve", Match::none},
             {"Solve", "solve", Match::none},
             {"s?l*", "solve", Match::wildcard},
             {"grid::Solver::step", step, Match::exact},
             {"_ZNK4grid6Solver4stepEdi", step, Match::exact},
             {"grid::Solver::step( double,int )const", step, Match::exact},
             {"Solver::step(double, int)", step, Match::short_form},
             {"Solver::step(int)", step, Match::none},
             {"olver::step", step, Match::none},
             {"Sol*::step", step, Match::wildcard},
             {"grid::mix<int, double>", mix, Match::exact},
             {"int grid::mix<int, double>(int, double)", mix, Match::exact},
             {"mix", mix, Match::short_form},
             {"mix<long, *>", mix, Match::none},
             {"hidden", "_ZN12_GLOBAL__N_16hiddenEv", Match::short_form},
             {"(anonymous namespace)::hidden", "_ZN12_GLOBAL__N_16hiddenEv", Match::exact},
             {"label", "_Z5labelB5cxx11v", Match::exact},
             {"A::operator<", "_ZN1AltEi", Match::exact},
             {"A::~A", "_ZN1AD2Ev", Match::exact},
             {"DGEMM", "dgemm_", Match::short_form},
             {"Physics::Advance", "__physics_MOD_advance", Match::short_form},
             {"advance", "physics_mp_advance_", Match::short_form},
             {"physics::adv*", "_QMphysicsPadvance", Match::wildcard}}) {
        EXPECT_EQ(match(pattern, FunctionName(symbol)), expected) << pattern << " " << symbol;
        if (expected != Match::none) {
            EXPECT_NE(support::lower_case(symbol).find(required_part(pattern)), std::string::npos) << pattern;
        }
    }
}

TEST(Resolution, TextThatIsCutShortIsAnError) {
    const Resolution sent{{{"f\tg", "f", {1, 2}, {{{1, 3}, Site::tail, 8, 5, 9}}}}, {"a\nnote"}, {}};
    const std::string text = sent.text();
    EXPECT_EQ(Resolution::parse(text).text(), text);
    EXPECT_EQ(Resolution::parse(text).plans.at(0).sites.at(0).return_offset, 9);
    for (std::size_t size = 0; size < text.size(); ++size) EXPECT_NE(Resolution::parse(text.substr(0, size)).error, "");
}

TEST(RankSet, Ranges) {
    EXPECT_EQ(RankSet::parse("0, 4-7")->text(), "0-0,4-7");
    EXPECT_FALSE(RankSet::parse("0,4-7")->contains(3));
    EXPECT_TRUE(RankSet::parse("ALL")->contains(3));
    for (const char* bad : {"", "-1", "2-", "7-4", "1x", "99999999999"}) EXPECT_FALSE(RankSet::parse(bad)) << bad;
}

}  // namespace
}  // namespace probes
