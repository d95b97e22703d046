#include "probes/calls.hpp"

#include <gtest/gtest.h>

#include <string>

namespace probes {
namespace {

/// Each hit takes one nanosecond.
class CallsTest : public testing::Test {
protected:
    void hit(ProbeId probe, std::uint32_t roles, std::uint64_t stack, std::uint64_t top = 0) {
        calls_.add(probe, true, {{}, roles}, {++time_, stack, top}, notes_);
    }

    /// "+1" and "-1" for a region, "1=5" for time spent, and "1!" for a cut.
    std::string seen() {
        std::string text;
        for (const Calls::Note& note : std::exchange(notes_, {})) {
            const std::string probe = std::to_string(note.probe);
            if (note.kind == Calls::Note::entered) text += "+" + probe + " ";
            if (note.kind == Calls::Note::left) text += "-" + probe + " ";
            if (note.kind == Calls::Note::spent) text += probe + "=" + std::to_string(note.value) + " ";
            if (note.kind == Calls::Note::cut) text += probe + "! ";
        }
        return text;
    }

    Calls calls_;
    Calls::Notes notes_;
    std::uint64_t time_ = 0;
};

TEST_F(CallsTest, RecursionIsTimedOnceAndAnExitWithoutEntryIsIgnored) {
    hit(1, Site::entry, 900);
    hit(2, Site::exit, 850);
    hit(1, Site::entry, 800);
    hit(1, Site::exit, 800);
    hit(1, Site::exit, 900);
    hit(1, Site::exit, 1000);
    EXPECT_EQ(seen(), "+1 +1 -1 1=4 -1 ");
}

TEST_F(CallsTest, UnwoundCallsEndAtTheNextHitAboveThem) {
    hit(1, Site::entry, 900);
    hit(2, Site::entry, 800);
    hit(0, Site::landing, 900);
    hit(1, Site::entry, 900);
    EXPECT_EQ(seen(), "+1 +2 2=1 -2 1=3 -1 +1 ");
}

TEST_F(CallsTest, ATailCallLastsUntilItReturnsIfATrapIsThere) {
    hit(1, Site::entry | Site::tail, 900, 77);
    EXPECT_EQ(seen(), "+1 1! 1=0 -1 ");
    calls_.expect_return(1, 77);
    hit(1, Site::entry | Site::tail, 900, 77);
    hit(2, Site::entry | Site::tail, 900, 77);
    hit(1, Site::landing, 908);
    EXPECT_EQ(seen(), "+1 +2 2=1 -2 1=2 -1 ");
}

TEST_F(CallsTest, ALongCallIsAccountedInPartsAndEndsWithItsProbe) {
    hit(1, Site::entry, 900);
    hit(2, Site::entry, 800);
    calls_.catch_up(200'000'001, notes_);
    calls_.forget(1, 200'000'008, notes_);
    EXPECT_EQ(seen(), "+1 +2 1=200000000 2=199999999 1=7 -1 ");
}

TEST(TrapBudget, SparesASteadyRateAndABurstAndNamesTheWorstOnce) {
    TrapBudget budget(25'000);
    std::uint64_t time = 0;
    for (int trap = 0; trap < 500'000; ++trap) ASSERT_FALSE(budget.spend(1, time += 50'000));
    ASSERT_FALSE(budget.spend(2, time, 290'000));
    EXPECT_EQ(budget.spend(1, time, 20'000), 2);
    EXPECT_FALSE(budget.spend(2, time, 1'000'000));
    EXPECT_FALSE(budget.spend(1, time, 20'000));
    EXPECT_FALSE(TrapBudget(0).spend(1, time, 1'000'000'000));
}

}  // namespace
}  // namespace probes
