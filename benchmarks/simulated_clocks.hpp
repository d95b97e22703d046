// Clocks and messages whose truth is known, for the benchmark and the tests of sync/.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <vector>

#include "sync/estimate.hpp"

namespace simulated {

using clocksync::ClockId;
using clocksync::Time;

inline constexpr double microsecond = 1e3;
inline constexpr double second = 1e9;

struct Clock {
    Time offset = 0;
    double drift = 0;
    double wander = 0;  // amplitude
    double period = 300 * second;
    double phase = 0;

    Time read(double time) const {
        const double swing = wander == 0 ? 0 : wander * std::sin(2 * std::numbers::pi * time / period + phase);
        return offset + clocksync::rounded(time * (1 + drift) + swing);
    }
};

struct Latency {
    double least = 2 * microsecond;
    double jitter = 3 * microsecond;  // the mean of an exponential part
    double spike = 1000 * microsecond;
    double spike_share = 0.01;
};

class Cluster {
public:
    /// Offsets are up to a day, and drifts up to 50 ppm either way.
    Cluster(std::uint64_t seed, std::size_t nodes, double run_time, double wander = 0)
        : duration(run_time), random_(seed) {
        for (std::size_t node = 0; node < nodes; ++node) {
            clocks.push_back({clocksync::rounded(uniform(0, 86400 * second)), uniform(-50e-6, 50e-6), wander,
                              300 * second, uniform(0, 2 * std::numbers::pi)});
        }
    }

    /// Unlike the standard distributions, this gives the same numbers with every library.
    double uniform(double low, double high) {
        return low + (high - low) * static_cast<double>(random_() >> 11) * 0x1p-53;
    }

    clocksync::Pair message(ClockId from, ClockId to, double time, const Latency& latency = {}) {
        double delay = latency.least - latency.jitter * std::log(1 - uniform(0, 1));
        if (uniform(0, 1) < latency.spike_share) delay += latency.spike;
        return {clocks[from].read(time), clocks[to].read(time + delay)};
    }

    /// Sends one message at a random time in each of `count` equal parts of a share of the run.
    void stream(ClockId from, ClockId to, int count, const Latency& latency = {}, double begin = 0, double end = 1) {
        clocksync::Traffic& traffic = pairs.between(from, to);
        for (int i = 0; i < count; ++i) {
            traffic.add(message(from, to, duration * std::lerp(begin, end, (i + uniform(0, 1)) / count), latency));
        }
    }

    void connect(ClockId one, ClockId other, int count, const Latency& latency = {}) {
        stream(one, other, count, latency);
        stream(other, one, count, latency);
    }

    void ring(int count) {
        for (ClockId node = 0; node < clocks.size(); ++node) connect(node, (node + 1) % clocks.size(), count);
    }

    clocksync::Estimate estimate(clocksync::Method method = clocksync::Method::automatic,
                                 const clocksync::PairSet* balanced = nullptr) const {
        std::vector<clocksync::Clock> spans;
        spans.reserve(clocks.size());
        for (const Clock& clock : clocks) spans.push_back({clock.read(0), clock.read(duration)});
        return clocksync::estimate(spans, pairs, method, balanced);
    }

    /// The largest difference from clock 0 at evenly spaced times, which include the run's ends.
    Time error(const clocksync::Estimate& estimate, ClockId node, int steps = 300) const {
        Time worst = 0;
        for (int step = 0; step <= steps; ++step) {
            const double time = duration * step / steps;
            worst =
                std::max(worst, std::abs(estimate.models[node].map(clocks[node].read(time)) - clocks[0].read(time)));
        }
        return worst;
    }

    double duration;
    std::vector<Clock> clocks;
    clocksync::PairSet pairs;

private:
    std::mt19937_64 random_;
};

}  // namespace simulated
