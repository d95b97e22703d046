#include "sync/pairs.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <tuple>

namespace clocksync {
namespace {

__extension__ using Wide = __int128;

bool below_chord(const Pair& left, const Pair& middle, const Pair& right) {
    return Wide{middle.received - left.received} * (right.sent - left.sent) <
           Wide{right.received - left.received} * (middle.sent - left.sent);
}

/// A step of Andrew's monotone chain. It only drops points that are no corners, so `next` may be out of order.
void extend_hull(std::vector<Pair>& points, const Pair& next, int window_bits) {
    if (!points.empty() && points.back().sent == next.sent && points.back().received <= next.received) return;
    while (points.size() >= 2) {
        const Pair& left = points[points.size() - 2];
        const Pair& middle = points.back();
        const bool between = left.sent < middle.sent && middle.sent <= next.sent;
        if (!between || left.sent >> window_bits != next.sent >> window_bits || below_chord(left, middle, next)) break;
        points.pop_back();
    }
    points.push_back(next);
}

template <typename Value>
void put(std::string& bytes, const Value& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename Value>
Value take(std::string_view& bytes) {
    if (bytes.size() < sizeof(Value)) throw std::invalid_argument("the clock pairs are cut short");
    Value value;
    std::memcpy(&value, bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
    return value;
}

}  // namespace

void Traffic::add(Pair pair) {
    pair = {std::clamp(pair.sent, -time_limit, time_limit), std::clamp(pair.received, -time_limit, time_limit)};
    const Wide x = pair.sent;
    const Wide y = pair.received - pair.sent;
    sums_[0] += static_cast<Sum>(x);
    sums_[1] += static_cast<Sum>(y);
    sums_[2] += static_cast<Sum>(x * x);
    sums_[3] += static_cast<Sum>(x * y);
    ++count_;
    cover(pair.sent, pair.sent);
    extend_hull(points_, pair, window_bits_);
    compact_if_grown();
}

void Traffic::merge(const Traffic& other) {
    if (other.count_ == 0) return;
    for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] += other.sums_[i];
    count_ += other.count_;
    cover(other.first_, other.last_);
    points_.insert(points_.end(), other.points_.begin(), other.points_.end());
    compact_if_grown();
}

void Traffic::cover(Time first, Time last) {
    first_ = std::min(first_, first);
    last_ = std::max(last_, last);
    while ((last_ >> window_bits_) - (first_ >> window_bits_) >= windows_) ++window_bits_;
}

void Traffic::compact_if_grown() {
    if (points_.size() < 2 * compacted_size_ + 64) return;
    points_ = corners();
    compacted_size_ = points_.size();
}

std::vector<Pair> Traffic::corners() const {
    std::vector<Pair> sorted = points_;
    if (!std::is_sorted(sorted.begin(), sorted.end())) std::sort(sorted.begin(), sorted.end());
    std::vector<Pair> hull;
    for (const Pair& pair : sorted) extend_hull(hull, pair, window_bits_);
    return hull;
}

std::array<Pair, 2> Traffic::regression() const {
    if (count_ == 0) return {};
    const Sum n = count_;
    const auto mean = [&](Sum sum) { return static_cast<Time>(static_cast<Wide>(sum) / static_cast<Wide>(n)); };
    const Time mean_x = mean(sums_[0]);
    const Time mean_y = mean(sums_[1]);
    const auto x = static_cast<Sum>(Wide{mean_x});
    const auto y = static_cast<Sum>(Wide{mean_y});
    const auto xx = static_cast<double>(sums_[2] - 2 * x * sums_[0] + n * x * x);
    const auto xy = static_cast<double>(static_cast<Wide>(sums_[3] - x * sums_[1] - y * sums_[0] + n * x * y));

    const double slope = xx > 0 ? xy / xx : 0;
    const double deviation = std::sqrt(xx / static_cast<double>(count_));
    const auto point = [&](double distance) {
        const Time received = std::clamp(mean_x + mean_y, -time_limit, time_limit);
        return Pair{mean_x + rounded(distance),
                    received + rounded(static_cast<double>(rounded(distance)) * (1 + slope))};
    };
    return {point(-deviation), point(deviation)};
}

void PairSet::merge(const PairSet& other) {
    left_out_ += other.left_out_;
    for (const auto& [key, traffic] : other.traffic_) traffic_.try_emplace(key, windows_).first->second.merge(traffic);
}

void PairSet::restore(const PairSet& other) {
    merge(other);
    left_out_ -= std::min(left_out_, other.count());
}

const Traffic* PairSet::find(ClockId from, ClockId to) const {
    const auto found = traffic_.find(std::uint64_t{from} << 32 | to);
    return found == traffic_.end() || found->second.count() == 0 ? nullptr : &found->second;
}

std::vector<PairSet::Entry> PairSet::entries() const {
    std::vector<Entry> entries;
    for (const auto& [key, traffic] : traffic_) {
        if (traffic.count() > 0)
            entries.push_back({static_cast<ClockId>(key >> 32), static_cast<ClockId>(key), &traffic});
    }
    std::ranges::sort(entries, {}, [](const Entry& one) { return std::tie(one.from, one.to); });
    return entries;
}

std::uint64_t PairSet::count() const {
    std::uint64_t count = left_out_;
    for (const auto& entry : traffic_) count += entry.second.count();
    return count;
}

std::string PairSet::serialize() const {
    std::string bytes;
    put(bytes, windows_);
    put(bytes, left_out_);
    for (const auto& [from, to, traffic] : entries()) {
        const std::vector<Pair> corners = traffic->corners();
        put(bytes, from);
        put(bytes, to);
        put(bytes, traffic->count_);
        put(bytes, traffic->sums_);
        put(bytes, std::uint64_t{corners.size()});
        for (const Pair& corner : corners) put(bytes, corner);
    }
    return bytes;
}

PairSet PairSet::deserialize(std::string_view bytes) {
    PairSet set(std::max(2, take<int>(bytes)));
    set.left_out_ = take<std::uint64_t>(bytes);
    while (!bytes.empty()) {
        const auto from = take<ClockId>(bytes);
        Traffic& traffic = set.between(from, take<ClockId>(bytes));
        const auto count = take<std::uint64_t>(bytes);
        const auto sums = take<decltype(traffic.sums_)>(bytes);
        for (auto corners = take<std::uint64_t>(bytes); corners > 0; --corners) traffic.add(take<Pair>(bytes));
        traffic.count_ = count;
        traffic.sums_ = sums;
    }
    return set;
}

}  // namespace clocksync
