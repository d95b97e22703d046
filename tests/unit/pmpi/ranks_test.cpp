// What ranks do together, with threads for ranks; and a stream that two threads share.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <thread>

#include "otf2writer/archive.hpp"
#include "pmpi/core/otf2_sink.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"
#include "pmpi/job/clock_exchange.hpp"
#include "pmpi/job/unification.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

struct Network {
    std::mutex mutex;
    std::condition_variable arrived;
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::deque<std::string>> queues;
};

class ThreadPeers final : public Peers {
public:
    ThreadPeers(Network& network, std::uint32_t rank, std::uint32_t size) : Peers(rank, size), network_(network) {}

    void send(std::uint32_t to, const void* data, std::size_t size) override {
        const std::lock_guard lock(network_.mutex);
        network_.queues[{rank(), to}].emplace_back(static_cast<const char*>(data), size);
        network_.arrived.notify_all();
    }
    void receive(std::uint32_t from, void* data, std::size_t size) override {
        std::unique_lock lock(network_.mutex);
        auto& queue = network_.queues[{from, rank()}];
        network_.arrived.wait(lock, [&] { return !queue.empty(); });
        queue.front().copy(static_cast<char*>(data), size);
        queue.pop_front();
    }
    void doze_until_message(std::uint32_t /*from*/) override {}  // `receive` sleeps anyway
    void doze_until_all() override { gather_to_all(0); }
    void broadcast(void* data, std::size_t size) override {
        for (std::uint32_t to = 0; rank() == 0 && to < this->size(); ++to) send(to, data, size);
        receive(0, data, size);
    }
    std::int64_t minimum(std::int64_t value) override {
        const std::vector<std::int64_t> all = gather_to_all(value);
        return *std::min_element(all.begin(), all.end());
    }
    std::vector<std::int64_t> gather_to_all(std::int64_t value) override {
        std::vector<std::int64_t> all(size());
        for (std::uint32_t to = 0; to < size(); ++to) send(to, &value, sizeof value);
        for (std::uint32_t from = 0; from < size(); ++from) receive(from, &all[from], sizeof value);
        return all;
    }

private:
    Network& network_;
};

template <class Work>
void on_ranks(std::uint32_t size, Work work) {
    Network network;
    std::vector<std::jthread> ranks;
    ranks.reserve(size);
    for (std::uint32_t rank = 0; rank < size; ++rank) {
        ranks.emplace_back([&, rank] {
            ThreadPeers peers(network, rank, size);
            work(peers);
        });
    }
}

TEST(ClockExchange, OnlyTheFirstRankOfEachClockExchangesAndAllOfItsRanksAgree) {
    std::array<ClockExchange::Result, 10> results;
    on_ranks(10, [&](Peers& peers) { results[peers.rank()] = ClockExchange(peers, peers.rank() / 2).run(peers); });
    for (std::size_t rank = 0; rank < results.size(); ++rank) {
        EXPECT_EQ(results[rank].pairs.empty(), rank == 0 || rank % 2 == 1) << rank;
        EXPECT_EQ(results[rank].offset, results[rank - rank % 2].offset);
    }
    EXPECT_EQ(results[0].offset, 0);
    EXPECT_TRUE(results[8].pairs.starts_with("8,0,"));
}

TEST(Unification, OneFailedRankEndsItForAllAndKeepsTheJournals) {
    const otf2writer::Scratch scratch(otf2writer::temporary_directory() + "/unify-");
    const auto directory = otf2writer::Directory::claim(scratch.directory().path);
    Recorder recorder("/", make_sources<>);
    for (std::uint32_t failing = 0; failing < 6; ++failing) {
        std::atomic<int> failures = 0;
        on_ranks(6, [&](Peers& peers) {
            std::optional<std::string> definitions;
            if (peers.rank() != failing)
                otf2writer::serialize({.text = std::to_string(peers.rank())}, definitions.emplace());
            failures += unify(peers, directory, recorder.storage(), definitions, true) ? 1 : 0;
        });
        EXPECT_EQ(failures, 6);
        EXPECT_NE(access(directory.anchor().c_str(), F_OK), 0);
        EXPECT_EQ(access(directory.journals().c_str(), F_OK), 0);
    }
}

TEST(Stream, LosesNoRecordWhileAnotherThreadDrainsIt) {
    constexpr std::uint64_t calls = 50'000;
    const otf2writer::Scratch scratch(otf2writer::temporary_directory() + "/stream-");
    const auto directory = otf2writer::Directory::claim(scratch.directory().path);
    Thread thread(Recorder::get());
    thread.stream().add_sink(std::make_unique<Otf2Sink>());
    {
        const std::jthread housekeeper([&](const std::stop_token& stop) {
            while (!stop.stop_requested()) {
                thread.stream().drain();
                std::this_thread::sleep_for(std::chrono::microseconds(200));
            }
        });
        for (std::uint64_t call = 0; call < calls; ++call) {
            // Past the number of locations that get descriptors, so that no kernel event adds to the count.
            if (call == calls / 2) thread.assign(directory, {0, 1000});
            thread.append<otf2writer::Type::enter>(read_ticks(), 0, otf2writer::no_id, otf2writer::no_id);
            thread.leave(read_ticks(), false);
        }
    }
    thread.stream().end(true);
    const auto file = thread.stream().result();
    ASSERT_TRUE(file);
    EXPECT_EQ(file->events, 2 * calls);
    EXPECT_EQ(file->size, support::read_file(directory.growing_events({0, 1000})).size());
}

TEST(CodeMap, KeepsTheFunctionOfASampleOnceItHasNoRoomForAddresses) {
    otf2writer::DefinitionLog log;
    CodeMap code(log, 2);
    const auto first = reinterpret_cast<std::uint64_t>(&clock_identity);
    const auto late = reinterpret_cast<std::uint64_t>(&current_scale);
    const std::uint32_t exact = code.sampled(first + 4, read_clock());
    EXPECT_NE(code.sampled(first + 8, read_clock()), exact);
    EXPECT_EQ(code.sampling_warning(), "");
    EXPECT_EQ(code.sampled(late + 4, read_clock()), code.sampled(late + 8, read_clock()));
    EXPECT_EQ(code.sampled(first + 4, read_clock()), exact);
    EXPECT_NE(log.contents().find(code.locate(late).text()), std::string::npos);
    EXPECT_NE(code.sampling_warning().find("so 2 samples"), std::string::npos);
}

TEST(Clock, TicksScaleToTheKernelsClock) {
    const std::uint64_t before = read_clock();
    const Ticks ticks = read_ticks();
    const std::uint64_t after = read_clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const std::uint64_t time = current_scale()(ticks);
    EXPECT_GE(time + 20'000, before);
    EXPECT_LE(time, after + 20'000);
}

}  // namespace
}  // namespace pmpi
