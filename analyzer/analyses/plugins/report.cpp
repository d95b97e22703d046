// The plugins' stages, and their part of the text and JSON reports.

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/plugins/plugins.hpp"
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
    for (const auto& row : first_few(table.rows, rows_in_text)) {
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

void write_table(JsonWriter& json, const ResultTable& table) {
    constexpr std::array type_names{"text", "integer", "real", "time", "bytes", "share"};
    json.key("title").value(table.title);
    json.key("columns").objects(table.columns, [&](const ResultTable::Column& column) {
        json.key("name").value(column.name);
        json.key("type").value(type_names.at(static_cast<std::size_t>(column.type)));
    });
    json.key("row_count").value(table.rows.size());
    json.key("rows").array([&] {
        for (const auto& row : first_few(table.rows, json.abridged ? rows_on_page : SIZE_MAX)) {
            json.array([&] {
                for (const ResultTable::Cell& cell : row)
                    std::visit([&](const auto& value) { json.value(value); }, cell);
            });
        }
    });
}

/// A command that has plugins provides them.
Plugins no_plugins() {
    return {};
}

Outputs run_plugins(Plugins& plugins, const Trace& trace, Symbols& symbols, const Profile& profile,
                    const CriticalPath& path, AnomalyReport& anomalies, const Settings& settings) {
    return plugins.run({trace, symbols, profile, path.interval, anomalies.complete}, anomalies.list, settings.progress);
}

FindingList list_findings(const Findings& findings, const Outputs& outputs) {
    FindingList all;
    all.reserve(findings.list.size());
    for (const Finding& finding : findings.list) all.push_back({&finding, {}});
    for (const Output& output : outputs) {
        for (const Finding& finding : output.findings) all.push_back({&finding, output.name});
    }
    const bool after_deadlock = !findings.list.empty() && findings.list[0].kind == "deadlock";
    std::stable_sort(all.begin() + (after_deadlock ? 1 : 0), all.end(),
                     [](const ListedFinding& a, const ListedFinding& b) { return a.finding->cost > b.finding->cost; });
    return all;
}

void write_text(Page& page, const Outputs& outputs) {
    for (const Output& output : outputs) {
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

void write_json(JsonWriter& json, const Outputs& outputs) {
    json.key("plugins").objects_by_name(outputs, [&](const Output& output) {
        json.key("tables").objects_by_name(output.tables, [&](const ResultTable& table) { write_table(json, table); });
    });
}

}  // namespace
}  // namespace analyzer::plugins

namespace analyzer {

void add_plugins(Catalogue& all) {
    all.stages.add(plugins::no_plugins);
    all.stages.add(plugins::run_plugins);
    all.stages.add(plugins::list_findings);
    all.add_text(plugins::write_text, Position::closing);
    all.add_json(plugins::write_json);
}

}  // namespace analyzer
