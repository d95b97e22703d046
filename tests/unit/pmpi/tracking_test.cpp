// Requests, program regions and settings: the parts of the recorder that need neither MPI nor files.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "pmpi/core/region_stack.hpp"
#include "pmpi/job/call_classes.hpp"
#include "pmpi/job/request_table.hpp"
#include "pmpi/kernel/kernel_events.hpp"

namespace pmpi {
namespace {

std::uint64_t take(RequestTable& table, RequestTable::Key key, std::uint64_t before = UINT64_MAX) {
    const RequestTable::Slot slot = table.find(key, before);
    if (slot == RequestTable::none) return UINT64_MAX;
    const std::uint64_t id = table[slot].id;
    table.erase(slot);
    return id;
}

TEST(RequestTable, FindsEachRequestInAnyOrderThoughHandlesRepeat) {
    std::mt19937 random(3);
    RequestTable table;
    std::vector<int> variables(1000);
    std::vector<std::uint64_t> order(variables.size());
    std::iota(order.begin(), order.end(), 0);
    for (int round = 0; round < 3; ++round) {
        for (std::uint64_t i = 0; i < order.size(); ++i) table.insert({i % 10, &variables[i]}, {.id = i});
        std::shuffle(order.begin(), order.end(), random);
        for (const std::uint64_t i : order) ASSERT_EQ(take(table, {i % 10, &variables[i]}), i);
        EXPECT_EQ(table.size(), 0U);
    }
}

TEST(RequestTable, TellsThreadsApartWhenAHandleIsReusedDuringAWait) {
    RequestTable table;
    const int copied = 0;
    table.insert({7, nullptr}, {.id = 1});
    const std::uint64_t first_wait = table.sequence();
    table.insert({7, nullptr}, {.id = 2});
    RequestTable other_order = table;
    EXPECT_EQ(take(table, {7, &copied}, first_wait), 1U);
    EXPECT_EQ(take(other_order, {7, &copied}), 2U);
    EXPECT_EQ(take(table, {8, &copied}), UINT64_MAX);
}

std::string written_by_pop(RegionStack& stack, std::uint32_t region) {
    std::string written;
    const bool was_open = stack.pop(
        region, [&] { written += "-"; }, [&](std::uint32_t again) { written += "+" + std::to_string(again); });
    return was_open ? written : "not open";
}

TEST(RegionStack, DropsSkippedFunctionsAndKeepsSections) {
    RegionStack stack;
    stack.push({1, false, true});
    stack.push({2, false, true});
    stack.push({3, true, true});
    stack.push({4, false, false});
    EXPECT_EQ(written_by_pop(stack, 1), "---+3");
    EXPECT_EQ(written_by_pop(stack, 2), "not open");
    stack.push({5, false, true});
    EXPECT_EQ(written_by_pop(stack, 3), "--+5");
}

TEST(RegionStack, LeavesTheFunctionsBelowTheStackPointerAndAnInlinedOneThatStartsAgain) {
    const std::array<char, 5> code{};
    RegionStack stack;
    const auto written_at = [&](const RegionStack::Frame& now) {
        std::string written;
        stack.unwind(
            now, [&] { written += "-"; }, [&](std::uint32_t again) { written += "+" + std::to_string(again); });
        return written;
    };
    stack.push({1, false, true, {900, &code[0], &code[1]}});
    stack.push({2, false, true, {880, &code[0], &code[2]}});  // inlined, with arguments still on the stack
    stack.push({3, false, true, {800, &code[3], &code[4]}});
    stack.push({4, true, true});
    EXPECT_FALSE(stack.has_unwound(800));
    EXPECT_TRUE(stack.has_unwound(900));
    EXPECT_EQ(written_at({900}), "--+4");
    EXPECT_EQ(written_at({900}), "");
    EXPECT_EQ(written_at({900, &code[0], &code[2]}), "--+4");
}

std::unique_ptr<Recorder> configured(std::vector<const char*> environment) {
    auto recorder = std::make_unique<Recorder>("/", all_sources);
    environment.push_back(nullptr);
    recorder->configure(environment.data());
    return recorder;
}

TEST(Settings, AreTakenAsPeopleTypeThem) {
    const auto recorder =
        configured({"mpirecord_output=my run ", "MPIRECORD_KERNEL= Sched, FAULTS", "MPIRECORD_SAMPLE_PERIOD=200 ms",
                    "MPIRECORD_KERNEL_BUFFER=1.5m", "MPIRECORD_PAPI=", "MPIRECORD_HANDSHAKE=Directory", "PATH=/bin"});
    const kernelbridge::EventSettings& kernel = recorder->source<KernelEvents>().settings();
    EXPECT_EQ(recorder->take_warnings(), std::vector<std::string>());
    EXPECT_EQ(recorder->output(), "my run");
    EXPECT_EQ(kernel.classes.text(), "sched,faults");
    EXPECT_EQ(kernel.sample_period, 200'000'000);
    EXPECT_EQ(kernel.ring_size, 3U << 19);
}

TEST(Settings, KeepTheirDefaultsAndSayWhyOnAWrongValueOrName) {
    const auto recorder = configured({"MPIRECORD_SAMPLE_PERIOD=often", "MPIRECORD_KERNAL=all"});
    EXPECT_EQ(recorder->source<KernelEvents>().settings().sample_period, kernelbridge::EventSettings().sample_period);
    const std::vector<std::string> problems = recorder->take_warnings();
    ASSERT_EQ(problems.size(), 2U);
    EXPECT_NE(problems[0].find("'often'"), std::string::npos);
    EXPECT_TRUE(problems[1].ends_with("The nearest is MPIRECORD_KERNEL."));
}

TEST(Filter, IncludesOverExcludesAndLeavesOutLocalQueries) {
    const Filter filter = configured({"MPIRECORD_EXCLUDE=P2P, ns::*", "MPIRECORD_INCLUDE=MPI_Send, wtime"})->filter();
    EXPECT_FALSE(filter.records("MPI_Recv", "p2p"));
    EXPECT_TRUE(filter.records("MPI_Send", "p2p"));
    EXPECT_TRUE(filter.records("MPI_Wtime", "local"));
    EXPECT_FALSE(filter.records("MPI_Comm_rank", "local"));
    EXPECT_FALSE(filter.records("ns::solve(int)", ""));
    EXPECT_TRUE(filter.records("solve", ""));
}

TEST(Filter, MisspeltCallsAndClassesAreNamed) {
    const std::array<std::string_view, 2> functions{"MPI_Recv", "MPI_Send"};
    const auto problems = check_filter({{"mpi_s*", "collectives", "my_solver", "io"}, {"mpi_rcv"}}, functions);
    ASSERT_EQ(problems.size(), 2U);
    EXPECT_TRUE(problems[0].ends_with("The nearest is collective."));
    EXPECT_TRUE(problems[1].ends_with("The nearest is MPI_Recv."));
}

}  // namespace
}  // namespace pmpi
