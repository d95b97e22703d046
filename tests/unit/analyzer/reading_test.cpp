// Traces that are unusual, damaged or cut off.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <random>

#include "analyzer/export/report.hpp"
#include "analyzer/import/otf2/archive.hpp"
#include "analyzer/import/otf2/limits.hpp"
#include "analyzer/import/otf2/record_file.hpp"
#include "analyzer/import/symbols/module.hpp"
#include "support/file.hpp"
#include "synthetic.hpp"

namespace synthetic {
namespace {

using namespace analyzer;

void replace_file(const std::string& path, const std::string& bytes) {
    unlink(path.c_str());  // after a truncation, ext4 would wait for the disk
    support::write_at(support::open_file(path, O_WRONLY | O_CREAT).get(), bytes.data(), bytes.size(), 0);
}

std::string stem_of(const std::string& anchor) {
    return anchor.substr(0, anchor.rfind('.'));
}

void write_ping_pong(TraceWriter& trace, Time rounds) {
    for (const int rank : {0, 1}) trace[rank].init();
    for (Time now = 0; now < 100 * rounds; now += 100) {
        trace[0]
            .counter(now, "ticks", now)
            .send(now + 20, now + 21, 1)
            .recv(now + 22, now + 60, 1)
            .allreduce(now + 61, now + 90);
        trace[1].irecv(now, now, 0).complete("MPI_Wait", now + 1, now + 25, {static_cast<std::uint64_t>(now)});
        trace[1]
            .note(now + 30, "kernel:sample", "solve", {{"AGE", 1}})
            .send(now + 50, now + 51, 0)
            .allreduce(now + 70, now + 90);
    }
    for (const int rank : {0, 1}) trace[rank].finalize(100 * rounds, 100 * rounds);
}

const Anomaly& anomaly(const Analysis& analysis, const std::string& kind) {
    for (const Anomaly& found : analysis.anomalies) {
        if (found.kind == kind) return found;
    }
    throw std::runtime_error("no anomaly " + kind);
}

TEST(Reading, MissingFileGivesAPartialResultThatNamesTheRank) {
    TraceWriter trace(2);
    write_ping_pong(trace, 10);
    trace.finish();
    unlink(trace.event_file(0).c_str());
    const auto analysis = trace.analyze();
    EXPECT_FALSE(analysis->complete);
    EXPECT_EQ(anomaly(*analysis, "damaged_file").message, "An event file is missing, so the events are lost. (rank 0)");
    EXPECT_EQ(analysis->messages.unmatched_receives, 10);
    EXPECT_EQ(analysis->messages.unmatched_sends, 10);
}

TEST(Reading, PipeInPlaceOfAFileDoesNotHang) {
    TraceWriter trace(1);
    trace.finish();
    unlink(trace.event_file(0).c_str());
    ASSERT_EQ(mkfifo(trace.event_file(0).c_str(), 0600), 0);
    EXPECT_FALSE(trace.analyze()->complete);
}

TEST(Reading, FileOfSeveralChunksThatIsCutAnywhereKeepsWhatCameBefore) {
    TraceWriter trace(2);
    write_ping_pong(trace, 5000);
    EXPECT_EQ(trace.analyze()->messages.matched, 10'000);
    const std::string whole = support::read_file(trace.event_file(1));
    ASSERT_GT(whole.size(), 2 * OTF2_CHUNK_SIZE_MIN);
    for (const std::size_t size :
         {std::size_t{0}, std::size_t{9}, std::size_t{100'001}, std::size_t{OTF2_CHUNK_SIZE_MIN},
          std::size_t{OTF2_CHUNK_SIZE_MIN + 5}, whole.size() - 3}) {
        replace_file(trace.event_file(1), whole.substr(0, size));
        const auto analysis = trace.analyze();
        EXPECT_FALSE(analysis->complete);
        EXPECT_EQ(anomaly(*analysis, "damaged_file").ranks, std::vector{RankId{1}});
        EXPECT_NEAR(analysis->messages.matched, 10'000.0 * size / whole.size(), 100) << size;
    }
}

TEST(Reading, CorruptionOfAnyFileGivesAResultOrARefusal) {
    TraceWriter trace(2);
    trace.set_node(1, 1);
    trace.add_clock_offset(1, 0, 5);
    trace.add_clock_offset(1, 1000, -5);
    trace.claim_mpirecord();
    write_ping_pong(trace, 8);
    const std::string anchor = trace.finish();
    const char* more = std::getenv("MPIANALYZE_CORRUPTIONS");
    const int rounds = more ? std::atoi(more) : 80;
    std::mt19937 random(1);
    int refused = 0;
    int incomplete = 0;
    for (const std::string& path :
         {anchor, stem_of(anchor) + ".def", stem_of(anchor) + "/1.def", trace.event_file(0), trace.event_file(1)}) {
        const std::string original = support::read_file(path);
        for (int round = 0; round < rounds; ++round) {
            std::string bytes = round % 8 == 0 ? original.substr(0, 1 + random() % original.size()) : original;
            for (int count = round % 4; count > 0; --count)
                bytes[random() % bytes.size()] = static_cast<char>(random() % 2 == 0 ? random() : random() % 10 - 1);
            replace_file(path, bytes);
            try {
                const auto analysis = trace.analyze();
                EXPECT_FALSE((json_report(*analysis->all) + text_report(*analysis->all)).empty());
                incomplete += analysis->complete ? 0 : 1;
            } catch (const std::runtime_error& error) {
                EXPECT_NE(std::string(error.what()).find(stem_of(anchor)), std::string::npos) << error.what();
                ++refused;
            }
        }
        replace_file(path, original);
    }
    EXPECT_GT(refused, rounds / 2);
    EXPECT_GT(incomplete, rounds);
}

TEST(Reading, NestingPastTheLimitEndsThatThread) {
    TraceWriter trace(1);
    const OTF2_RegionRef region = trace.region("recurse");
    for (std::size_t depth = 0; depth <= limits::nesting; ++depth)
        OTF2_EvtWriter_Enter(trace[0].events(), nullptr, depth, region);
    EXPECT_NE(anomaly(*trace.analyze(), "limit_exceeded").message.find("limit of 100,000 levels"), std::string::npos);
}

TEST(Reading, BigEndianNumbersAreSwapped) {
    const std::array<std::uint8_t, 32> bytes{2, 0x12, 0x34, 0, 255, 1, 2, 3, 4, 5, 6, 7, 8};
    Fields fields(bytes.data(), bytes.data() + 13, true);
    EXPECT_EQ(fields.number(), 0x1234);
    EXPECT_EQ(fields.number(), 0);
    EXPECT_EQ(fields.number32(), UINT32_MAX);
    EXPECT_EQ(fields.fixed(8), 0x0102030405060708);
    EXPECT_THROW(fields.byte(), DamagedFile);
}

TEST(Reading, TimerNeedNotCountNanoseconds) {
    for (const std::uint64_t ticks : {1'000ULL, 2'095'191'439ULL, 1'000'000'000'000ULL}) {
        TraceWriter trace(1);
        trace.set_ticks_per_second(ticks);
        trace[0].region("work", 4'000'000 * ticks, 4'000'003 * ticks);
        EXPECT_NEAR(trace.analyze()->trace.extent.length(), 3e9, 1);
    }
}

TEST(Reading, RecordedOffsetsAreInterpolatedAndMayLeadBelowZero) {
    TraceWriter trace(2);
    trace.add_clock_offset(1, 0, -1000);
    trace.add_clock_offset(1, 10'000, -2000);
    trace[0].send(5000, 5000, 1);
    trace[1].init().recv(5000, 10'000, 0);
    Settings settings;
    settings.clocks.method = SyncMethod::recorded;
    const auto analysis = trace.analyze(settings);
    EXPECT_EQ(waits(*analysis, WaitKind::late_sender), (Times{0, 1500}));
    EXPECT_EQ(analysis->trace.extent.length(), 9000);
}

TEST(Reading, MetricsOfEveryModeAndType) {
    TraceWriter trace(1);
    const auto write = [&](Time time, const char* name, OTF2_MetricMode mode, OTF2_Type type, OTF2_MetricValue value) {
        OTF2_EvtWriter_Metric(trace[0].events(), nullptr, time, trace.metric(name, mode, type), 1, &type, &value);
    };
    for (const int step : {1, 2, 3}) {
        write(step, "total", OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64, {.unsigned_int = 1000U + 10 * step});
        write(step, "level", OTF2_METRIC_ABSOLUTE_POINT, OTF2_TYPE_DOUBLE, {.floating_point = 0.25 * step});
        write(step, "change", OTF2_METRIC_RELATIVE_LAST, OTF2_TYPE_INT64, {.signed_int = -step});
    }
    const auto analysis = trace.analyze();
    const auto& counters = analysis->counters.values;
    EXPECT_EQ((std::vector{counters.at(0).at(0), counters.at(1).at(0), counters.at(2).at(0)}),
              (std::vector{20.0, 0.5, -6.0}));
}

TEST(Reading, TraceWithoutMpiGetsAProfileAndSaysWhatItLacks) {
    TraceWriter trace(1);
    trace[0].region("main", 0, 100, [&] { trace[0].region("solve", 10, 80); });
    trace.thread(0, 1).region("worker", 20, 60);
    const auto analysis = trace.analyze();
    EXPECT_TRUE(analysis->complete);
    EXPECT_EQ(anomaly_count(*analysis, "no_mpi"), 1);
    EXPECT_EQ(share_of(analysis->summary.critical_path.per_region, "solve"), 70);
}

TEST(Reading, GapsAndFlushesAreNotChargedToTheProgram) {
    TraceWriter trace(1);
    trace[0].enter(0, "main");
    OTF2_EvtWriter_MeasurementOnOff(trace[0].events(), nullptr, 10, OTF2_MEASUREMENT_OFF);
    OTF2_EvtWriter_MeasurementOnOff(trace[0].events(), nullptr, 40, OTF2_MEASUREMENT_ON);
    trace[0].region("solve", 40, 45);
    OTF2_EvtWriter_BufferFlush(trace[0].events(), nullptr, 60, 80);
    trace[0].barrier(90, 100).leave(100, "main");
    const auto analysis = trace.analyze();
    const PathSummary& path = analysis->summary.critical_path;
    EXPECT_EQ((Times{share_of(path.per_region, "(not recorded)"), share_of(path.per_region, "(recorder)"),
                     share_of(path.per_region, "main")}),
              (Times{30, 20, 35}));
    EXPECT_EQ(share_of(path.per_callsite, "MPI_Barrier in main"), 15 + 10 + 10);
    EXPECT_EQ(anomaly_count(*analysis, "measurement_gaps") + anomaly_count(*analysis, "recorder_pauses"), 2);
}

TEST(Reading, RecordsThatMakeNoSenseAreCountedAndPassedOver) {
    TraceWriter trace(2);
    OTF2_EvtWriter* events = trace[0].events();
    trace[0]
        .enter(0, "outer")
        .enter(1, "inner")
        .leave(2, "outer")
        .leave(3, "inner")
        .send(4, 5, 7)
        .send(6, 7, 1, 0, 8, 99)
        .send(8, 9, -2);
    trace[0].region("MPI_Wait", 10, 11, [&] { OTF2_EvtWriter_MpiIsendComplete(events, nullptr, 11, 42); });
    OTF2_EvtWriter_MpiSend(events, nullptr, 12, 1, world, 0, 8);
    trace[0].barrier(20, 21);
    trace[1].recv(0, 13, 0).allreduce(14, 21).barrier(22, 23);
    const auto analysis = trace.analyze();
    for (const auto& [kind, count] : std::map<std::string, std::uint64_t>{{"stray_leaves", 2},
                                                                          {"invalid_peers", 2},
                                                                          {"unknown_requests", 1},
                                                                          {"records_outside_calls", 1},
                                                                          {"inconsistent_collectives", 1},
                                                                          {"incomplete_collectives", 1}}) {
        EXPECT_EQ(anomaly_count(*analysis, kind), count) << kind;
    }
    EXPECT_EQ(waits(*analysis, WaitKind::late_sender), (Times{0, 12}));
}

TEST(Reading, CancelledRequestsAreNoMessages) {
    TraceWriter trace(2);
    trace[0].isend(0, 1, 1).irecv(1, 2, 1).region("MPI_Waitall", 2, 3, [&] {
        for (const int request : {1, 2}) OTF2_EvtWriter_MpiRequestCancelled(trace[0].events(), nullptr, 3, request);
    });
    EXPECT_TRUE(trace.analyze()->anomalies.empty());
}

TEST(Reading, AnchorOfAnyNameIsFoundByItsDirectory) {
    const otf2writer::Scratch scratch(otf2writer::temporary_directory() + "/anchors-");
    const std::string& directory = scratch.directory().path;
    EXPECT_THROW(find_anchor(directory), std::runtime_error);
    replace_file(directory + "/my run.otf2", "");
    EXPECT_EQ(find_anchor(directory), directory + "/my run.otf2");
    replace_file(directory + "/other.otf2", "");
    EXPECT_THROW(find_anchor(directory), std::runtime_error);
}

TEST(Reports, TextFromATraceStaysText) {
    TraceWriter trace(1);
    trace[0].region("\x1b[2J\"{}\xff\n", 0, 100);
    const auto analysis = trace.analyze();
    EXPECT_NE(text_report(*analysis->all).find("\\x1b[2J\"{}\\xff\\x0a"), std::string::npos);
    EXPECT_NE(json_report(*analysis->all).find(R"("\u001b[2J\"{}\ufffd\n")"), std::string::npos);
}

TEST(Symbols, NamesLoseTheirParametersAndSuffixes) {
    EXPECT_EQ(readable_name("_ZN9LAMMPS_NS9PairLJCut7computeEii"), "LAMMPS_NS::PairLJCut::compute");
    EXPECT_EQ(readable_name("_ZNK12_GLOBAL__N_11AclEPFviE.cold"), "(anonymous namespace)::A::operator()");
    EXPECT_EQ(readable_name("memcpy@@GLIBC_2.14"), "memcpy");
    EXPECT_EQ(readable_name("solve.constprop.0.isra.0"), "solve");
    EXPECT_EQ(readable_name("__mesh_MOD_refine.part.0"), "mesh::refine");
    EXPECT_EQ(readable_name("dgemm_"), "dgemm_");
    EXPECT_EQ(readable_name("_ZN4Mesh4nameB5cxx11Ev"), "Mesh::name");
    EXPECT_EQ(readable_name("_ZN4Mesh3sumIjEET_v"), "Mesh::sum<unsigned int>");
    EXPECT_EQ(readable_name("_ZN4MeshlsIiEERS_T_"), "Mesh::operator<< <int>");
}

std::vector<std::uint32_t> deadlocked_ranks(const Endings& endings) {
    std::vector<std::uint32_t> ranks;
    ranks.reserve(endings.deadlock.size());
    for (const std::size_t place : endings.deadlock) ranks.push_back(number(endings.blockages[place].rank));
    return ranks;
}

TEST(Endings, CycleMayPassThroughACollective) {
    TraceWriter trace(4);
    for (int rank = 0; rank < 4; ++rank) trace[rank].init().barrier(1, 2);
    trace[0].hang(10, "MPI_Recv", "receive", 1, 0);
    trace[1].hang(10, "MPI_Ssend", "send", 2, 5);
    trace[2].hang(10, "MPI_Recv", "receive", 3, 5);
    trace[3].hang(10, "MPI_Barrier", "collective");
    const auto analysis = trace.analyze();
    EXPECT_EQ(deadlocked_ranks(analysis->endings), (std::vector<std::uint32_t>{0, 1, 2, 3}));
    EXPECT_EQ(analysis->endings.blockages.at(3).missing, 3);
    EXPECT_FALSE(analysis->complete);
}

TEST(Endings, RanksThatWereAboutToMeetOrWaitForABusyOneAreNoDeadlock) {
    TraceWriter trace(5);
    trace[0].hang(10, "MPI_Ssend", "send", 1, 5);
    trace[1].hang(10, "MPI_Recv", "receive", 0, -1);
    trace[2].hang(10, "MPI_Recv", "receive", 3, 0);
    trace[3].hang(10, "MPI_Recv", "receive", 4, 0);
    trace[4].init().enter(5, "work");
    const auto analysis = trace.analyze();
    EXPECT_EQ(analysis->endings.blockages.size(), 4);
    EXPECT_TRUE(analysis->endings.deadlock.empty());
    EXPECT_NE(text_report(*analysis->all).find("rank 4: last seen, after MPI_Init"), std::string::npos);
}

TEST(Endings, ReceiveWhoseMessageWasAlreadySentIsNoDeadlock) {
    TraceWriter trace(2);
    trace[0].send(1, 2, 1, 3).hang(10, "MPI_Recv", "receive", 1, 3);
    trace[1].hang(0, "MPI_Recv", "receive", 0, 3);
    EXPECT_TRUE(trace.analyze()->endings.deadlock.empty());
}

TEST(Endings, SendThatWasAlreadyReceivedIsNoDeadlock) {
    TraceWriter trace(2);
    trace[0].isend(1, 1, 1, 3).hang(2, "MPI_Wait", "send", 1, 3);
    trace[1].recv(0, 5, 0, 3).hang(6, "MPI_Ssend", "send", 0, 3);
    EXPECT_TRUE(trace.analyze()->endings.deadlock.empty());
}

}  // namespace
}  // namespace synthetic
