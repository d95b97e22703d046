// Prints the error of each method of sync/ on simulated clusters, beside linear regression on the same messages.
#include <chrono>
#include <cstdio>
#include <functional>

#include "simulated_clocks.hpp"

namespace {

using clocksync::Method;
using simulated::Cluster;

constexpr double run_time = 600 * simulated::second;

Cluster ring(std::uint64_t seed, std::size_t nodes, int messages, double wander) {
    Cluster cluster(seed, nodes, run_time, wander);
    cluster.ring(messages);
    return cluster;
}

Cluster torus(std::uint64_t seed, int messages, double wander) {
    constexpr unsigned side = 16;
    Cluster cluster(seed, side * side * side, run_time, wander);
    for (unsigned node = 0; node < cluster.clocks.size(); ++node) {
        for (const unsigned stride : {1U, side, side * side}) {
            const unsigned place = node / stride % side;
            cluster.connect(node, node - place * stride + (place + 1) % side * stride, messages);
        }
    }
    return cluster;
}

/// Returns whether every error was inside its bound.
bool report(const char* name, int seeds, const std::function<Cluster(std::uint64_t)>& make) {
    struct Worst {
        Method method;
        const char* name;
        clocksync::Time error = 0;
        clocksync::Time bound = 0;
        std::size_t pieces = 0;
        double seconds = 0;
    };
    std::vector<Worst> rows{{Method::automatic, "auto"}, {Method::regression, "regression"}};
    bool held = true;
    for (int seed = 1; seed <= seeds; ++seed) {
        const Cluster cluster = make(seed);
        for (Worst& row : rows) {
            const auto start = std::chrono::steady_clock::now();
            const clocksync::Estimate estimate = cluster.estimate(row.method);
            row.seconds =
                std::max(row.seconds, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
            row.pieces = std::max(row.pieces, estimate.pieces);
            for (clocksync::ClockId node = 0; node < cluster.clocks.size(); ++node) {
                const clocksync::Time error = cluster.error(estimate, node, seeds > 1 ? 6000 : 600);
                const clocksync::Time bound = estimate.models[node].bound.value_or(-1);
                held = held && error <= bound;
                row.error = std::max(row.error, error);
                row.bound = std::max(row.bound, bound);
            }
        }
    }
    for (const Worst& row : rows) {
        std::printf("%-36s %5d  %-10s %6zu %12.3f %12.3f %8.3f\n", name, seeds, row.name, row.pieces,
                    static_cast<double>(row.error) / 1e3, static_cast<double>(row.bound) / 1e3, row.seconds);
    }
    std::fflush(stdout);
    return held;
}

}  // namespace

int main() {
    constexpr double wander = 20 * simulated::microsecond;
    std::printf("%-36s %5s  %-10s %6s %12s %12s %8s\n", "case (the worst of its seeds)", "seeds", "method", "pieces",
                "error/us", "bound/us", "time/s");
    bool held = report("ring of 8, 5 messages/s", 20, [](auto seed) { return ring(seed, 8, 3000, 0); });
    held &= report("ring of 8, 5 messages/s, wandering", 20, [&](auto seed) { return ring(seed, 8, 3000, wander); });
    held &= report("ring of 4096, 0.5 messages/s", 1, [](auto seed) { return ring(seed, 4096, 300, 0); });
    held &= report("torus of 4096, 0.5 messages/s", 1, [](auto seed) { return torus(seed, 300, 0); });
    held &= report("torus of 4096, wandering", 1, [&](auto seed) { return torus(seed, 300, wander); });
    std::puts(held ? "Every error is inside its bound." : "AN ERROR IS OUTSIDE ITS BOUND, OR HAS NONE.");
    return held ? 0 : 1;
}
