// Lists with the largest entry first, as the reports show them.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analyzer/base/time.hpp"

namespace analyzer {

/// Equal items keep their order.
template <class Items, class Item, class Key>
void sort_descending(Items& items, Key Item::*key) {
    std::stable_sort(items.begin(), items.end(), [key](const Item& a, const Item& b) { return a.*key > b.*key; });
}

/// The first `most` items, or all if there are fewer.
template <class Items>
auto first_few(const Items& items, std::size_t most) {
    return std::span(items).first(std::min(most, items.size()));
}

struct Share {
    std::string name;
    Duration time;
};
using Shares = std::vector<Share>;

/// Leaves out the times that are not positive.
inline Shares largest_first(const std::map<std::string, Duration>& named) {
    Shares shares;
    for (const auto& [name, time] : named) {
        if (time > 0) shares.push_back({name, time});
    }
    sort_descending(shares, &Share::time);
    return shares;
}

}  // namespace analyzer
