#include "analyzer/core/logs/logs.hpp"

#include <fmt/core.h>

#include <array>

#include "analyzer/import/logs/log_file.hpp"
#include "otf2writer/log_names.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_log_files = 10'000;

/// Text travels as mail in these. A rank's last one is padded.
using TextBlock = std::array<char, 64>;

std::uint64_t padded_text_size(const Rank& rank) {
    const PrintedLines* printed = rank.parts.find<PrintedLines>();
    return printed ? (printed->text.size() + sizeof(TextBlock) - 1) / sizeof(TextBlock) * sizeof(TextBlock) : 0;
}

/// Collective. Brings the ranks' lines to the leader's `all`, which is empty.
void gather_printed(const Trace& trace, LogLines& all) {
    std::vector<std::uint64_t> starts = per_rank(trace, padded_text_size);
    std::uint64_t sum = 0;
    for (std::uint64_t& start : starts) sum += std::exchange(start, sum);

    Mail<LogLine> lines(trace.team, 1);
    send_from_each_rank(trace, lines, [&](const Rank& rank, Outbox<LogLine>& outbox) {
        if (padded_text_size(rank) == 0) return;
        for (LogLine line : rank.parts.find<PrintedLines>()->lines) {
            line.text += starts[number(rank.id)];
            outbox.post(0, line);
        }
    });
    Mail<TextBlock> text(trace.team, 1);
    send_from_each_rank(trace, text, [&](const Rank& rank, Outbox<TextBlock>& outbox) {
        if (padded_text_size(rank) == 0) return;
        TextBlock block{};
        std::size_t used = 0;
        for (const char letter : rank.parts.find<PrintedLines>()->text) {
            block[used] = letter;
            used = (used + 1) % block.size();
            if (used == 0) outbox.post(0, block);
        }
        if (used > 0) outbox.post(0, block);
    });
    if (!trace.team.leads()) return;
    lines.each(0, [&](const LogLine& line) { all.lines.push_back(line); });
    text.each(0, [&](const TextBlock& block) { all.text.append(block); });
}

void read_files(Trace& trace, const std::vector<std::string>& files, LogLines& all) {
    if (files.size() > most_log_files)
        throw std::runtime_error("--log takes at most 10,000 files. Join them with cat.");
    const std::optional<Duration> utc_offset = trace.definitions.utc_offset;
    if (!utc_offset)
        throw std::runtime_error(
            "this trace does not say when it was recorded, so --log cannot place a log beside it.");
    std::uint16_t source = LogLine::first_file;
    for (const std::string& file : files)
        read_log_file(file, source++, {trace.extent, *utc_offset}, all, trace.anomalies);
}

/// Looks from the line `next` on, and leaves that after the line that it finds.
LogLine find_line(const Logs& logs, const std::string& wanted, std::uint64_t& next, const char* option) {
    if (logs.sources.empty())
        throw std::runtime_error(
            fmt::format("{} log:TEXT needs a log. Record with mpirecord --log, or name a file with --log.", option));
    const bool from_start = next == 0;
    Cursor<LogLine> lines(logs.lines);
    LogText text(logs);
    while (next < lines.size()) {
        const LogLine line = lines[next++];
        if (text(line).find(wanted) != std::string_view::npos) return line;
    }
    throw std::runtime_error(fmt::format("{}: no line that was logged {} holds '{}'.", option,
                                         from_start ? "during the run" : "after --from", wanted));
}

Interval look_up_window(const Trace& trace, const Logs& logs, const WindowSettings& wanted) {
    const Time start = trace.extent.begin;
    Interval window{wanted.from.value_or(0), wanted.to.value_or(0)};
    std::uint64_t next = wanted.from ? logs.first_from(start + std::min(*wanted.from, trace.extent.length())) : 0;
    if (!wanted.from_log.empty()) window.begin = find_line(logs, wanted.from_log, next, "--from").time - start;
    if (!wanted.to_log.empty()) window.end = find_line(logs, wanted.to_log, next, "--to").end - start;
    if ((wanted.to || !wanted.to_log.empty()) && window.empty())
        throw std::runtime_error(fmt::format("--to must be later than --from, but they come at {:.6f} s and {:.6f} s.",
                                             seconds(window.end), seconds(window.begin)));
    return window;
}

/// Collective. Runs `work` on the leader, and throws its failure on every process.
template <class Failure, class Work>
void on_leader(const Team& team, Work work) {
    Bytes failure;
    try {
        if (team.leads()) work();
    } catch (const std::runtime_error& error) {
        failure = error.what();
    }
    failure = team.broadcast(failure);
    if (!failure.empty()) throw Failure(failure);
}

}  // namespace

std::uint64_t Logs::first_from(Time time) const {
    return Cursor<LogLine>(lines, 1024).partition_point(0, [&](const LogLine& line) { return line.time < time; });
}

Logs gather_logs(Trace& trace, const std::vector<std::string>& files) {
    Logs logs;
    const bool was_recorded =
        trace.definitions.parameter(otf2writer::names::log_parameter::printed[0]) != none<ParameterId>;
    if (!was_recorded && files.empty()) return logs;
    logs.sources = {"stdout", "stderr"};
    logs.sources.insert(logs.sources.end(), files.begin(), files.end());
    if (was_recorded) gather_printed(trace, logs);
    if (!files.empty()) on_leader<UnreadableLog>(trace.team, [&] { read_files(trace, files, logs); });

    const auto earlier = [](const LogLine& a, const LogLine& b) { return a.time < b.time; };
    Sorter<LogLine, decltype(earlier)> sorter(earlier);
    for (const LogLine& line : logs.lines) sorter.add(line);
    logs.lines = Column<LogLine>();
    sorter.drain([&](const LogLine& line) { logs.lines.push_back(line); });
    logs.lines.seal();
    logs.text.seal();
    return logs;
}

WindowSettings find_window(const Trace& trace, const Logs& logs, const WindowSettings& wanted) {
    if (wanted.from_log.empty() && wanted.to_log.empty()) return wanted;
    std::vector<Interval> found(1);
    on_leader<NoSuchLine>(trace.team, [&] { found[0] = look_up_window(trace, logs, wanted); });
    const Interval window = trace.team.leaders(found)[0];
    return {wanted.from_log.empty() ? wanted.from : window.begin, wanted.to_log.empty() ? wanted.to : window.end};
}

}  // namespace analyzer
