#include "pmpi/job/request_table.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace pmpi {

/// Called when every node is in use. If it throws, the table is as it was.
void RequestTable::grow() {
    const std::size_t capacity = std::max<std::size_t>(64, 2 * nodes_.size());
    std::vector<Slot> by_age(nodes_.size());
    std::iota(by_age.begin(), by_age.end(), 0);
    std::sort(by_age.begin(), by_age.end(), [&](Slot a, Slot b) { return nodes_[a].sequence < nodes_[b].sequence; });
    std::vector<Slot> buckets(2 * capacity, none);
    nodes_.resize(capacity);

    buckets_ = std::move(buckets);
    shift_ = 64 - std::countr_zero(buckets_.size());
    for (const Slot slot : by_age) link(slot);
    for (Slot slot = capacity; slot-- > by_age.size();) {
        nodes_[slot].older = free_;
        free_ = slot;
    }
}

}  // namespace pmpi
