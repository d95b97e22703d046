#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "otf2writer/merger.hpp"
#include "pmpi/core/metrics.hpp"
#include "pmpi/plugins/event_reader.hpp"

namespace pmpi {
namespace {

using otf2writer::EventFile;
using otf2writer::make_record;
using otf2writer::Record;
using otf2writer::Type;

/// An event file with a tap on it, as a stream has.
class Tapped : public testing::Test, public Tap::Listener {
protected:
    void listen() { listening = true; }
    bool wants_events() const override { return listening; }
    void offer(const std::shared_ptr<const EventBytes>& bytes) override { copies.push_back(bytes); }

    /// Drains a random number of records, of which a few have no length byte or have every bit set.
    void drain() {
        for (int left = random() % 3 == 0 ? random() % 30000 : random() % 3; left > 0; --left) {
            time += random() % 3;
            const std::uint64_t bytes = random() % 5 == 0 ? UINT64_MAX : std::uint64_t{random()} << random() % 32;
            const bool is_send = random() % 2 == 0;
            if (is_send) file.begin(time).plain<Type::send>(make_record<Type::send>(time, 0, 0, 7, bytes));
            if (!is_send) file.begin(time).plain<Type::cancelled>(make_record<Type::cancelled>(time, bytes));
            written.emplace_back(time, is_send ? bytes : 0);
        }
        tap.follow(chunk->data(), file.state());
    }

    using Facts = std::vector<std::pair<std::uint64_t, std::uint64_t>>;
    Facts read_copies() {
        otf2writer::DefinitionLog log;
        const Dictionary dictionary(log, 0);
        Facts facts;
        for (const auto& copy : copies) {
            EXPECT_EQ(copy->events_before, copies[0]->events_before + facts.size());
            EventReader reader(*copy, dictionary);
            for (std::vector<mpirecord_event> events; reader.read(events, 1000);) {
                for (const mpirecord_event& event : events) facts.emplace_back(event.time, event.bytes);
            }
            EXPECT_EQ(copy->events_after, copies[0]->events_before + facts.size());
        }
        return facts;
    }

    bool listening = false;
    std::vector<std::shared_ptr<const EventBytes>> copies;
    std::mt19937 random{1};
    std::uint64_t time = 1;
    Facts written;
    Tap tap{*this};
    std::unique_ptr<EventFile::Chunk> chunk = std::make_unique<EventFile::Chunk>();
    EventFile file{[this](const void* data, std::size_t size, std::uint64_t offset) {
                       tap.write({static_cast<const std::uint8_t*>(data), size}, offset);
                   },
                   *chunk,
                   {}};
};

TEST_F(Tapped, GivesEachEventOnceWhereverDrainsAndChunksEnd) {
    listen();
    while (file.state().size < 8 * EventFile::chunk_size) drain();
    EXPECT_EQ(read_copies(), written);
}

TEST_F(Tapped, SaysHowManyEventsALateListenerLacks) {
    while (file.state().size < 2 * EventFile::chunk_size) drain();
    listen();
    while (file.state().size < 4 * EventFile::chunk_size) drain();
    const std::uint64_t lacking = copies.at(0)->events_before;
    EXPECT_GT(lacking, 0U);
    EXPECT_EQ(read_copies(), Facts(written.begin() + lacking, written.end()));
}

TEST(Metrics, KeepTheTotalAndTheLastLevelWhenTooManyWait) {
    otf2writer::DefinitionLog log;
    Metrics metrics(log);
    const std::uint32_t count = metrics.define("count", "", "", Metrics::Kind::count);
    const std::uint32_t level = metrics.define("level", "", "", Metrics::Kind::level);
    std::size_t lost_levels = 0;
    for (std::size_t i = 1; i <= Metrics::max_waiting; ++i) {
        EXPECT_TRUE(metrics.record(count, 2));
        lost_levels += metrics.record(level, static_cast<double>(i)) ? 0 : 1;
    }
    std::array<std::vector<double>, 2> values;
    for (const Record& record : metrics.read({.time = UINT64_MAX}, false)) {
        values.at(record.words[0]).push_back(std::bit_cast<double>(record.longs[0]));
    }
    EXPECT_EQ(values[0].back() - values[0].front(), 2.0 * Metrics::max_waiting);
    EXPECT_EQ(values[1].back(), Metrics::max_waiting);
    EXPECT_GT(lost_levels, 0U);
    EXPECT_EQ(values[1].size() + lost_levels, Metrics::max_waiting);
}

}  // namespace
}  // namespace pmpi
