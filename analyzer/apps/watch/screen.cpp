#include "analyzer/apps/watch/screen.hpp"

#include <fmt/core.h>

#include <array>
#include <numeric>
#include <set>

#include "analyzer/base/text/wording.hpp"
#include "analyzer/model/anomalies.hpp"
#include "support/text.hpp"

namespace analyzer::watch {
namespace {

using otf2writer::Activity;
using otf2writer::Status;
using Style = Line::Style;

constexpr std::size_t plain_width = 200;

/// What the cells of a row are made of.
struct Row {
    std::uint32_t id;
    const RankView& rank;
    const Activity& activity;

    double rate(std::uint64_t amount) const { return rate_of(amount, activity); }
};

struct Column {
    enum Kind : std::uint8_t { rank, host, share, switch_share, count, size, flag, time };

    std::string_view title;
    std::size_t width;
    Kind kind;
    char key;    // sorts by it
    int luxury;  // a narrow terminal loses the highest first
    double (*value)(const Row&);
};

// clang-format off
constexpr std::array<Column, 12> columns{{
    {"RANK", 5, Column::rank, 'r', 0, [](const Row& row) { return -1.0 * row.id; }},
    {"HOST", 12, Column::host, 0, 4, nullptr},
    {"MPI", 4, Column::share, 'm', 0, [](const Row& row) { return shares_of(row.activity).mpi; }},
    {"COMPUTE", 7, Column::share, 'c', 0, [](const Row& row) { return shares_of(row.activity).computing; }},
    {"PREEMPT", 7, Column::switch_share, 'p', 0, [](const Row& row) { return shares_of(row.activity).preempted; }},
    {"SLEEP", 5, Column::switch_share, 0, 3, [](const Row& row) { return shares_of(row.activity).asleep; }},
    {"CALLS/s", 7, Column::count, 0, 6, [](const Row& row) { return row.rate(row.activity.calls + row.activity.failed_polls); }},
    {"SENT/s", 6, Column::count, 's', 1, [](const Row& row) { return row.rate(row.activity.sent); }},
    {"RECV/s", 6, Column::count, 0, 2, [](const Row& row) { return row.rate(row.activity.received); }},
    {"OUT/s", 9, Column::size, 'b', 5, [](const Row& row) { return row.rate(row.activity.sent_bytes); }},
    {"FLAG", 9, Column::flag, 'f', 0, [](const Row& row) { return row.rank.flag().empty() ? 0.0 : row.rank.stuck ? 1 : 2; }},
    {"FOR", 7, Column::time, 't', 0, [](const Row& row) { return row.rank.status ? seconds_of(row.rank.status->doing_for) : 0; }},
}};
// clang-format on

bool starts_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xc0) != 0x80;
}

/// The first `width` characters of printable text.
std::string cut(std::string_view text, std::size_t width) {
    std::size_t end = 0;
    for (; end < text.size(); ++end) {
        if (starts_character(text[end]) && width-- == 0) break;
    }
    return std::string(text.substr(0, end));
}

std::string rate_text(double rate) {
    if (rate > 0 && rate < 9.95) return fmt::format("{:.1f}", rate);
    if (rate < 9999.5) return fmt::format("{:.0f}", rate);
    return rate < 999'500 ? fmt::format("{:.0f}k", rate / 1e3) : fmt::format("{:.1f}M", rate / 1e6);
}

std::string length_text(double seconds) {
    if (seconds < 60) return time_text(seconds);
    const auto whole = static_cast<std::uint64_t>(seconds);
    return whole < 3600 ? fmt::format("{}m{:02}s", whole / 60, whole % 60)
                        : fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string cell(const Column& column, const Row& row) {
    const std::optional<Status>& status = row.rank.status;
    if (column.kind == Column::rank) return std::to_string(row.id);
    if (column.kind == Column::flag) return std::string(row.rank.flag());
    if (!status) return "-";
    if (column.kind == Column::host) return cut(support::printable(status->host), column.width);
    if (status->recording != Status::Recording::on) return "-";
    if (column.kind == Column::time) return length_text(column.value(row));
    if (row.activity.length == 0 || (column.kind == Column::switch_share && !status->sees_switches)) return "-";
    if (column.kind == Column::count) return rate_text(column.value(row));
    return column.kind == Column::size ? size_text(column.value(row)) : fmt::format("{:.0f}%", 100 * column.value(row));
}

class RankTable {
public:
    RankTable(const Job& job, bool whole_run, std::size_t width)
        : job_(job), whole_run_(whole_run), shown_(columns.begin(), columns.end()) {
        constexpr std::size_t room_for_call = 20;
        shown_[0].width = std::max(shown_[0].width, std::to_string(job.ranks.size()).size());
        for (int luxury = 6; luxury > 0 && heading().text.size() + room_for_call > width + 3; --luxury) {
            std::erase_if(shown_, [&](const Column& column) { return column.luxury == luxury; });
        }
    }

    Row row(std::uint32_t id) const {
        static constexpr Activity nothing;
        const RankView& rank = job_.ranks[RankId{id}];
        return {id, rank, !rank.status ? nothing : whole_run_ ? rank.status->total : rank.status->recent};
    }

    Line heading() const {
        return {cells([](const Column& column) { return column.title; }) + "NOW", Style::heading};
    }

    Line line(std::uint32_t id) const {
        const Row values = row(id);
        const RankView& rank = values.rank;
        const std::string now = rank.doing() + (rank.where.empty() ? "" : " at " + rank.where) +
                                (rank.waits_for.empty() ? "" : ", for " + name_ranks(rank.waits_for));
        return {cells([&](const Column& column) { return cell(column, values); }) + support::printable(now),
                rank.stuck || rank.state >= RankState::silent ? Style::alarm
                : rank.straggler                              ? Style::warning
                                                              : Style::plain};
    }

private:
    template <class Text>
    std::string cells(Text text) const {
        std::string line;
        for (const Column& column : shown_) {
            line += column.kind == Column::host || column.kind == Column::flag
                        ? fmt::format("{:<{}} ", text(column), column.width)
                        : fmt::format("{:>{}} ", text(column), column.width);
        }
        return line;
    }

    const Job& job_;
    bool whole_run_;
    std::vector<Column> shown_;
};

void add_wrapped(std::vector<Line>& lines, std::string_view text, std::size_t width, Style style) {
    const std::string safe = support::printable(text);
    for (std::string_view rest = safe; !rest.empty();) {
        std::string line = cut(rest, width);
        const std::size_t space = line.size() < rest.size() ? rest.rfind(' ', line.size()) : std::string::npos;
        if (space != std::string::npos && space > 0) line.resize(space);
        rest.remove_prefix(line.size());
        if (rest.starts_with(' ')) rest.remove_prefix(1);
        lines.push_back({std::move(line), style});
    }
}

std::string title_of(const Job& job) {
    std::set<std::string_view> hosts;
    for (const RankView& rank : job.ranks) {
        if (rank.status) hosts.insert(rank.status->host);
    }
    const Status* status = job.some_status();
    return fmt::format("{}: {} on {}, {} {}", status != nullptr ? status->program : job.directory,
                       count_text(job.ranks.size(), "rank"), count_text(hosts.size(), "node"),
                       job.state == JobState::running ? "running for" : "last seen after", length_text(job.elapsed()));
}

std::string mean_of(const Job& job, bool whole_run) {
    Activity all;
    double sent = 0, bytes = 0;
    bool sees_switches = false;
    for (const RankView& rank : job.ranks) {
        if (!rank.status || rank.status->recording != Status::Recording::on) continue;
        if (job.state == JobState::running && !rank.is_running()) continue;
        const Activity& activity = whole_run ? rank.status->total : rank.status->recent;
        all += activity;
        sent += rate_of(activity.sent, activity);
        bytes += rate_of(activity.sent_bytes, activity);
        sees_switches |= rank.status->sees_switches;
    }
    const TimeShares shares = shares_of(all);
    return fmt::format("{}: {} MPI, {} computing{}{}; {} messages/s, {}/s", whole_run ? "Whole run" : "Now",
                       percent_text(shares.mpi, 1), percent_text(shares.computing, 1),
                       sees_switches ? ", " + percent_text(shares.preempted, 1) + " preempted" : "",
                       shares.asleep >= 0.01 ? ", " + percent_text(shares.asleep, 1) + " asleep" : "", rate_text(sent),
                       size_text(bytes));
}

std::string calls_of(const Job& job) {
    constexpr std::size_t most = 3;
    const std::vector<Job::Function> functions = job.functions();
    std::string text = "So far:";
    for (std::size_t at = 0; at < std::min(most, functions.size()); ++at) {
        text += fmt::format("{} {} {} in {}", at > 0 ? "," : "", count_text(functions[at].count), functions[at].name,
                            length_text(functions[at].time));
    }
    return text;
}

/// All that stands above the table.
std::vector<Line> summary_of(const Job& job, bool whole_run, std::size_t width) {
    std::vector<Line> lines;
    if (!job.ranks.empty()) {
        lines = {{support::printable(title_of(job)), Style::title},
                 {mean_of(job, whole_run)},
                 {support::printable(calls_of(job))}};
    }
    add_wrapped(lines, job.explanation(), width, Style::title);
    for (const Alert& alert : job.alerts)
        add_wrapped(lines, alert.message, width, alert.kind == "straggler" ? Style::warning : Style::alarm);
    return lines;
}

const Column* column_with(int key) {
    const auto* found = std::ranges::find_if(columns, [&](const Column& c) { return c.key == key; });
    return key == 0 || found == columns.end() ? nullptr : found;
}

/// The largest first.
std::vector<std::uint32_t> order_of(const Job& job, const RankTable& table, char key, bool reversed) {
    std::vector<std::uint32_t> order(job.ranks.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<double> values(order.size());
    for (const std::uint32_t id : order) values[id] = column_with(key)->value(table.row(id)) * (reversed ? -1 : 1);
    std::ranges::stable_sort(order, std::greater(), [&](const std::uint32_t& one) { return values[one]; });
    return order;
}

}  // namespace

void Screen::press(Key key) {
    const auto is = [&](Key named, char letter) { return key == named || key == static_cast<Key>(letter); };
    // `draw` keeps the first row within the table.
    if (is(Key::up, 'k')) first_row_ -= std::min<std::size_t>(first_row_, 1);
    if (is(Key::down, 'j')) ++first_row_;
    if (key == Key::page_up) first_row_ -= std::min(first_row_, page_);
    if (is(Key::page_down, ' ')) first_row_ += page_;
    if (is(Key::home, 'g')) first_row_ = 0;
    if (is(Key::end, 'G')) first_row_ = UINT32_MAX;
    if (key == static_cast<Key>('a')) whole_run_ = !whole_run_;
    if (const Column* column = column_with(static_cast<int>(key))) {
        reversed_ = column->key == sorted_by_ && !reversed_;
        sorted_by_ = column->key;
        first_row_ = 0;
    }
}

std::vector<Line> Screen::draw(const Job& job, std::size_t width, std::size_t height) {
    std::vector<Line> lines = summary_of(job, whole_run_, width);
    std::string footer = "q quit";
    if (!job.ranks.empty()) {
        const RankTable table(job, whole_run_, width);
        // Alerts give way to the first few ranks, the heading and the footer.
        const std::size_t kept = std::min(job.ranks.size(), height / 3) + 2;
        lines.resize(std::min(lines.size() + 1, height - std::min(height, kept)));
        lines.push_back(table.heading());
        page_ = std::max(height, lines.size() + 2) - lines.size() - 1;
        const std::vector<std::uint32_t> order = order_of(job, table, sorted_by_, reversed_);
        const std::size_t rows = std::min(page_, order.size());
        first_row_ = std::min(first_row_, order.size() - rows);
        for (std::size_t at = 0; at < rows; ++at) lines.push_back(table.line(order[first_row_ + at]));
        footer = fmt::format("{}-{} of {} by {}{} | q quit, arrows scroll, a {}, sort: r m c p s b f t", first_row_ + 1,
                             first_row_ + rows, order.size(), column_with(sorted_by_)->title,
                             reversed_ ? " reversed" : "", whole_run_ ? "now" : "whole run");
    }
    lines.resize(height);
    if (height > 1) lines.back() = {footer};
    for (Line& line : lines) line.text = cut(line.text, width);
    return lines;
}

std::string plain_text(const Job& job, std::size_t most_ranks, std::size_t width) {
    std::vector<Line> lines = summary_of(job, false, SIZE_MAX);
    if (!job.ranks.empty()) {
        const RankTable table(job, false, std::min(width, plain_width));
        std::vector<std::uint32_t> order = order_of(job, table, 'f', false);
        order.resize(std::min(order.size(), most_ranks));
        std::sort(order.begin(), order.end());
        lines.push_back(table.heading());
        for (const std::uint32_t id : order) lines.push_back(table.line(id));
        if (order.size() < job.ranks.size()) {
            lines.push_back(
                {fmt::format("and {} more, which --once lists", count_text(job.ranks.size() - order.size()))});
        }
    }
    std::string text;
    for (const Line& line : lines) text.append(line.text).append("\n");
    return text;
}

}  // namespace analyzer::watch
