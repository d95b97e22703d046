#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace pmpi {

/// A hash table from two words to a third, which is not 0. A look-up is inlined, and usually reads one entry.
class PairMap {
public:
    /// 0 if there is none.
    [[gnu::always_inline]] std::uint64_t find(std::uint64_t first, std::uint64_t second) const {
        return entries_[position(first, second)].value;
    }

    void insert(std::uint64_t first, std::uint64_t second, std::uint64_t value) {
        if (2 * size_ >= entries_.size()) grow();
        Entry& entry = entries_[position(first, second)];
        size_ += entry.value == 0 ? 1 : 0;
        entry = {first, second, value};
    }

    std::size_t size() const { return size_; }

private:
    struct Entry {
        std::uint64_t first = 0, second = 0, value = 0;
    };

    /// Of the entry, or else of the free place for it.
    [[gnu::always_inline]] std::size_t position(std::uint64_t first, std::uint64_t second) const {
        for (std::size_t at = (first + 8 * second) * 0x9e3779b97f4a7c15 >> shift_;; at = (at + 1) & mask_) {
            const Entry& entry = entries_[at];
            if ((entry.first == first && entry.second == second) || entry.value == 0) [[likely]] {
                return at;
            }
        }
    }

    void grow() {
        const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(2 * entries_.size()));
        mask_ = entries_.size() - 1;
        --shift_;
        for (const Entry& entry : old) {
            if (entry.value != 0) entries_[position(entry.first, entry.second)] = entry;
        }
    }

    static constexpr unsigned first_bits = 6;
    std::vector<Entry> entries_ = std::vector<Entry>(1U << first_bits);
    std::size_t mask_ = entries_.size() - 1;
    unsigned shift_ = 64 - first_bits;
    std::size_t size_ = 0;
};

}  // namespace pmpi
