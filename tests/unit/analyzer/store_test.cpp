#include <gtest/gtest.h>

#include <random>
#include <unordered_map>

#include "analyzer/base/store/column.hpp"
#include "analyzer/base/store/flat_map.hpp"
#include "analyzer/base/store/sorter.hpp"
#include "memory_limit.hpp"

namespace analyzer {
namespace {

/// Its size does not divide a block.
struct Item {
    std::uint64_t key;
    std::uint64_t serial;
    std::uint64_t filler = 0;
    bool operator==(const Item&) const = default;
};

std::vector<Item> items_of(const Column<Item>& column) {
    std::vector<Item> items;
    for (const Item& item : column) items.push_back(item);
    return items;
}

TEST(Column, BehavesAsAVectorUnderAnyLimit) {
    for (const std::uint64_t limit : {0, 200'000, 100'000'000}) {
        const MemoryLimit limited(limit);
        const std::uint64_t spilled = store::spilled_bytes();
        std::mt19937_64 random(limit);
        Column<Item> column;
        std::vector<Item> expected;
        for (std::uint64_t serial = 0; serial < 20'000; ++serial) {
            expected.push_back({random(), serial});
            column.push_back(expected.back());
            const std::uint64_t earlier = random() % expected.size();
            if (serial % 7 == 0)
                column.update(earlier, [&](Item& item) { item.filler = expected[earlier].filler = serial; });
            if (serial % 3001 == 0) column.seal();
        }
        const std::vector<Item> again = expected;
        column.append(again);
        expected.insert(expected.end(), again.begin(), again.end());
        column.seal();
        column.update_all([](Item& item) { ++item.serial; });
        for (Item& item : expected) ++item.serial;

        EXPECT_TRUE(items_of(column) == expected);
        Cursor<Item> cursor(column, 1000);
        for (int probe = 0; probe < 1000; ++probe) {
            const std::uint64_t index = random() % expected.size();
            ASSERT_EQ(cursor[index], expected[index]);
        }
        EXPECT_EQ(store::spilled_bytes() > spilled, limit < expected.size() * sizeof(Item));
    }
}

TEST(Column, PartitionPointDoesNotDependOnItsHint) {
    Column<int> column;
    for (int value = 0; value < 40; ++value) column.push_back(value);
    Cursor<int> cursor(column);
    for (int bound = 0; bound <= 40; ++bound) {
        for (int hint = 0; hint <= 42; ++hint)
            ASSERT_EQ(cursor.partition_point(hint, [&](int value) { return value < bound; }), bound);
    }
}

TEST(Sorter, IsStableAcrossSpilledRuns) {
    const MemoryLimit limited(0);
    const auto by_key = [](const Item& a, const Item& b) { return a.key < b.key; };
    std::mt19937_64 random(1);
    Sorter<Item, decltype(by_key)> sorter(by_key, 10'000);
    std::vector<Item> expected;
    for (std::uint64_t serial = 0; serial < 10'000; ++serial) {
        expected.push_back({random() % 50 + serial / 100, serial});
        sorter.add(expected.back());
    }
    std::stable_sort(expected.begin(), expected.end(), by_key);
    std::vector<Item> sorted;
    sorter.drain([&](const Item& item) { sorted.push_back(item); });
    EXPECT_TRUE(sorted == expected);
}

TEST(FlatMap, AgreesWithTheStandardMap) {
    std::mt19937_64 random(2);
    FlatMap<std::uint64_t, std::uint64_t> map;
    std::unordered_map<std::uint64_t, std::uint64_t> expected;
    for (std::uint64_t serial = 0; serial < 50'000; ++serial) {
        const std::uint64_t key = random() % 300 << (serial % 3 * 20);
        std::uint64_t value = 0;
        if (random() % 2 == 0) {
            map[key] = expected[key] = serial;
        } else if (map.take(key, value)) {
            ASSERT_EQ(value, expected.at(key));
            expected.erase(key);
        }
        ASSERT_EQ(map.size(), expected.size());
        ASSERT_EQ(map.find(key) != nullptr, expected.contains(key));
    }
}

}  // namespace
}  // namespace analyzer
