// Traces that other tools lay out in their own ways, and traces past the reader's limits.
#include <gtest/gtest.h>
#include <unistd.h>

#include "analyzer/core/replay/predict.hpp"
#include "analyzer/export/report.hpp"
#include "analyzer/import/otf2/limits.hpp"
#include "analyzer/import/otf2/timeline_builder.hpp"
#include "synthetic.hpp"

namespace synthetic {
namespace {

bool mentions(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

TEST(Foreign, DevicesAndSensorsAreNoThreads) {
    TraceWriter trace(1);
    trace[0].region("main", 0, 100);
    trace.thread(0, 1).region("task", 0, 50);
    trace.thread(0, 2).region("saxpy", 10, 200);
    trace.thread(0, 3).counter(10, "power", 1).number(20, "state", 1);
    trace.set_location_type(0, 2, OTF2_LOCATION_TYPE_ACCELERATOR_STREAM);
    trace.set_location_type(0, 3, OTF2_LOCATION_TYPE_METRIC);
    const auto analysis = trace.analyze();
    EXPECT_TRUE(mentions(text_report(*analysis->all), "1 rank with 2 threads"));
    EXPECT_EQ(analysis->threads.others.count, 0);
    EXPECT_EQ(analysis->threads.others.with_regions, 1);
    EXPECT_DOUBLE_EQ(analysis->summary.computing, 150e-9);
}

TEST(Foreign, WorkOnLaterThreadsCountsIfTheFirstDoesNone) {
    for (const bool first_has_events : {false, true}) {
        TraceWriter trace(1);
        if (first_has_events) trace[0].counter(0, "memory", 1).counter(110, "memory", 2);
        trace.thread(0, 1).region("load", 0, 60);
        trace.thread(0, 2).region("solve", 50, 70).region("solve", 80, 100);
        const auto analysis = trace.analyze();
        const analyzer::Summary& summary = analysis->summary;
        EXPECT_DOUBLE_EQ(summary.computing, 100e-9);
        EXPECT_EQ(share_of(summary.critical_path.per_region, "load"), 50);
        EXPECT_EQ(share_of(summary.critical_path.per_region, "solve"), 40);
        EXPECT_EQ(summary.critical_path.interval.length(), 100);
        EXPECT_EQ(predict(*analysis, {}).predicted, 100);
        EXPECT_EQ(predict(*analysis, {.speedups = {{"solve", 2}}}).predicted, 80);
    }
}

TEST(Foreign, WorkBesideTheThreadThatCallsMpiIsListed) {
    TraceWriter trace(1);
    trace[0].init().finalize(100, 100);
    for (const int index : {1, 2}) trace.thread(0, index).region("task", 10, 90);
    const auto analysis = trace.analyze();
    EXPECT_EQ(share_of(analysis->threads.others.per_region, "task"), 160);
    EXPECT_TRUE(mentions(text_report(*analysis->all), "100%  task"));
}

TEST(Foreign, DeclaredEventsThatNoFileHoldsAreALoss) {
    TraceWriter trace(4);
    trace.declare_events(0, 0, 10);
    trace[1].region("main", 0, 100);
    trace.declare_events(1, 0, 5);
    trace[2].region("main", 0, 100);
    trace.declare_events(2, 0, 2);
    // As APEX does, this rank declares one number for all its threads.
    trace.thread(3, 1).region("task", 0, 100);
    for (const int index : {0, 1}) trace.declare_events(3, index, 1);
    const auto analysis = trace.analyze();
    EXPECT_FALSE(analysis->complete);
    EXPECT_EQ(anomaly_count(*analysis, "missing_events"), 10 + 3);
    EXPECT_TRUE(analysis->anomalies.at(0).message.ends_with("(ranks 0-1)"));
}

TEST(Foreign, DeviceMayLackItsFileOnlyIfItDeclaresNoEvents) {
    for (const std::uint64_t declared : {0, 4}) {
        TraceWriter trace(1);
        trace[0].region("main", 0, 100);
        trace.set_location_type(0, 1, OTF2_LOCATION_TYPE_ACCELERATOR_STREAM);
        trace.declare_events(0, 1, declared);
        const std::string anchor = trace.finish();
        unlink((anchor.substr(0, anchor.rfind('.')) + "/4294967296.evt").c_str());
        EXPECT_EQ(trace.analyze()->complete, declared == 0);
    }
}

TEST(Limits, CallPathsPastTheLimitAreNoDamage) {
    analyzer::Definitions definitions;
    definitions.regions.resize(8);
    definitions.regions.back().does = analyzer::Does::communicate;
    definitions.ranks.add({});
    definitions.threads.add({});
    analyzer::Thread thread;
    analyzer::TimelineBuilder timeline(definitions, thread);
    timeline.start(0);
    // Each call site makes two paths.
    std::uint32_t site = 0;
    try {
        for (; site <= analyzer::limits::call_paths_per_thread; ++site) {
            timeline.enter(site, 7, site, UINT32_MAX, [&] {
                return analyzer::CallPath{.region = analyzer::RegionId{7}, .site = analyzer::StringId{site}};
            });
            timeline.leave(site, 7);
        }
    } catch (const analyzer::limits::Exceeded& limit) {
        EXPECT_TRUE(mentions(limit.what(), "limit of 2,000,000 call paths"));
        EXPECT_TRUE(mentions(limit.what(), "Record fewer functions"));
    }
    EXPECT_EQ(site, analyzer::limits::call_paths_per_thread / 2 - 1);
}

TEST(Limits, EachIsNamedWhenItIsPassed) {
    TraceWriter trace(4);
    trace[0].region("long", 0, analyzer::limits::run_length + 1);
    trace[1].region("late", analyzer::limits::time + 1, analyzer::limits::time + 2);
    trace[2].send(0, 1, 3, 0, std::uint64_t{1} << 40);
    trace[3].recv(0, 1, 2, 0, std::uint64_t{1} << 40);
    const auto analysis = trace.analyze();
    const std::string report = json_report(*analysis->all);
    for (const char* limit : {"limit of 417 days", "limit of 146 years", "limit of 256 GiB"})
        EXPECT_TRUE(mentions(report, limit)) << limit;
    EXPECT_EQ(anomaly_count(*analysis, "damaged_file"), 0);
    EXPECT_FALSE(analysis->complete);
}

}  // namespace
}  // namespace synthetic
