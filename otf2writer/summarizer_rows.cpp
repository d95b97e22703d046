// How a Summarizer shares out its rows.
//
// Each kind has a pool of its own, so that none can crowd out another. When one of calls or of files is full, its
// cheapest rows are added to wider keys and given up. So what comes late in a run, as after Python's imports, still
// finds room.
#include <atomic>

#include "otf2writer/summarizer.hpp"

namespace otf2writer {
namespace {

using Of = Sums::Of;

/// A pool is cleared at most once in this many nanoseconds, after a first few times. Without that, a program that takes
/// turns among more keys than there is room for would pay for it in every call.
constexpr std::uint64_t clearing_interval = 2'000'000, clearings_at_once = 2048;

bool is_of_file(const Sums::Key& key) {
    return key.of >= Of::opens && key.of < Of::rest;
}

/// Of too many files, the code that uses them is still told apart. The widest key is its own.
Sums::Key wider(const Sums::Key& key) {
    if (is_of_file(key) && key.id != no_id) return {key.of, no_id, key.site, key.stack};
    return {key.of, key.of == Of::call ? key.id : no_id, no_id, no_id};
}

bool is_in_pool(const Sums::Key& key) {
    return key.of < Of::rest && key != wider(key);
}

std::size_t pool_of(const Sums::Key& key) {
    return 2 * static_cast<std::size_t>(key.of) + (is_of_file(key) && key.id == no_id ? 1 : 0);
}

std::uint32_t room_in_pool(const Sums::Key& key) {
    if (is_of_file(key) && key.id == no_id) return 24;
    switch (key.of) {
    case Of::call: return 896;
    case Of::peer: return 256;
    case Of::rival:
    case Of::syncs:
    case Of::changes: return 32;
    case Of::lookups:
    case Of::cpu: return 64;
    default: return 128;
    }
}

}  // namespace

void Summarizer::index_rows() {
    row_index_.fill(0);
    rows_in_pool_.fill(0);
    vacant_rows_.clear();
    for (std::uint32_t row = 0; row < sums_.row_count; ++row) {
        const Sums::Key& key = sums_.rows[row].key;
        if (key.of == Of::vacant) {
            vacant_rows_.push_back(row);
            continue;
        }
        std::size_t place = first_place_of(key);
        while (row_index_[place] != 0) place = (place + 1) % row_index_.size();
        row_index_[place] = row + 1;
        if (is_in_pool(key)) ++rows_in_pool_[pool_of(key)];
    }
}

[[gnu::noinline]] std::uint32_t Summarizer::find_or_add(Sums::Key key) {
    std::size_t place = first_place_of(key);
    for (; row_index_[place] != 0; place = (place + 1) % row_index_.size()) {
        if (sums_.rows[row_index_[place] - 1].key == key) return row_index_[place] - 1;
    }
    if (is_in_pool(key) && rows_in_pool_[pool_of(key)] >= room_in_pool(key))
        return find_or_add(give_up_cheapest(key) ? key : wider(key));
    if (vacant_rows_.empty() && sums_.row_count == Sums::max_rows) return 0;
    const std::uint32_t row = vacant_rows_.empty() ? sums_.row_count : vacant_rows_.back();
    sums_.rows[row] = {key, 0, 0, 0, 0, 0};
    std::atomic_signal_fence(std::memory_order_release);
    if (vacant_rows_.empty()) {
        ++sums_.row_count;
    } else {
        vacant_rows_.pop_back();
    }
    row_index_[place] = row + 1;
    if (is_in_pool(key)) ++rows_in_pool_[pool_of(key)];
    return row;
}

bool Summarizer::give_up_cheapest(const Sums::Key& like) {
    const std::uint64_t now = sums_.scale.time + clearings_at_once * clearing_interval;
    if ((like.of != Of::call && !is_of_file(like)) || clearings_paid_until_ > now) return false;
    clearings_paid_until_ = std::max(clearings_paid_until_, sums_.scale.time) + clearing_interval;

    const auto open = std::span(sums_.open).first(std::min<std::size_t>(sums_.depth, sums_.open.size()));
    std::vector<std::pair<std::uint64_t, std::uint32_t>> cheapest;  // times and rows
    for (std::uint32_t at = 0; at < sums_.row_count; ++at) {
        const Sums::Row& row = sums_.rows[at];
        if (row.key.of == like.of && is_in_pool(row.key) && pool_of(row.key) == pool_of(like) &&
            at != sums_.last_call && at != sums_.file_row && std::ranges::count(open, at, &Sums::Visit::row) == 0)
            cheapest.emplace_back(row.time + row.before, at);
    }
    const auto end = cheapest.begin() + static_cast<std::ptrdiff_t>(cheapest.size() / 4);
    std::ranges::nth_element(cheapest, end);
    cheapest.erase(end, cheapest.end());
    for (const auto& [time, at] : cheapest) {
        Sums::Row& row = sums_.rows[at];
        Sums::Row& into = sums_.rows[find_or_add(wider(row.key))];
        into = {into.key,
                into.count + row.count,
                into.time + row.time,
                into.bytes + row.bytes,
                into.before + row.before,
                into.samples + row.samples};
        std::atomic_signal_fence(std::memory_order_release);
        row = {{Of::vacant, no_id, no_id, no_id}, 0, 0, 0, 0, 0};
    }
    index_rows();
    return !cheapest.empty();
}

}  // namespace otf2writer
