#include "pmpi/job/handshake.hpp"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "otf2writer/directory.hpp"

namespace pmpi {
namespace {

using namespace std::chrono_literals;

/// The verdict of each rank, which comes that much late.
std::vector<int> verdicts(const std::vector<std::chrono::milliseconds>& delays, std::chrono::milliseconds patience,
                          bool after_killed_job = false) {
    const otf2writer::Scratch scratch(otf2writer::temporary_directory() + "/handshake-");
    if (after_killed_job) store_in_directory(scratch.directory().path + "/run", "1")->put("invitation", "old");
    std::vector<int> all_here(delays.size());
    std::vector<std::jthread> ranks(delays.size());
    for (std::uint32_t rank = 0; rank < delays.size(); ++rank) {
        ranks[rank] = std::jthread([&, rank] {
            std::this_thread::sleep_for(delays[rank]);
            Handshake::Stores stores;
            stores.push_back(store_in_directory("/proc/unwritable/run", "1"));
            stores.push_back(store_in_directory(scratch.directory().path + "/run", "1"));
            all_here[rank] = Handshake(std::move(stores), rank, delays.size(), patience).run() ? 1 : 0;
        });
    }
    ranks.clear();
    return all_here;
}

TEST(Handshake, SucceedsInTheFirstStoreThatWorks) {
    EXPECT_EQ(verdicts({5ms, 0ms, 30ms}, 60s), std::vector<int>(3, 1));
}

TEST(Handshake, EndsThoughAnEarlierJobLeftItsInvitation) {
    const std::vector<int> all = verdicts({60ms, 0ms}, 1s, true);
    EXPECT_EQ(all[0], all[1]);
    EXPECT_EQ(verdicts({0ms, 60ms}, 60s, true), std::vector<int>(2, 1));
}

TEST(Handshake, RanksAgreeWhenTheyComeAroundTheTimeLimit) {
    std::mt19937 random(7);
    for (int round = 0; round < 12; ++round) {
        std::vector<std::chrono::milliseconds> delays(4);
        for (auto& delay : delays) delay = 1ms * (random() % 70);
        const std::vector<int> all = verdicts(delays, 40ms);
        EXPECT_EQ(all, std::vector<int>(4, all[0]));
    }
}

}  // namespace
}  // namespace pmpi
