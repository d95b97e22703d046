// Sums against the events that they stand for, their bounds, and the file.
#include "otf2writer/summary.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "otf2writer/compact.hpp"
#include "otf2writer/condense.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/summarizer.hpp"

namespace otf2writer {
namespace {

/// One thread that sums, whose ticks are nanoseconds. Its regions 0 to 2 are MPI calls, and 3 is preemption.
struct SummingThread {
    static constexpr std::uint32_t preempted = 3, sample = 7;

    SummingThread() {
        log.add({Kind::rank, {log.string("node"), log.string("")}, {0, 1, 0, 0}});
        for (const char* name : {"MPI_A", "MPI_B", "MPI_C"}) log.region(name, "", names::source_file::mpi, 1, 1);
        log.region(names::kernel_region::preempted, "", names::source_file::kernel, 1, 1);
    }

    std::uint32_t address(std::uint64_t offset) { return log.string(names::CodeAddress{"/app", offset, "ab"}.text()); }

    template <Type type, class... Values>
    void append(std::uint64_t time, Values... values) {
        if (image->head == summarizer.sums().consumed + JournalImage::capacity) drain(time);
        fill<type>(image->ring[image->head++ % JournalImage::capacity], time, values...);
    }
    void drain(std::uint64_t now, const std::vector<Record>& fed = {}) {
        summarizer.merge(image->ring, image->head, {now, now}, fed, false);
    }

    /// As after a kill.
    RankSummary recovered() {
        Ending ending{};
        std::vector<std::unique_ptr<Sums>> threads;
        threads.push_back(sums_in_journal({reinterpret_cast<const char*>(image.get()), sizeof *image}, ending));
        return condense(log.contents(), threads, names::ending::killed).value();
    }

    DefinitionLog log;
    std::unique_ptr<JournalImage> image = std::make_unique<JournalImage>();
    Summarizer summarizer{Summarizer::begin(image->chunk, {}, {}, {sample, 8, 9, 10, {}, 11, 12, preempted}, false)};
};

TEST(Summary, CallsKeepTheirCountAndTimeWhateverTheStacksAndWheneverItIsKilled) {
    for (const unsigned seed : {1, 2, 3}) {
        std::mt19937_64 random(seed);
        SummingThread thread;
        const std::uint32_t sites = seed == 1 ? 3 : 3000;
        std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> expected, found;
        std::uint64_t now = 0, in_calls = 0, bytes = 0;
        for (std::uint64_t calls = 10'000 + random() % 5000; calls > 0; --calls) {
            const std::uint32_t region = random() % 3;
            const std::uint64_t length = random() % 100'000;
            thread.append<Type::enter>(now += random() % 100'000, region, thread.address(random() % sites), no_id);
            if (calls % 4 == 0) thread.append<Type::cancelled>(now, 1);
            if (calls % 3 == 0) thread.append<Type::send>(now, 0, 0, 0, 8);
            bytes += calls % 3 == 0 ? 8 : 0;
            thread.append<Type::leave>(now += length);
            auto& [count, time] = expected[std::string("MPI_") + "ABC"[region]];
            ++count;
            time += length;
            in_calls += length;
        }
        const RankSummary rank = thread.recovered();
        for (const RankSummary::Call& call : rank.calls) {
            found[std::string(rank.text(call.name))].first += call.count;
            found[std::string(rank.text(call.name))].second += call.time;
            bytes -= call.bytes;
        }
        EXPECT_EQ(bytes, 0U);
        EXPECT_EQ(found, expected);
        EXPECT_EQ(rank.head.length, now);
        EXPECT_LT(rank.serialized().size(), 16U << 10);
        ASSERT_GT(rank.series.size(), 32U);
        for (const RankSummary::Slot& slot : rank.series) {
            EXPECT_LE(slot.in_calls, rank.head.slot_length);
            in_calls -= slot.in_calls;
        }
        EXPECT_EQ(in_calls, 0U);
    }
}

TEST(Summary, ACostlyCallKeepsItsPlaceHoweverLateItComes) {
    SummingThread thread;
    std::uint64_t now = 0;
    const auto call = [&](std::uint64_t site, std::uint64_t length) {
        thread.append<Type::enter>(now += 10'000, 0, thread.address(site), no_id);
        thread.append<Type::leave>(now += length);
    };
    for (std::uint64_t site = 1; site < 9000; ++site) {
        call(site, 100);
        if (site >= 5000) call(0, 1'000'000);
    }
    const RankSummary rank = thread.recovered();
    const RankSummary::Call& costliest = *std::ranges::max_element(rank.calls, {}, &RankSummary::Call::time);
    ASSERT_NE(costliest.site, 0U);
    EXPECT_EQ(rank.places.at(costliest.site - 1).address, 0U);
    EXPECT_EQ(costliest.count, 4000U);
}

TEST(Summary, ALargeFileIsReadInPieces) {
    const Scratch scratch(temporary_directory() + "/summary-");
    std::string bytes(summary_heading);
    RankSummary rank;
    rank.head.ranks = 300;
    for (; rank.head.rank < rank.head.ranks; ++rank.head.rank) {
        rank.texts = {std::string(100'000 + rank.head.rank, 'x')};
        bytes += rank.serialized();
    }
    write_whole_file(scratch.directory().summary(), bytes);
    std::uint64_t next = 0;
    const auto take = [&](const RankSummary& read) { EXPECT_EQ(read.head.rank, next++); };
    EXPECT_EQ(read_summary(scratch.directory().summary(), take), 0U);
    EXPECT_EQ(next, rank.head.ranks);
}

TEST(Summary, PreemptionInsideACallIsToldFromThatOutside) {
    SummingThread thread;
    thread.append<Type::enter>(100, 0, thread.address(1), no_id);
    thread.append<Type::leave>(200);
    const auto enter = [](std::uint64_t time) {
        return make_record<Type::enter>(time, SummingThread::preempted, no_id, no_id);
    };
    thread.drain(400, {enter(10), make_record<Type::leave>(40), enter(150), make_record<Type::leave>(157), enter(390)});
    std::array<std::uint64_t, 2> times{};
    for (const RankSummary::Kernel& row : thread.recovered().kernel) times.at(row.in_call) += row.time;
    EXPECT_EQ(times, (std::array<std::uint64_t, 2>{30 + 10, 7}));
}

TEST(Summary, RareSamplesStayInTheirFunction) {
    // Far more addresses than there is room for, in functions of 4 KiB that lie 1 MiB apart. One starts late.
    std::mt19937_64 random(1);
    SummingThread thread;
    std::array<std::uint64_t, 4> expected{}, found{};
    for (std::uint64_t now = 1; now <= 40'000; ++now) {
        const std::uint64_t function = random() % (now < 30'000 ? 3 : 4), offset = function << 20 | random() % 4096;
        Record sample = make_record<Type::parameter_string>(now, SummingThread::sample, thread.address(offset));
        sample.longs[0] = offset;
        thread.drain(now, {sample});
        ++expected.at(function);
    }
    const RankSummary rank = thread.recovered();
    EXPECT_LE(rank.samples.size(), 1024U);
    for (const RankSummary::Sample& row : rank.samples)
        found.at(rank.places.at(row.place - 1).address >> 20) += row.count;
    EXPECT_EQ(found, expected);
}

TEST(Summary, DamageCostsOnlyItsOwnRank) {
    std::vector<std::string> blocks;
    for (std::uint64_t number = 0; number < 3; ++number) {
        RankSummary rank;
        rank.head.rank = number;
        rank.head.ranks = 3;
        rank.texts = {"MPI_Send"};
        rank.calls = {{1, 0, 0, 0, 1, 10, 20, 30, 40, 0}};
        blocks.push_back(rank.serialized());
    }
    for (std::size_t at = 0; at < blocks[1].size(); ++at) {
        std::string damaged = blocks[1];
        damaged[at] ^= 0x55;
        std::vector<std::uint64_t> ranks;
        parse_summary(std::string(summary_heading) + blocks[0] + damaged + blocks[2], [&](const RankSummary& rank) {
            EXPECT_EQ(rank.calls.at(0).time, 20U);
            ranks.push_back(rank.head.rank);
        });
        EXPECT_EQ(ranks, (std::vector<std::uint64_t>{0, 2})) << at;
    }
    EXPECT_THROW(parse_summary("mpirecord summary 2\n" + blocks[0], [](const RankSummary&) {}), std::runtime_error);
}

}  // namespace
}  // namespace otf2writer
