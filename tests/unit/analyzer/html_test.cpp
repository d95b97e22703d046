#include <gtest/gtest.h>

#include <random>

#include "analyzer/export/html/lanes.hpp"
#include "analyzer/export/html/places.hpp"
#include "analyzer/export/html/tracks.hpp"
#include "synthetic.hpp"

namespace analyzer::html {
namespace {

using synthetic::ms;
using synthetic::us;

class Numbers {
public:
    explicit Numbers(Bytes bytes) : bytes_(std::move(bytes)) {}

    std::int64_t next() {
        std::uint64_t number = 0;
        for (int shift = 0;; shift += 7) {
            const auto byte = static_cast<unsigned char>(bytes_.at(at_++));
            number |= std::uint64_t{byte & 127U} << shift;
            if (byte < 128) return static_cast<std::int64_t>(number);
        }
    }
    bool done() const { return at_ == bytes_.size(); }

private:
    Bytes bytes_;
    std::size_t at_ = 0;
};

TEST(PageTracks, MergedSpansConserveEachLabelAndKeepWhatTheDetailKeeps) {
    for (unsigned seed = 0; seed < 50; ++seed) {
        std::mt19937 random(seed);
        const Detail detail{{{50'000, 52'000}}, 1 + static_cast<Duration>(random() % 3000)};
        SpanTrack track(detail, 0);
        std::map<std::int64_t, Duration> expected;
        std::map<Time, Time> kept;
        for (Time now = 0; now < 100'000;) {
            const Time begin = now + static_cast<Duration>(random() % 30);
            now = begin + 1 + static_cast<Duration>(random() % (random() % 100 == 0 ? 5000 : 20));
            const std::uint32_t label = random() % 3;
            track.add({begin, now}, label);
            expected[label] += now - begin;
            if (detail.keeps({begin, now})) kept[begin] = now;
        }
        Bytes bytes;
        track.finish(bytes);

        Numbers numbers(bytes);
        std::map<std::int64_t, Duration> covered;
        Time now = 0;
        for (std::int64_t left = numbers.next(); left > 0; --left) {
            const Time begin = now + numbers.next();
            ASSERT_GE(begin, now);
            now = begin + numbers.next();
            const std::int64_t label = numbers.next();
            covered[label] += now - begin - numbers.next();
            if (kept.contains(begin) && kept[begin] == now) kept.erase(begin);
        }
        EXPECT_TRUE(numbers.done());
        EXPECT_EQ(covered, expected) << seed;
        EXPECT_TRUE(kept.empty()) << seed;
    }
}

/// Two ranks that exchange a message every 10 us.
void write_exchange(synthetic::TraceWriter& trace, int rounds) {
    for (int rank = 0; rank < 2; ++rank) trace[rank].init();
    for (Time now = 0; now < rounds * 10 * us; now += 10 * us) {
        trace[0].send(now + 5 * us, now + 6 * us, 1);
        trace[1].recv(now + us, now + 7 * us, 0);
    }
}

TEST(PageLanes, FitTheirRoomAndKeepThePlacesOfInterest) {
    synthetic::TraceWriter writer(2);
    write_exchange(writer, 3000);
    const auto analysis = writer.analyze();
    const Trace& trace = analysis->trace;
    const IdVector<PathId, std::uint32_t> paths(trace.paths.size());
    const std::vector<Interval> interest{{20 * ms, 20 * ms + 10 * us}, {5 * ms, 5 * ms + 10 * us}};

    const Lanes all = encode_lanes(trace, paths, interest, 1 << 20);
    EXPECT_EQ(all.detail.in_full, std::vector{trace.window});
    for (const std::size_t room : {all.bytes.size() - 1, std::size_t{20'000}, std::size_t{3000}}) {
        const Lanes lanes = encode_lanes(trace, paths, interest, room);
        EXPECT_LE(lanes.bytes.size(), room);
        EXPECT_GT(lanes.bytes.size(), room / 4);
        for (const Interval& place : interest) {
            EXPECT_TRUE(std::any_of(lanes.detail.in_full.begin(), lanes.detail.in_full.end(),
                                    [&](Interval full) { return place.within(full) == place; }));
        }
    }
}

TEST(PagePlaces, SmallCallPathsCountAsTheirCallers) {
    synthetic::TraceWriter writer(1);
    writer[0].region("outer", 0, 100 * ms, [&] {
        for (Time at = 0; at < 50; ++at) writer[0].region("small" + std::to_string(at), at * us, (at + 1) * us);
        writer[0].region("large", ms, 90 * ms);
    });
    const auto analysis = writer.analyze();
    const Trace& trace = analysis->trace;
    JsonWriter json;
    IdVector<PathId, std::uint32_t> numbers;
    SourceFiles files;
    json.object([&] { numbers = write_places(json, trace, analysis->symbols, analysis->profile, files, 2400); });

    std::map<std::string, std::uint32_t> by_name;
    for (std::uint32_t id = 0; id < trace.paths.size(); ++id)
        by_name[trace.region_of(PathId{id}).name] = numbers[PathId{id}];
    EXPECT_EQ(by_name.at("small7"), by_name.at("outer"));
    EXPECT_NE(by_name.at("large"), by_name.at("outer"));
    EXPECT_EQ(json.finish().find("small"), std::string::npos);
}

}  // namespace
}  // namespace analyzer::html
