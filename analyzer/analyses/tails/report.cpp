// The distributions of durations in the reports.
#include <fmt/core.h>

#include <cmath>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/tails/tails.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_tails_in_text = 2;
constexpr std::size_t classes_in_a_decade = 3;
constexpr double longest_bar = 30;

/// "20 us", for the bound of a class.
std::string bound_text(std::size_t duration_class) {
    constexpr std::array units{"ns", "us", "ms", "s"};
    constexpr Duration step = 1000;
    Duration bound = least_of_class(duration_class);
    std::size_t unit = 0;
    for (; bound >= step && unit + 1 < units.size(); ++unit) bound /= step;
    return fmt::format("{} {}", bound, units[unit]);
}

std::string class_text(std::size_t first, std::size_t end) {
    return end >= duration_classes ? "from " + bound_text(first)
           : first == 0            ? "under " + bound_text(end)
                                   : bound_text(first) + " to " + bound_text(end);
}

/// A line for each factor of ten, from the median's on. The first also holds all that is faster.
void write_histogram(Page& page, const Distribution& distribution) {
    const double whole = seconds(distribution.total().time);
    std::size_t last = duration_classes - 1;
    while (distribution.classes[last].calls == 0) --last;
    std::size_t end = (distribution.median_class() + 2) / classes_in_a_decade * classes_in_a_decade + 1;
    for (std::size_t first = 0; first <= last; first = std::exchange(end, end + classes_in_a_decade)) {
        CallSum sum;
        for (std::size_t at = first; at < std::min(end, duration_classes); ++at) sum += distribution.classes[at];
        const std::string line =
            fmt::format("  {:>17} {:>17}{}{}", class_text(first, end), count_text(sum.calls, "call"),
                        time_and_percent(seconds(sum.time), whole),
                        std::string(std::lround(longest_bar * std::clamp(seconds(sum.time) / whole, 0.0, 1.0)), '#'));
        page.line(line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

void write_tails(Page& page, const Trace& trace, const Durations& durations) {
    for (const auto& [where, distribution, first_class, slow] : first_few(durations.tails, most_tails_in_text)) {
        const CallSum total = distribution.total();
        page.heading("A few slow calls hold most of the time in " + where);
        page.line("  ",
                  fmt::format("Half of its {} take under {}, but the {} of {} or more take{} {} of its time. Of "
                              "that, {} is waiting for others. The longest takes {}, on rank {} at {:.6f} s.",
                              count_text(total.calls, "call"), bound_text(distribution.median_class() + 1),
                              slow.calls == 1 ? "one" : count_text(slow.calls), bound_text(first_class),
                              slow.calls == 1 ? "s" : "", percent_text(seconds(slow.time), seconds(total.time)),
                              percent_text(seconds(slow.waiting), seconds(slow.time)),
                              time_text(seconds(distribution.longest.length())), number(distribution.longest_rank),
                              seconds(distribution.longest.begin - trace.extent.begin)));
        write_histogram(page, distribution);
    }
}

struct DurationRow {
    PathId path;
    Duration least;
    std::optional<Duration> most;
    std::uint64_t calls;
    Duration time, waiting;
};

const Table<DurationRow> durations_table("durations",
                                         "Each call path of a call of MPI or on a file, and each class of durations "
                                         "that it has: 1 to 2, 2 to 5, 5 to 10 and so on.",
                                         {{"path", &DurationRow::path, Unit::id, path_meaning},
                                          {"min", &DurationRow::least, Unit::seconds,
                                           "The shortest duration of the class"},
                                          {"max", &DurationRow::most, Unit::seconds, "The shortest of the next"},
                                          {"calls", &DurationRow::calls, Unit::count, "Calls, on all ranks"},
                                          {"time", &DurationRow::time, Unit::seconds, "Time in them"},
                                          {"waiting", &DurationRow::waiting, Unit::seconds, "The part spent waiting"}});

std::vector<DurationRow> rows_of_classes(const Distribution& distribution) {
    std::vector<DurationRow> rows;
    for (std::size_t at = 0; at < duration_classes; ++at) {
        const CallSum& sum = distribution.classes[at];
        const auto most = at + 1 < duration_classes ? std::optional(least_of_class(at + 1)) : std::nullopt;
        if (sum.calls > 0)
            rows.push_back({distribution.path, least_of_class(at), most, sum.calls, sum.time, sum.waiting});
    }
    return rows;
}

void write_tails(JsonWriter& json, const Trace& trace, const Durations& durations) {
    json.key("tails").objects(durations.tails, [&](const Tail& tail) {
        const Distribution& distribution = tail.distribution;
        json.key("where").value(tail.where);
        json.key("calls").value(distribution.total().calls);
        json.key("time").time(distribution.total().time);
        json.key("slow_from").time(least_of_class(tail.first_class));
        json.key("slow_calls").value(tail.slow.calls);
        json.key("slow_time").time(tail.slow.time);
        json.key("slow_waiting").time(tail.slow.waiting);
        json.key("longest").object([&] {
            json.key("rank").value(distribution.longest_rank);
            json.key("from").time(distribution.longest.begin - trace.extent.begin);
            json.key("to").time(distribution.longest.end - trace.extent.begin);
        });
        json.key("histogram").objects(rows_of_classes(distribution), [&](const DurationRow& row) {
            json.members(durations_table, row, 1);
        });
    });
}

void write_durations(TableSink& sink, const Durations& durations) {
    sink.stream(durations_table, [&](const auto& add) {
        for (const Distribution& distribution : durations.by_path) {
            for (const DurationRow& row : rows_of_classes(distribution)) add(row);
        }
    });
}

}  // namespace

void add_tails(Catalogue& all) {
    all.stages.add(measure_durations);
    all.add_text(write_tails);
    all.add_json(write_tails);
    all.add_tables({&durations_table}, write_durations);
}

}  // namespace analyzer
