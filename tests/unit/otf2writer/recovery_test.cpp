// Journals, the merger and recovery together. What comes out is read back by libotf2.
#include "otf2writer/recovery.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <otf2/otf2.h>

#include <random>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/journal.hpp"
#include "otf2writer/salvage.hpp"

namespace otf2writer {
namespace {

struct Killed {};

/// One rank with one thread, whose regions have the ids 0 to 3 and whose ticks are nanoseconds.
class Rank {
public:
    Rank() {
        log_.emplace();
        log_->attach(directory_.definition_log(0));
        log_->add({Kind::rank, {log_->string("node"), log_->string(boot_id())}, {0, 1, 0, 0}});
        for (const char* name : {"a", "b", "c", "d"}) {
            log_->add({Kind::region, {log_->string(name), log_->string(""), log_->string("")}, {1, 1}});
        }
        for (std::uint32_t stack = 0; stack < 8; ++stack) log_->add({Kind::context, {0, stack - 1, no_id}});
    }

    template <Type type, class... Values>
    void append(std::uint64_t time, Values... values) {
        JournalImage& image = journal_.image();
        if (image.head == merger_.state().consumed + JournalImage::capacity) drain(time);
        fill<type>(image.ring[image.head % JournalImage::capacity], time, values...);
        ++image.head;
    }

    void drain(std::uint64_t now, const std::vector<Record>& kernel = {}, const std::vector<Record>& probes = {}) {
        merger_.merge_with_probes(journal_.image().ring, journal_.image().head, {now, now}, kernel, probes, false);
        journal_.commit(merger_.state());
    }

    /// The next write stops after this share of its bytes, or just after it is done.
    void die_in_next_write(double share) { share_written_ = share; }

    /// Recovers, and returns the events as "+REGION@TIME" and "-REGION@TIME", with a poll count as "xN" and a
    /// stack as "sN".
    std::vector<std::string> recovered() {
        log_.reset();
        const Scratch target(scratch_.directory().path + "/target-");
        salvage(directory_, target.directory(), false);
        return read(target.directory().anchor());
    }

private:
    void write(const void* data, std::size_t size, std::uint64_t offset) {
        const double share = std::min(share_written_.value_or(1), 1.0);
        support::write_at(events_.get(), data, static_cast<std::size_t>(share * static_cast<double>(size)), offset);
        if (share_written_) throw Killed();
    }

    template <char sign>
    static OTF2_CallbackCode note(OTF2_LocationRef /*location*/, OTF2_TimeStamp time, std::uint64_t /*position*/,
                                  void* events, OTF2_AttributeList* attributes, OTF2_RegionRef region) {
        std::string text = sign + std::to_string(region) + "@" + std::to_string(time);
        std::uint64_t count = 0;
        if (OTF2_AttributeList_TestAttributeByID(attributes, standard::call_count)) {
            OTF2_AttributeList_GetUint64(attributes, standard::call_count, &count);
            text += "x" + std::to_string(count);
        }
        if (OTF2_AttributeList_TestAttributeByID(attributes, standard::call_stack)) {
            OTF2_CallingContextRef stack = 0;
            OTF2_AttributeList_GetCallingContextRef(attributes, standard::call_stack, &stack);
            text += "s" + std::to_string(stack);
        }
        static_cast<std::vector<std::string>*>(events)->push_back(text);
        return OTF2_CALLBACK_SUCCESS;
    }

    static std::vector<std::string> read(const std::string& anchor) {
        std::vector<std::string> events;
        OTF2_Reader* reader = OTF2_Reader_Open(anchor.c_str());
        OTF2_Reader_SetSerialCollectiveCallbacks(reader);
        OTF2_Reader_SelectLocation(reader, 0);
        OTF2_Reader_OpenEvtFiles(reader);
        OTF2_EvtReader* location = OTF2_Reader_GetEvtReader(reader, 0);
        OTF2_EvtReaderCallbacks* callbacks = OTF2_EvtReaderCallbacks_New();
        OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks, note<'+'>);
        OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks, note<'-'>);
        OTF2_Reader_RegisterEvtCallbacks(reader, location, callbacks, &events);
        std::uint64_t count = 0;
        EXPECT_EQ(OTF2_Reader_ReadLocalEvents(reader, location, 1'000'000, &count), OTF2_SUCCESS);
        OTF2_EvtReaderCallbacks_Delete(callbacks);
        OTF2_Reader_Close(reader);
        return events;
    }

    Scratch scratch_{temporary_directory() + "/recovery-"};
    Directory directory_ = Directory::claim(scratch_.directory().path + "/run");
    std::optional<DefinitionLog> log_;
    support::Descriptor events_ = support::open_file(directory_.growing_events({}), O_WRONLY | O_CREAT);
    Journal journal_ = [this] {
        Journal journal;
        journal.move_to(directory_.journal({}));
        return journal;
    }();
    Merger merger_{[this](const void* data, std::size_t size, std::uint64_t at) { write(data, size, at); },
                   journal_.image().chunk,
                   {}};
    std::optional<double> share_written_;
};

using Events = std::vector<std::string>;

Record kernel_enter(std::uint64_t time) {
    return make_record<Type::enter>(time, 3, no_id, no_id);
}

Record kernel_leave(std::uint64_t time) {
    return make_record<Type::leave>(time);
}

TEST(Merger, AWorkersImplicitTaskEndsOnceAndAtTheMastersTimeEvenInItsSleep) {
    const std::vector<std::string> expected{"+0@10", "+1@20", "+2@30", "-2@50", "-1@50", "-0@50", "+2@50", "-2@90"};
    for (const bool drained_first : {false, true}) {
        Rank rank;
        rank.append<Type::enter>(10, 0, no_id, no_id);
        rank.append<Type::enter>(20, 1, no_id, no_id);
        rank.drain(40, {make_record<Type::enter>(30, 2, no_id, no_id)});
        if (drained_first) rank.drain(60, {make_record<Type::implicit_task_end>(50, 1, 0, 0)});
        rank.append<Type::implicit_task_end>(50, 1, 0, 0);
        rank.drain(100, {make_record<Type::leave>(90)});
        EXPECT_EQ(rank.recovered(), expected);
    }
}

TEST(Merger, NestsKernelIntervalsByTime) {
    Rank rank;
    rank.append<Type::enter>(10, 0, no_id, no_id);
    rank.append<Type::leave>(40);
    rank.drain(100, {kernel_enter(2), kernel_leave(4), kernel_enter(20), kernel_leave(30), kernel_enter(50),
                     kernel_leave(60)});
    EXPECT_EQ(rank.recovered(), (Events{"+3@2", "-3@4", "+0@10", "+3@20", "-3@30", "-0@40", "+3@50", "-3@60"}));
}

/// Of the region 2.
Record probe(Type type, std::uint64_t time) {
    Record record = make_record<Type::enter>(time, 2, no_id, no_id);
    record.type = type;
    return record;
}

TEST(Merger, LeavesAProbeThatEndsDuringACallAfterThatCall) {
    Rank rank;
    rank.append<Type::enter>(10, 0, no_id, no_id);
    rank.drain(25, {kernel_enter(20)}, {probe(Type::enter, 5), probe(Type::leave, 22)});
    rank.append<Type::leave>(40);
    rank.drain(100, {kernel_leave(30), kernel_enter(50), kernel_leave(60)});
    EXPECT_EQ(rank.recovered(), (Events{"+2@5", "+0@10", "+3@20", "-3@30", "-0@40", "-2@40", "+3@50", "-3@60"}));
}

TEST(Merger, SplitsAProbeAroundTheEndOfAnOuterRegionAlsoInRecovery) {
    Rank rank;
    rank.append<Type::enter>(10, 0, no_id, no_id);
    rank.drain(25, {}, {probe(Type::enter, 20)});
    rank.append<Type::leave>(40);
    EXPECT_EQ(rank.recovered(), (Events{"+0@10", "+2@20", "-2@40", "-0@40", "+2@40", "-2@40"}));
}

TEST(Merger, ProbesChangeNoOtherEventWhereverTheyBeginAndEnd) {
    for (unsigned seed = 0; seed < 30; ++seed) {
        std::mt19937 random(seed);
        Rank rank;
        Events expected;
        std::vector<Record> kernel, probes;
        int depth = 0, open_probes = 0;
        std::uint64_t time = 0;
        for (int step = 0; step < 300 || depth + open_probes > 0; ++step) {
            const std::string at = "@" + std::to_string(time += 10);
            const bool opens = step < 300 && random() % 2 == 0;
            const unsigned source = random() % 4;
            if (source == 0 && (opens || depth > 0)) {
                opens ? rank.append<Type::enter>(time, 0, no_id, no_id) : rank.append<Type::leave>(time);
                expected.push_back((opens ? "+0" : "-0") + at);
                depth += opens ? 1 : -1;
            } else if (source == 1 && (opens || open_probes > 0)) {
                probes.push_back(probe(opens ? Type::enter : Type::leave, time));
                open_probes += opens ? 1 : -1;
            } else if (source == 2) {
                kernel.insert(kernel.end(), {kernel_enter(time), kernel_leave(time + 5)});
                expected.insert(expected.end(), {"+3" + at, "-3@" + std::to_string(time + 5)});
            } else if (source == 3 && opens) {
                rank.drain(time, std::exchange(kernel, {}), std::exchange(probes, {}));
            }
        }
        rank.drain(time + 1000, kernel, probes);
        Events events = rank.recovered();
        EXPECT_NE(events.back(), "-2@" + std::to_string(time + 1000)) << seed;
        EXPECT_GT(std::erase_if(events, [](const std::string& event) { return event[1] == '2'; }), 0);
        EXPECT_EQ(events, expected) << seed;
    }
}

TEST(Merger, MovesARecordOutOfAKernelIntervalThatSpansTwoDrains) {
    Rank rank;
    rank.append<Type::enter>(10, 0, no_id, no_id);
    rank.drain(25, {kernel_enter(20)});
    rank.append<Type::leave>(29);
    rank.drain(100, {kernel_leave(30)});
    EXPECT_EQ(rank.recovered(), (Events{"+0@10", "+3@20", "-3@30", "-0@30"}));
}

TEST(Merger, EndsAKernelIntervalWhoseLeaveComesLate) {
    Rank rank;
    rank.append<Type::enter>(10, 0, no_id, no_id);
    rank.append<Type::enter>(30, 1, no_id, no_id);
    rank.drain(35, {kernel_enter(20)});
    rank.drain(50, {kernel_leave(28)});
    EXPECT_EQ(rank.recovered(), (Events{"+0@10", "+3@20", "-3@30", "+1@30", "-1@50", "-0@50"}));
}

TEST(Merger, FoldsFailedPollsAcrossDrainsUntilAGapOrASuccess) {
    Rank rank;
    const auto fail = [&](std::uint32_t region, std::uint64_t time) {
        rank.append<Type::enter>(time, region, no_id, no_id);
        rank.append<Type::failed_poll>(time + 5);
    };
    for (std::uint64_t poll = 1; poll <= 10'000; ++poll) fail(poll % 4 == 0 ? 1 : 0, 10 * poll);
    fail(0, 900'000);
    rank.append<Type::enter>(900'010, 0, no_id, no_id);
    rank.append<Type::leave>(900'020);
    EXPECT_EQ(rank.recovered(), (Events{"+0@10", "-0@100005x7500", "+1@100005", "-1@100005x2500", "+0@900000",
                                        "-0@900005x1", "+0@900010", "-0@900020"}));
}

void fail_to_poll(Rank& rank, std::uint64_t time, std::uint32_t stack, std::uint32_t region = 0) {
    rank.append<Type::enter>(time, region, 0, stack);
    rank.append<Type::failed_poll>(time + 5);
}

TEST(Merger, EndsARunOfPollsWhenItsStackStopsPolling) {
    Rank rank;
    for (std::uint64_t poll = 1; poll <= 10; ++poll) fail_to_poll(rank, 40'000 * poll, poll <= 4 ? 1 : 2);
    EXPECT_EQ(rank.recovered(),
              (Events{"+0@40000s1", "-0@240005x4", "+0@240005s2", "-0@240005x2", "+0@280000s2", "-0@400005x4"}));
}

TEST(Merger, FoldsPollsFromManyStacks) {
    Rank rank;
    for (std::uint32_t poll = 0; poll < 80; ++poll) fail_to_poll(rank, 10 + 10 * poll, poll % 8);
    EXPECT_EQ(rank.recovered(), (Events{"+0@10s0", "-0@805x10", "+0@805s1", "-0@805x10", "+0@805s2", "-0@805x10",
                                        "+0@805", "-0@805x50"}));
}

TEST(Merger, FoldsPollsOfSeveralFunctionsFromSeveralStacksEach) {
    Rank three, four;
    for (std::uint32_t poll = 0; poll < 240; ++poll) {
        fail_to_poll(three, 10 + 10 * poll, poll % 6, poll % 6 / 2);
        fail_to_poll(four, 10 + 10 * poll, poll % 8, poll % 8 / 2);
    }
    EXPECT_EQ(three.recovered(), (Events{"+0@10s0", "-0@2405x40", "+0@2405s1", "-0@2405x40", "+1@2405", "-1@2405x80",
                                         "+2@2405", "-2@2405x80"}));
    EXPECT_EQ(four.recovered(), (Events{"+0@10s0", "-0@2405x60", "+3@2405", "-3@2405x60", "+1@2405", "-1@2405x60",
                                        "+2@2405", "-2@2405x60"}));
}

TEST(Merger, FoldsALoopOfPollsWhoseStacksComeBackLate) {
    const auto events_of = [](std::uint64_t polls) {
        Rank rank;
        for (std::uint64_t poll = 0; poll < polls; ++poll) fail_to_poll(rank, 10 + 90'000 * poll, poll % 8);
        rank.drain(90'000 * polls);
        return rank.recovered().size();
    };
    EXPECT_EQ(events_of(4000), events_of(100));
}

TEST(Merger, TellsStacksOfPollsApartAgainAfterAnotherCall) {
    Rank rank;
    for (std::uint64_t poll = 0; poll < 100; ++poll) fail_to_poll(rank, 90'000 * (poll + 1), poll % 8);
    rank.append<Type::enter>(9'000'010, 1, no_id, no_id);
    rank.append<Type::leave>(9'000'020);
    for (std::uint64_t poll = 1; poll <= 4; ++poll) fail_to_poll(rank, 9'000'000 + 40'000 * poll, poll == 1 ? 1 : 2);
    EXPECT_EQ(rank.recovered().back(), "-0@9160005x1");
}

TEST(Recovery, StopsAtARecordThatNamesNoStack) {
    Rank rank;
    rank.append<Type::enter>(10, 0, 0, 7);
    rank.append<Type::enter>(20, 1, 0, 8);
    EXPECT_EQ(rank.recovered(), (Events{"+0@10s7", "-0@10"}));
}

TEST(Merger, DropsKernelEventsWhilePaused) {
    Rank rank;
    rank.append<Type::measurement>(10, OTF2_MEASUREMENT_OFF);
    rank.append<Type::measurement>(40, OTF2_MEASUREMENT_ON);
    rank.drain(100, {kernel_enter(20), kernel_leave(30), kernel_enter(50), kernel_leave(60)});
    EXPECT_EQ(rank.recovered(), (Events{"+3@50", "-3@60"}));
}

TEST(Recovery, HasEveryRecordOnceWhereverTheKillFalls) {
    for (unsigned seed = 0; seed < 12; ++seed) {
        std::mt19937 random(seed);
        Rank rank;
        Events expected;
        std::vector<std::uint32_t> open;
        const std::uint64_t fatal_from = 1 + random() % 50'000;
        try {
            for (std::uint64_t time = 1; seed % 3 != 0 || time < fatal_from; ++time) {
                if (time == fatal_from) rank.die_in_next_write(seed % 3 == 1 ? 1 : (random() % 100) / 100.0);
                if (random() % 3000 == 0) rank.drain(time - 1);
                if (open.empty() || (open.size() < 20 && random() % 2 == 0)) {
                    const std::uint32_t region = random() % 4;
                    rank.append<Type::enter>(time, region, no_id, no_id);
                    open.push_back(region);
                    expected.push_back("+" + std::to_string(region) + "@" + std::to_string(time));
                } else {
                    rank.append<Type::leave>(time);
                    expected.push_back("-" + std::to_string(open.back()) + "@" + std::to_string(time));
                    open.pop_back();
                }
            }
        } catch (const Killed&) {
            // The files are now as a kill would leave them.
        }
        Events events = rank.recovered();
        ASSERT_EQ(events.size(), expected.size() + open.size()) << "seed " << seed;
        events.resize(expected.size());
        EXPECT_TRUE(events == expected) << "seed " << seed;
    }
}

TEST(Recovery, StopsAtARecordThatNamesNoDefinition) {
    Rank rank;
    rank.append<Type::enter>(10, 0, no_id, no_id);
    rank.append<Type::enter>(20, 99, no_id, no_id);
    EXPECT_EQ(rank.recovered(), (Events{"+0@10", "-0@10"}));
}

TEST(Recovery, RefusesADirectoryWithoutJournals) {
    const Scratch scratch(temporary_directory() + "/recovery-");
    const Directory directory = Directory::claim(scratch.directory().path);
    EXPECT_TRUE(needs_recovery(directory.anchor()));
    EXPECT_THROW(recover(directory.path), NothingToSalvage);
}

}  // namespace
}  // namespace otf2writer
