#include "analyzer/export/html/places.hpp"

#include <numeric>

namespace analyzer::html {
namespace {

constexpr std::size_t bytes_per_point = 26;
constexpr std::size_t most_blocks = 128;
constexpr std::size_t most_pairs = 20;
constexpr std::size_t most_files = 100;
constexpr std::size_t most_calls_per_file = 24;

/// As times and offsets in turn. Offsets are whole nanoseconds from `base`, since a clock may be days off.
void write_points(JsonWriter& json, const std::vector<ClockPlot::Point>& points, Time origin, Duration base) {
    json.array([&] {
        for (const ClockPlot::Point& point : points) {
            json.time(point.time - origin);
            json.value(point.offset - base);
        }
    });
}

/// As [sender, receiver, messages, bytes].
void write_heaviest_pairs(JsonWriter& json, const Traffic& traffic, std::uint64_t Flow::*measure) {
    std::vector<Flow> heaviest(std::min(most_pairs, traffic.matrix.size()));
    std::partial_sort_copy(traffic.matrix.begin(), traffic.matrix.end(), heaviest.begin(), heaviest.end(),
                           [&](const Flow& a, const Flow& b) {
                               return std::tie(b.*measure, a.sender, a.receiver) <
                                      std::tie(a.*measure, b.sender, b.receiver);
                           });
    json.array([&] {
        for (const Flow& flow : heaviest)
            json.values<std::uint64_t>({number(flow.sender), number(flow.receiver), flow.messages, flow.bytes});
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
        json.key("heaviest").object([&] {
            write_heaviest_pairs(json.key("messages"), traffic, &Flow::messages);
            write_heaviest_pairs(json.key("bytes"), traffic, &Flow::bytes);
        });
        json.key("cells").array([&] {
            for (std::size_t at = 0; at < cells.size(); ++at) {
                if (cells[at].messages == 0) continue;
                for (const std::uint64_t value : {at, cells[at].messages, cells[at].bytes}) json.value(value);
            }
        });
    });
}

void write_file_calls(JsonWriter& json, const Trace& trace, const FileProfile& profile,
                      const IdVector<PathId, std::uint32_t>& page_paths) {
    const auto files = first_few(profile.files, most_files);
    // Each sum is a row, with the rank that has its longest call.
    std::map<std::string_view, std::map<std::pair<std::uint32_t, FileAction>, FileRow>> sums;
    for (const FileTotal& file : files) sums[file.path];
    for (const FileRow& row : profile.rows) {
        const auto file = sums.find(trace.definitions.strings[row.file]);
        if (file == sums.end() || row.layer == FileOperation::Layer::beneath_mpi) continue;
        const std::uint32_t path = row.path == none<PathId> ? UINT32_MAX : page_paths[row.path];
        const auto [place, is_new] = file->second.try_emplace({path, row.action}, row);
        if (is_new) continue;
        FileRow& sum = place->second;
        sum.count += row.count;
        sum.bytes += row.bytes;
        sum.time += row.time;
        if (row.longest.length() <= sum.longest.length()) continue;
        sum.longest = row.longest;
        sum.rank = row.rank;
    }
    json.key("file_calls").array([&] {
        for (const FileTotal& file : files) {
            std::vector<FileRow> calls;
            for (const auto& entry : sums[file.path]) calls.push_back(entry.second);
            sort_descending(calls, &FileRow::time);
            json.objects(first_few(calls, most_calls_per_file), [&](const FileRow& call) {
                call.path == none<PathId> ? json.key("path").null() : json.key("path").value(page_paths[call.path]);
                json.key("action").value(file_action_names[static_cast<std::size_t>(call.action)]);
                json.key("count").value(call.count);
                json.key("bytes").value(call.action == FileAction::open ? 0 : call.bytes);
                json.key("time").time(call.time);
                json.key("rank").value(call.rank);
                json.key("longest").times(
                    {call.longest.begin - trace.extent.begin, call.longest.end - trace.extent.begin});
            });
        }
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
