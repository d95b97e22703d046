// Advice on the MPI library's settings, and where it must not be given.
#include <gtest/gtest.h>

#include <cmath>

#include "otf2writer/library_variables.hpp"
#include "synthetic.hpp"

namespace synthetic {
namespace {

namespace property = otf2writer::names::mpit_property;

const std::string queue = "pml_ob1_unexpected_msgq_length";
const std::string open_mpi =
    "pml_ob1_priority=20 btl_self_exclusivity=65536 btl_self_flags=15 btl_self_eager_limit=1024 "
    "btl_vader_exclusivity=65536 btl_vader_flags=15 btl_vader_eager_limit=4096 "
    "btl_tcp_exclusivity=100 btl_tcp_flags=315 btl_tcp_eager_limit=65536 "
    "btl_uct_exclusivity=65535 btl_uct_flags=6 btl_uct_eager_limit=8192";

/// "NAME=VALUE " for each setting of each finding.
std::string advised(TraceWriter& trace) {
    const auto analysis = trace.analyze();
    std::string text;
    for (const analyzer::Finding& finding : analysis->findings.list) {
        for (const analyzer::Setting& setting : finding.settings)
            text += setting.environment + "=" + std::to_string(setting.value) + " ";
    }
    return text;
}

/// Rank 0 waits 10 ms in each round for rank 1, which is on `node`, to receive messages of those sizes.
std::string advice_on(const std::vector<std::uint64_t>& sizes, int node = 0, const std::string& settings = open_mpi,
                      const std::string& device = "") {
    TraceWriter trace(2);
    trace.set_node(1, node);
    trace.add_property(0, property::settings, settings);
    trace.add_property(0, property::device, device);
    for (Time now = 0; now < 100 * ms; now += 20 * ms) {
        std::vector<std::uint64_t> requests;
        trace[1].region("work", now, now + 10 * ms);
        for (const std::uint64_t bytes : sizes) {
            const Time posted = now + 10 * ms + static_cast<Time>(requests.size()) * us;
            trace[1].recv(posted, posted + us, 0, 0, bytes);
            trace[0].isend(now, requests.emplace_back(requests.size()), 1, 0, bytes);
        }
        trace[0].complete("MPI_Waitall", now + us, now + 10 * ms + 5 * us, requests);
        trace[0].region("work", now + 10 * ms + 5 * us, now + 19 * ms).barrier(now + 19 * ms, now + 20 * ms);
        trace[1].barrier(now + 11 * ms, now + 20 * ms);
    }
    return advised(trace);
}

TEST(EagerLimit, IsThatOfTheTransportInUse) {
    EXPECT_EQ(advice_on({5000}), "OMPI_MCA_btl_vader_eager_limit=8192 OMPI_MCA_btl_vader_flags=7 ");
    EXPECT_EQ(advice_on({4040}), "OMPI_MCA_btl_vader_flags=7 ");
    EXPECT_EQ(advice_on({5000}, 1), "");
    EXPECT_EQ(advice_on({65536}, 1), "OMPI_MCA_btl_tcp_eager_limit=69632 ");
    EXPECT_EQ(advice_on({300000}, 1, "pml_ucx_priority=51"), "UCX_RNDV_THRESH=303104 ");
    EXPECT_EQ(advice_on({9000}, 1, "MPIR_CVAR_NOLOCAL=0", "ch4:ucx"), "UCX_RNDV_THRESH=12288 ");
    EXPECT_EQ(advice_on({9000}, 0, "UCX_RNDV_THRESH=16k", "ch4:ucx"), "");
    EXPECT_EQ(advice_on({9000}, 1, "MPIR_CVAR_NOLOCAL=0", "ch4:ofi shm"), "");
    EXPECT_EQ(advice_on({9000}, 0, "pml_cm_priority=10"), "");
    EXPECT_EQ(advice_on({9000}, 0, ""), "");
}

TEST(EagerLimit, CoversEveryMessageOfTheCall) {
    EXPECT_EQ(advice_on({5000, 8, 9000}), "OMPI_MCA_btl_vader_eager_limit=12288 OMPI_MCA_btl_vader_flags=7 ");
    EXPECT_EQ(advice_on({5000, 1 << 20}), "");
    EXPECT_EQ(advice_on({256}), "");
}

TEST(EagerLimit, IsNotAdvisedWhereTheSenderWouldWaitForTheAnswer) {
    TraceWriter trace(2);
    trace.add_property(0, property::settings, open_mpi);
    for (Time now = 0; now < 100 * ms; now += 11 * ms) {
        trace[0].send(now, now + 10 * ms + us, 1, 0, 5000).recv(now + 10 * ms + us, now + 11 * ms, 1, 0, 5000);
        trace[1].region("work", now, now + 10 * ms).recv(now + 10 * ms, now + 10 * ms + us, 0, 0, 5000);
        trace[1].send(now + 10 * ms + us, now + 11 * ms, 0, 0, 5000);
    }
    EXPECT_EQ(advised(trace), "");
}

/// The queue has `length(x)` messages at the part x of a run of one second.
std::unique_ptr<Analysis> with_queue(TraceWriter& trace, const std::function<double(double)>& length,
                                     const analyzer::Settings& settings = {}) {
    trace.add_property(0, property::sampled, queue);
    trace.metric(queue, OTF2_METRIC_ABSOLUTE_POINT);
    trace[0].init();
    std::uint64_t before = UINT64_MAX;
    for (Time now = ms; now < 1000 * ms; now += ms) {
        const auto value = static_cast<std::uint64_t>(length(analyzer::seconds(now)));
        if (std::exchange(before, value) != value) trace[0].counter(now, queue, value);
    }
    trace[0].finalize(1000 * ms, 1000 * ms);
    return trace.analyze(settings);
}

bool grows(const std::function<double(double)>& length) {
    TraceWriter trace(1);
    const auto analysis = with_queue(trace, length);
    const auto& findings = analysis->findings.list;
    return !findings.empty() && findings.back().kind == "unexpected_queue";
}

TEST(UnexpectedQueue, GrowsOnlyIfNothingBoundsIt) {
    EXPECT_TRUE(grows([](double x) { return 5000 * x; }));
    EXPECT_TRUE(grows([](double x) { return 5000 * std::min(x, 1 - x); })) << "drained once the senders are done";
    EXPECT_TRUE(grows([](double x) { return 500 * std::floor(10 * x); })) << "each step leaves some behind";
    EXPECT_TRUE(grows([](double x) { return x < 0.01 ? 0 : 5000 * (1 - x); })) << "the senders were done at once";
    EXPECT_FALSE(grows([](double x) { return 50 * x; })) << "short";
    EXPECT_FALSE(grows([](double x) { return x > 0.1 && x < 0.9 ? 5000 : 0; })) << "one burst";
    EXPECT_FALSE(grows([](double x) { return 5000 * std::fmod(x, 0.34); })) << "emptied again and again";
    EXPECT_FALSE(grows([](double x) { return std::min(5000 * x, 300.0); })) << "levels off";
}

TEST(Variables, ALevelFromBeforeTheWindowHoldsInIt) {
    TraceWriter trace(1);
    analyzer::Settings settings;
    settings.window = {500 * ms, 800 * ms};
    const auto steps = [](double x) { return x < 0.2 ? 90 : x < 0.6 ? 7 : x < 0.9 ? 3 : 80; };
    const analyzer::VariableRange range = with_queue(trace, steps, settings)->library.variables.at(0).overall;
    EXPECT_EQ(std::tuple(range.min, range.max, range.last), std::tuple(3, 7, 3));
}

TEST(Settings, WhatNamesAJobIsNoChange) {
    const auto run = [](const std::string& job, const std::string& limit) {
        return analyzer::LibrarySettings{{"orte_ess_jobid", job},
                                         {"orte_top_session_dir", "/tmp/" + job},
                                         {"osc_sm_backing_directory", "/tmp/" + job + "/1"},
                                         {"a_limit_" + limit, "1"},
                                         {"limit", limit}};
    };
    EXPECT_TRUE(analyzer::changed_settings(run("1", "4"), run("2", "4")).empty());
    EXPECT_TRUE(analyzer::changed_settings({}, run("2", "4")).empty());
    std::string names;
    for (const auto& change : analyzer::changed_settings(run("1", "4"), run("2", "8"))) names += change.name + " ";
    EXPECT_EQ(names, "limit a_limit_4 a_limit_8 ");
}

}  // namespace
}  // namespace synthetic
