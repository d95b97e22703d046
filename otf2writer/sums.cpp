#include "otf2writer/sums.hpp"

#include <algorithm>
#include <tuple>

namespace otf2writer {
namespace {

void absorb(Sums::Sample& into, const Sums::Sample& other) {
    into.count += other.count;
    into.slots |= other.slots;
}

void sort_by_count(std::span<Sums::Sample> samples) {
    std::stable_sort(samples.begin(), samples.end(), [](const auto& a, const auto& b) { return a.count > b.count; });
}

/// Joins rows that are at most `reach` bytes apart, unless both have more samples than `rare`.
std::size_t join_neighbours(std::span<Sums::Sample> samples, std::uint64_t reach, std::uint64_t rare) {
    std::sort(samples.begin(), samples.end(), [](const auto& a, const auto& b) {
        return std::tie(a.stack, a.address, a.leaf) < std::tie(b.stack, b.address, b.leaf);
    });
    std::size_t kept = 0;
    for (Sums::Sample next : samples) {
        Sums::Sample* last = kept > 0 ? &samples[kept - 1] : nullptr;
        if (last == nullptr || last->stack != next.stack || next.address - last->address > reach ||
            std::min(last->count, next.count) > rare) {
            samples[kept++] = next;
            continue;
        }
        if (next.count > last->count) std::swap(*last, next);
        absorb(*last, next);
    }
    return kept;
}

}  // namespace

bool Sums::is_sound() const {
    const auto is_row = [&](std::uint32_t row) { return row < row_count; };
    return magic == current_magic && row_count >= 1 && row_count <= max_rows && sample_count <= max_samples &&
           slot_count < max_slots && slot_length >= first_slot_length && call_depth <= depth &&
           call_depth <= open.size() && (last_call == no_id || is_row(last_call)) &&
           (call_depth == 0 || last_call != no_id) && (file_row == no_id || is_row(file_row)) &&
           std::all_of(open.begin(), open.end(), [&](const Visit& visit) { return is_row(visit.row); }) &&
           std::all_of(open_kernel.begin(), open_kernel.end(), is_row);
}

std::size_t thin_samples(std::span<Sums::Sample> samples, std::size_t limit) {
    if (samples.size() <= limit) return samples.size();
    sort_by_count(samples);
    const std::uint64_t rare = samples[limit / 2].count;
    for (const bool keeps_stacks : {true, false}) {
        if (!keeps_stacks) {
            sort_by_count(samples);
            for (Sums::Sample& sample : samples.subspan(limit * 7 / 8)) sample.stack = no_id;
        }
        for (const std::uint64_t reach : {32, 256, 2048}) {
            samples = samples.first(join_neighbours(samples, reach, rare));
            if (samples.size() <= limit) return samples.size();
        }
    }
    sort_by_count(samples);
    Sums::Sample rest{no_id, no_id, 0, 0, 0};
    for (const Sums::Sample& sample : samples.subspan(limit - 1)) absorb(rest, sample);
    samples[limit - 1] = rest;
    return limit;
}

}  // namespace otf2writer
