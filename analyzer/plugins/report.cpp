#include "analyzer/plugins/report.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <span>

#include "support/text.hpp"

namespace analyzer::plugins {
namespace {

using Type = ResultTable::Type;

constexpr std::size_t rows_in_text = 20;
constexpr std::size_t rows_on_page = 200;

std::string text_of(const ResultTable::Cell& cell, Type type) {
    if (const auto* text = std::get_if<std::string>(&cell)) return support::printable(*text);
    if (const auto* whole = std::get_if<std::int64_t>(&cell))
        return type == Type::bytes ? size_text(static_cast<double>(*whole)) : std::to_string(*whole);
    const double real = std::get<double>(cell);
    if (!std::isfinite(real)) return "-";
    return type == Type::time    ? time_text(real)
           : type == Type::share ? percent_text(real, 1)
                                 : fmt::format("{:.4g}", real);
}

void write_table(Page& page, const std::string& plugin, const ResultTable& table) {
    constexpr std::size_t widest_padding = 60;
    page.heading(fmt::format("{} (plugin {})", table.title, plugin));
    std::vector<std::vector<std::string>> lines(1);
    for (const ResultTable::Column& column : table.columns) lines[0].push_back(column.name);
    for (const auto& row : std::span(table.rows).first(std::min(rows_in_text, table.rows.size()))) {
        lines.emplace_back();
        for (std::size_t at = 0; at < row.size(); ++at)
            lines.back().push_back(text_of(row[at], table.columns[at].type));
    }
    std::vector<std::size_t> widths(table.columns.size());
    for (const auto& cells : lines) {
        for (std::size_t at = 0; at < cells.size(); ++at)
            widths[at] = std::max(widths[at], std::min(widest_padding, cells[at].size()));
    }
    for (const auto& cells : lines) {
        std::string line;
        for (std::size_t at = 0; at < cells.size(); ++at) {
            line += table.columns[at].type == Type::text ? fmt::format("  {:<{}}", cells[at], widths[at])
                                                         : fmt::format("  {:>{}}", cells[at], widths[at]);
        }
        page.line(line.substr(0, line.find_last_not_of(' ') + 1));
    }
    if (table.rows.size() > rows_in_text)
        page.line("  ", fmt::format("and {} more, which --json lists", count_text(table.rows.size() - rows_in_text)));
}

void write_table(JsonWriter& json, const ResultTable& table, bool all_rows) {
    constexpr std::array type_names{"text", "integer", "real", "time", "bytes", "share"};
    json.key("title").value(table.title);
    json.key("columns").array([&] {
        for (const ResultTable::Column& column : table.columns) {
            json.object([&] {
                json.key("name").value(column.name);
                json.key("type").value(type_names.at(static_cast<std::size_t>(column.type)));
            });
        }
    });
    json.key("row_count").value(table.rows.size());
    json.key("rows").array([&] {
        for (const auto& row :
             std::span(table.rows).first(std::min(all_rows ? SIZE_MAX : rows_on_page, table.rows.size()))) {
            json.array([&] {
                for (const ResultTable::Cell& cell : row)
                    std::visit([&](const auto& value) { json.value(value); }, cell);
            });
        }
    });
}

}  // namespace

std::vector<ListedFinding> all_findings(const Results& results) {
    std::vector<ListedFinding> all;
    all.reserve(results.findings.list.size());
    for (const Finding& finding : results.findings.list) all.push_back({&finding, {}});
    for (const Output& output : results.plugins) {
        for (const Finding& finding : output.findings) all.push_back({&finding, output.name});
    }
    const bool after_deadlock = !results.findings.list.empty() && results.findings.list[0].kind == "deadlock";
    std::stable_sort(all.begin() + (after_deadlock ? 1 : 0), all.end(),
                     [](const ListedFinding& a, const ListedFinding& b) { return a.finding->cost > b.finding->cost; });
    return all;
}

void write_text(Page& page, const Analysis& analysis) {
    for (const Output& output : analysis.results.plugins) {
        if (!output.findings.empty()) page.heading("Found by the plugin " + output.name);
        if (output.findings.empty() && output.tables.empty())
            page.heading("The plugin " + output.name + " found nothing.");
        for (std::size_t at = 0; at < output.findings.size(); ++at) {
            const Finding& finding = output.findings[at];
            page.line(
                fmt::format("  {}. ", at + 1),
                fmt::format("{}{}{}{}", finding.title,
                            finding.cost > 0 ? ", costing " + time_text(finding.cost) + " summed over the ranks" : "",
                            finding.ranks.empty() ? "" : " (" + name_ranks(finding.ranks) + ")",
                            finding.where.empty() ? "" : ": " + finding.where));
            page.line("     ", finding.message);
            if (!finding.advice.empty()) page.line("     Try: ", finding.advice);
        }
        for (const ResultTable& table : output.tables) write_table(page, output.name, table);
    }
}

void write_json(JsonWriter& json, const std::vector<Output>& outputs, bool all_rows) {
    json.key("plugins").object([&] {
        for (const Output& output : outputs) {
            json.key(output.name).object([&] {
                json.key("tables").object([&] {
                    for (const ResultTable& table : output.tables)
                        json.key(table.name).object([&] { write_table(json, table, all_rows); });
                });
            });
        }
    });
}

}  // namespace analyzer::plugins
