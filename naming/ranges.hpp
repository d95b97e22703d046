#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace naming {

/// Ranges of addresses, which may lie inside each other, each with a value.
template <class Value>
class Ranges {
public:
    /// Add a range before those inside it.
    void add(std::uint64_t begin, std::uint64_t end, Value value) { ranges_.push_back({begin, end, 0, value}); }

    /// Once, after the last `add`.
    void sort() {
        std::ranges::stable_sort(ranges_, {}, &Range::begin);
        std::uint64_t reach = 0;
        for (Range& range : ranges_) range.reach = reach = std::max(reach, range.end);
    }

    /// The value of the innermost range that holds the address, or null.
    const Value* find(std::uint64_t address) const {
        auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::begin);
        for (; after != ranges_.begin() && address < after[-1].reach; --after) {
            if (address < after[-1].end) return &after[-1].value;
        }
        return nullptr;
    }

private:
    struct Range {
        std::uint64_t begin;
        std::uint64_t end;
        std::uint64_t reach;  // the highest end so far
        Value value;
    };
    std::vector<Range> ranges_;
};

}  // namespace naming
