// Tells a queue that senders keep filling from one that takes bursts and is emptied again.
#include <array>

#include "analyzer/analyses/mpit/evidence.hpp"

namespace analyzer {
namespace {

/// A shorter queue costs neither memory nor time to speak of.
constexpr double least_peak = 100;
/// The climb to the peak is cut into this many parts, and each must take its time. A few bursts do not.
constexpr std::size_t parts = 8;

/// When the queue first reached each eighth of its peak, or, on its way down, was last there.
using Crossings = std::array<Time, parts>;

/// Whether most parts took a fair share of the whole, and that `share` of the run.
bool is_steady(const Crossings& crossings, Interval run, double share) {
    const Duration whole = std::abs(crossings.back() - crossings.front());
    std::size_t slow = 0;
    for (std::size_t at = 1; at < parts; ++at)
        slow += std::abs(crossings[at] - crossings[at - 1]) * 50 >= whole ? 1 : 0;
    return slow > parts / 2 && seconds(whole) >= share * seconds(run.length());
}

}  // namespace

std::optional<QueueGrowth> find_queue_growth(const Rank& rank, CounterId length, Interval run) {
    const auto each_value = [&](auto visit) {
        for (const CounterValue& value : rank.threads[0].counter_values) {
            if (value.counter == length && value.time >= run.begin && value.time <= run.end) visit(value);
        }
    };
    double peak = 0;
    each_value([&](const CounterValue& value) { peak = std::max(peak, value.value); });
    if (peak < least_peak) return std::nullopt;

    Crossings up{}, down{};
    std::size_t reached = 0, humps = 0;
    bool low = true;
    double last = 0;
    each_value([&](const CounterValue& value) {
        const auto height = static_cast<std::size_t>(std::max(0.0, value.value) / peak * parts);
        for (; reached < height; ++reached) up[reached] = value.time;
        std::fill_n(down.begin(), height, value.time);
        humps += low && height >= parts / 2 ? 1 : 0;
        low = height == 0 || (low && height < parts / 2);
        last = value.value;
    });
    // Senders that are far faster than the receiver are done early, and leave it a backlog for most of the run.
    const bool backlog = peak >= 10 * least_peak && is_steady(down, run, 0.5);
    if (humps > 1 || !(is_steady(up, run, 0.2) || backlog)) return std::nullopt;
    return QueueGrowth{rank.id, peak, last, {up.front(), up.back()}};
}

}  // namespace analyzer
