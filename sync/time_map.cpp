#include "sync/time_map.hpp"

#include <algorithm>
#include <cmath>

namespace clocksync {
namespace {

Time limited(Time time) {
    return std::clamp(time, -time_limit, time_limit);
}

}  // namespace

Time rounded(double time) {
    constexpr double limit = 0x1.fffffffffffffp61;
    const double shifted = time > -limit ? std::min(time, limit) + 0.5 : -limit;
    const auto truncated = static_cast<Time>(shifted);
    return truncated - (static_cast<double>(truncated) > shifted ? 1 : 0);
}

TimeMap::TimeMap(std::span<const Knot> knots) {
    if (std::ranges::all_of(knots, [](const Knot& knot) { return knot.from == knot.to; })) return;
    for (const Knot& given : knots) {
        Knot knot{limited(given.from), limited(given.to)};
        if (!knots_.empty()) {
            const Knot& previous = knots_.back();
            if (knot.from <= previous.from) continue;
            knot.to = std::max(knot.to, previous.to);
            const Time length = knot.from - previous.from;
            gains_.push_back(static_cast<double>(knot.to - previous.to - length) / static_cast<double>(length));
        }
        knots_.push_back(knot);
    }
    gains_.push_back(gains_.empty() ? 0 : gains_.back());
}

TimeMap TimeMap::shift(Time amount) {
    const Knot knot{0, amount};
    return TimeMap({&knot, 1});
}

Time TimeMap::operator()(Time time) const {
    if (knots_.empty()) return time;
    const auto after = std::upper_bound(knots_.begin() + 1, knots_.end(), time,
                                        [](Time value, const Knot& knot) { return value < knot.from; });
    const auto piece = static_cast<std::size_t>(after - knots_.begin()) - 1;
    const Time elapsed = limited(limited(time) - knots_[piece].from);
    return limited(knots_[piece].to + limited(elapsed + rounded(static_cast<double>(elapsed) * gains_[piece])));
}

TimeMap TimeMap::inverse() const {
    std::vector<Knot> swapped;
    swapped.reserve(knots_.size());
    for (const Knot& knot : knots_) swapped.push_back({knot.to, knot.from});
    return TimeMap(swapped);
}

TimeMap TimeMap::then(const TimeMap& next) const {
    if (is_identity()) return next;
    const TimeMap back = inverse();
    std::vector<Knot> knots = knots_;
    for (const Knot& knot : next.knots_) knots.push_back({back(knot.from), 0});
    std::ranges::sort(knots, {}, &Knot::from);
    // Knots far outside give the ends their slopes, which close ones would round away.
    const Time reach = limited(knots.back().from - knots.front().from) / 2 + 1'000'000'000;
    knots.insert(knots.begin(), {limited(knots.front().from - reach), 0});
    knots.push_back({limited(knots.back().from + reach), 0});
    for (Knot& knot : knots) knot.to = next((*this)(knot.from));
    return TimeMap(knots);
}

Time distance(const TimeMap& one, const TimeMap& other, Time first, Time last) {
    const auto apart = [&](Time time) { return std::abs(limited(one(time)) - limited(other(time))); };
    Time most = std::max(apart(first), apart(last));
    for (const TimeMap* map : {&one, &other}) {
        for (const TimeMap::Knot& knot : map->knots()) most = std::max(most, apart(std::clamp(knot.from, first, last)));
    }
    return limited(most);
}

}  // namespace clocksync
