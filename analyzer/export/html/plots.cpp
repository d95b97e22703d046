#include "analyzer/export/html/places.hpp"

#include <numeric>

namespace analyzer::html {
namespace {

constexpr std::size_t bytes_per_point = 26;
constexpr std::size_t most_blocks = 128;

/// As times and offsets in turn. Offsets are whole nanoseconds from `base`, since a clock may be days off.
void write_points(JsonWriter& json, const std::vector<ClockPlot::Point>& points, Time origin, Duration base) {
    json.array([&] {
        for (const ClockPlot::Point& point : points) {
            json.time(point.time - origin);
            json.value(point.offset - base);
        }
    });
}

}  // namespace

void write_matrix(JsonWriter& json, const Trace& trace, const Traffic& traffic) {
    const std::size_t block = (trace.rank_count() - 1) / most_blocks + 1;
    const std::size_t side = (trace.rank_count() - 1) / block + 1;
    std::vector<Flow> cells(side * side);
    for (const Flow& flow : traffic.matrix) {
        Flow& cell = cells[number(flow.sender) / block * side + number(flow.receiver) / block];
        cell.messages += flow.messages;
        cell.bytes += flow.bytes;
    }
    json.key("matrix").object([&] {
        json.key("block").value(block);
        json.key("side").value(side);
        json.key("cells").array([&] {
            for (std::size_t at = 0; at < cells.size(); ++at) {
                if (cells[at].messages == 0) continue;
                for (const std::uint64_t value : {at, cells[at].messages, cells[at].bytes}) json.value(value);
            }
        });
    });
}

void write_clock_plots(JsonWriter& json, const Trace& trace, const Clocks& clocks, std::size_t most_bytes) {
    const std::vector<ClockDomain>& domains = clocks.domains;
    std::vector<std::size_t> order(domains.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](const std::size_t& one) { return domains[one].bound.value_or(latest_time); });
    json.key("clock_plots").array([&] {
        std::size_t points = 0;
        for (const std::size_t domain : order) {
            const ClockPlot& plot = domains[domain].plot;
            if (domain == 0 || plot.fit.empty()) continue;
            if (points * bytes_per_point > most_bytes) break;
            json.object([&] {
                json.key("domain").value(domain);
                const auto write = [&](std::string_view key, const std::vector<ClockPlot::Point>& series) {
                    write_points(json.key(key), series, trace.extent.begin, domains[domain].offset);
                    points += series.size() + 1;
                };
                write("received", plot.received);
                write("received_hull", plot.received_hull);
                write("sent", plot.sent);
                write("sent_hull", plot.sent_hull);
                write("fit", plot.fit);
            });
        }
    });
}

}  // namespace analyzer::html
