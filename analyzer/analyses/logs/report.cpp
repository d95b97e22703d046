// Lines of logs in the reports.
#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/logs/beside.hpp"

namespace analyzer {
namespace {

constexpr std::uint64_t most_lines_in_json = 10'000;
constexpr std::uint64_t most_lines_on_page = 4'000;
/// In bytes, for the text report and the page.
constexpr std::size_t longest_shown_line = 160;
/// How many lines are searched for one of a finding's own rank.
constexpr std::uint64_t lines_near_finding = 4096;

std::string shortened(std::string_view text) {
    if (text.size() <= longest_shown_line) return std::string(text);
    std::size_t end = longest_shown_line;
    while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80U) --end;  // inside a character
    return std::string(text.substr(0, end)) + "...";
}

/// Turns lines into parts of the reports.
class LineWriter {
public:
    LineWriter(const Trace& trace, const Logs& logs) : start_(trace.extent.begin), logs_(logs), text_(logs) {}

    /// "1.250 s, rank 3: Step 100".
    std::string sentence(const LogLine& line) {
        const std::string origin =
            line.rank == none<RankId> ? logs_.sources[line.source] : fmt::format("rank {}", number(line.rank));
        return fmt::format("{:.3f} s, {}: {}", seconds(line.time - start_), origin, shortened(text_(line)));
    }

    void object(JsonWriter& json, const LogLine& line) {
        json.object([&] {
            json.key("time").time(line.time - start_);
            line.rank == none<RankId> ? json.key("rank").null() : json.key("rank").value(line.rank);
            json.key("source").value(logs_.sources[line.source]);
            json.key("text").value(json.abridged ? shortened(text_(line)) : text_(line));
        });
    }

private:
    Time start_;
    const Logs& logs_;
    LogText text_;
};

/// The last line before the interval, and the first from its begin on. The rank's own are preferred if they are about
/// as near.
std::vector<LogLine> lines_beside(const Logs& logs, RankId rank, Interval worst) {
    Cursor<LogLine> lines(logs.lines);
    const std::uint64_t split = logs.first_from(worst.begin);
    std::vector<LogLine> found;
    if (split > 0) {
        found.push_back(lines[split - 1]);
        const Time earliest = found[0].time - worst.length();
        for (std::uint64_t at = split; at > split - std::min(split, lines_near_finding); --at) {
            if (lines[at - 1].time < earliest) break;
            if (lines[at - 1].rank != rank) continue;
            found[0] = lines[at - 1];
            break;
        }
    }
    if (split == lines.size()) return found;
    found.push_back(lines[split]);
    const std::uint64_t end = std::min(lines.size(), split + lines_near_finding);
    for (std::uint64_t at = split; at < end && lines[at].time <= worst.end; ++at) {
        if (lines[at].rank != rank) continue;
        found.back() = lines[at];
        break;
    }
    return found;
}

/// The places of the lines in the window.
struct ShownLines {
    ShownLines(const Trace& trace, const Logs& logs)
        : first(logs.first_from(trace.window.begin)), end(logs.first_from(trace.window.end + 1)) {}

    std::uint64_t count() const { return end - first; }

    std::uint64_t first, end;
};

void write_logs(Page& page, const Trace& trace, const Logs& logs) {
    if (logs.sources.empty()) return;
    const ShownLines shown(trace, logs);
    if (shown.count() == 0) return page.heading("The logs have no lines from this time.");
    Cursor<LogLine> lines(logs.lines);
    LineWriter writer(trace, logs);
    std::uint64_t before_silence = shown.first;
    Duration silence = 0;
    for (std::uint64_t at = shown.first; at + 1 < shown.end; ++at) {
        if (const Duration gap = lines[at + 1].time - lines[at].time; gap > silence) {
            silence = gap;
            before_silence = at;
        }
    }
    page.heading(fmt::format("Logs: {}{}", count_text(shown.count(), "line"),
                             silence > 0 ? ", with the longest silence of " + time_text(seconds(silence)) : ""));
    if (silence > 0) {
        page.line("  After  ", writer.sentence(lines[before_silence]));
        page.line("  Until  ", writer.sentence(lines[before_silence + 1]));
    }
    if (silence == 0 || before_silence + 2 < shown.end) page.line("  Last   ", writer.sentence(lines[shown.end - 1]));
}

/// A long list is cut to its first lines, and for the page thinned out evenly.
void write_logs(JsonWriter& json, const Trace& trace, const Logs& logs) {
    const ShownLines shown(trace, logs);
    const std::uint64_t stride = json.abridged ? shown.count() / most_lines_on_page + 1 : 1;
    const std::uint64_t end = json.abridged ? shown.end : std::min(shown.end, shown.first + most_lines_in_json);
    Cursor<LogLine> lines(logs.lines);
    LineWriter writer(trace, logs);
    json.key("log_lines").value(shown.count());
    json.key("logs").array([&] {
        for (std::uint64_t at = shown.first; at < end; at += stride) writer.object(json, lines[at]);
    });
}

struct LogRow {
    Time time;
    RankId rank;
    std::string_view source, text;
};

const Table<LogRow> logs_table(
    "logs", "Each line that a rank printed under `mpirecord --log`, or that a file of `--log` has for the run.",
    {{"time", &LogRow::time, Unit::seconds, "When it was printed"},
     {"rank", &LogRow::rank, Unit::id, "The rank that printed it; none for a line of a file"},
     {"source", &LogRow::source, Unit::text, "`stdout`, `stderr` or the file"},
     {"text", &LogRow::text, Unit::text, "The line, without a time stamp that leads it"}});

void write_logs(TableSink& sink, const Trace& trace, const Logs& logs) {
    if (logs.sources.empty()) return;
    sink.stream(logs_table, [&](const auto& add) {
        const ShownLines shown(trace, logs);
        Cursor<LogLine> lines(logs.lines);
        LogText text(logs);
        for (std::uint64_t at = shown.first; at < shown.end; ++at) {
            const LogLine line = lines[at];
            add({line.time - trace.extent.begin, line.rank, logs.sources[line.source], text(line)});
        }
    });
}

}  // namespace

void write_lines_beside(Page& page, const Trace& trace, const Logs& logs, RankId rank, Interval worst) {
    LineWriter writer(trace, logs);
    bool is_first = true;
    for (const LogLine& line : lines_beside(logs, rank, worst)) {
        const char* when = line.time < worst.begin ? "before" : line.time <= worst.end ? "during" : "after";
        page.line(is_first ? "     Log: " : "          ",
                  fmt::format("{} {}, at {}", when, is_first ? "its worst instance" : "it", writer.sentence(line)));
        is_first = false;
    }
}

void write_lines_beside(JsonWriter& json, const Trace& trace, const Logs& logs, RankId rank, Interval worst) {
    if (logs.sources.empty()) return;
    LineWriter writer(trace, logs);
    json.key("logs").array([&] {
        for (const LogLine& line : lines_beside(logs, rank, worst)) writer.object(json, line);
    });
}

void add_logs(Catalogue& all) {
    all.add_text(write_logs);
    all.add_json(write_logs);
    all.add_tables({&logs_table}, write_logs);
}

}  // namespace analyzer
