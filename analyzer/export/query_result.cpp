#include "analyzer/export/query_result.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/base/text/wording.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

using WriteText = std::function<void(std::string_view)>;
using Values = std::vector<sql::Value>;

/// The shortest text that reads back as the same number, and as a real one.
std::string exact_text(double real) {
    std::string text = fmt::format("{}", real);
    return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string json_text(const sql::Value& value) {
    if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
    if (const auto* real = std::get_if<double>(&value); real && std::isfinite(*real)) return exact_text(*real);
    const auto* text = std::get_if<std::string_view>(&value);
    if (!text) return "null";
    const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
    if (std::ranges::all_of(*text, is_plain)) return fmt::format("\"{}\"", *text);
    JsonWriter json;
    json.value(*text);
    return std::string(support::trim(json.finish()));
}

/// Text that a spreadsheet would take for a formula gets an apostrophe before it. So does such text after a semicolon,
/// since where that is the separator, it ends a cell whatever quotes the line has.
std::string without_formulas(std::string_view text) {
    std::string safe;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const std::size_t first = at == 0 || text[at - 1] == ';' ? text.find_first_not_of(" \"", at) : text.size();
        if (first < text.size() && std::string_view("=+-@").find(text[first]) != std::string_view::npos) safe += '\'';
        safe += text[at];
    }
    return safe;
}

std::string csv_text(const sql::Value& value) {
    if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
    if (const auto* real = std::get_if<double>(&value)) return exact_text(*real);
    const auto* raw = std::get_if<std::string_view>(&value);
    if (!raw) return "";
    std::string text = without_formulas(support::printable(*raw));
    if (!text.empty() && text.find_first_of(",;\"") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
    return quoted + '"';
}

template <class TextOf>
std::string joined_values(const Values& values, std::string_view separator, TextOf text_of) {
    std::string line;
    for (std::size_t at = 0; at < values.size(); ++at)
        line.append(at == 0 ? "" : separator).append(text_of(values[at]));
    return line;
}

/// `line_of(values)` makes each line. A statement that fails at once writes nothing.
template <class LineOf>
void write_lines(const std::vector<std::string>& columns, const NextRow& next, const WriteText& write, LineOf line_of) {
    Values row(columns.size());
    bool has_row = next(row);
    write(line_of(Values(columns.begin(), columns.end())));
    for (; has_row; has_row = next(row)) write(line_of(row));
}

void write_objects(const std::vector<std::string>& columns, const NextRow& next, const WriteText& write) {
    std::vector<std::string> keys;
    std::set<std::string> taken;
    for (const std::string& column : columns) {
        std::string key = column;
        for (int count = 1; !taken.insert(key).second; ++count) key = fmt::format("{}:{}", column, count);
        keys.push_back((keys.empty() ? "{" : ", ") + json_text(key) + ": ");
    }
    bool is_first = true;
    for (Values row(columns.size()); next(row); is_first = false) {
        std::string line = is_first ? "[\n  " : ",\n  ";
        for (std::size_t at = 0; at < row.size(); ++at) line.append(keys[at]).append(json_text(row[at]));
        write(line + "}");
    }
    write(is_first ? "[]\n" : "\n]\n");
}

/// Its columns are as wide as the first rows need, and numbers have as many decimals as those need.
class AlignedTable {
public:
    struct Entry {
        std::string text;
        bool is_number = false;
        std::size_t decimals = 0;  // of a real number without an exponent
    };
    using Line = std::vector<Entry>;

    static Line line_of(const Values& values) {
        Line line;
        for (const sql::Value& value : values) line.push_back(entry_of(value));
        return line;
    }

    explicit AlignedTable(const std::vector<Line>& lines) : columns_(lines[0].size()) {
        constexpr std::size_t widest_padding = 120;
        for (std::size_t at = 0; at < columns_.size(); ++at) {
            Layout& column = columns_[at];
            for (const Line& line : lines) {
                column.has_numbers |= line[at].is_number;
                column.decimals = std::max(column.decimals, line[at].decimals);
            }
            for (const Line& line : lines)
                column.width = std::max(column.width, std::min(widest_padding, width_of(column.filled(line[at]))));
        }
    }

    std::string text_of(const Line& line) const {
        std::string text;
        for (std::size_t at = 0; at < line.size(); ++at) {
            const std::string entry = columns_[at].filled(line[at]);
            const std::string padding(columns_[at].width - std::min(columns_[at].width, width_of(entry)), ' ');
            text.append(at == 0 ? "" : "  ").append(columns_[at].has_numbers ? padding + entry : entry + padding);
        }
        text.erase(text.find_last_not_of(' ') + 1);
        return text + '\n';
    }

private:
    struct Layout {
        std::size_t width = 0;
        std::size_t decimals = 0;
        bool has_numbers = false;

        std::string filled(const Entry& entry) const {
            return entry.text +
                   std::string(entry.decimals == 0 ? 0 : decimals - std::min(decimals, entry.decimals), '0');
        }
    };

    /// In characters of UTF-8.
    static std::size_t width_of(std::string_view text) {
        return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
    }

    /// Times are whole nanoseconds, so more than nine decimals show only rounding.
    static Entry entry_of(const sql::Value& value) {
        if (const auto* text = std::get_if<std::string_view>(&value)) return {support::printable(*text)};
        if (const auto* whole = std::get_if<std::int64_t>(&value)) return {std::to_string(*whole), true};
        const auto* real = std::get_if<double>(&value);
        if (!real) return {};
        const double size = std::abs(*real);
        if (size >= 1e15 || (size > 0 && size < 0.5e-9)) return {fmt::format("{:.6g}", *real), true};
        std::string text = fmt::format("{:.{}f}", *real, size < 1e5 ? 9 : 1);
        text.erase(std::max(text.find_last_not_of('0'), text.find('.') + 1) + 1);
        const std::size_t decimals = text.size() - text.find('.') - 1;
        return {std::move(text), true, decimals};
    }

    std::vector<Layout> columns_;
};

void write_aligned(const std::vector<std::string>& columns, const NextRow& next, const WriteText& write) {
    constexpr std::size_t measured_rows = 1000;
    std::vector<AlignedTable::Line> lines{AlignedTable::line_of(Values(columns.begin(), columns.end()))};
    Values row(columns.size());
    bool has_row = next(row);
    for (; has_row && lines.size() <= measured_rows; has_row = next(row)) lines.push_back(AlignedTable::line_of(row));
    const AlignedTable table(lines);
    for (const AlignedTable::Line& line : lines) write(table.text_of(line));
    for (; has_row; has_row = next(row)) write(table.text_of(AlignedTable::line_of(row)));
}

std::string_view name_of_unit(Unit unit) {
    constexpr std::array units{"id", "text", "count", "bytes", "seconds", "fraction", ""};
    return units.at(static_cast<std::size_t>(unit));
}

}  // namespace

void write_result(ResultFormat format, const std::vector<std::string>& columns, const NextRow& next,
                  const WriteText& write) {
    switch (format) {
    case ResultFormat::table: return write_aligned(columns, next, write);
    case ResultFormat::json: return write_objects(columns, next, write);
    case ResultFormat::csv:
        return write_lines(columns, next, write,
                           [](const Values& row) { return joined_values(row, ",", csv_text) + "\n"; });
    case ResultFormat::arrays:
        return write_lines(columns, next, write,
                           [](const Values& row) { return "[" + joined_values(row, ",", json_text) + "]\n"; });
    }
}

void describe_tables(ResultFormat format, const std::vector<sql::DeclaredTable>& tables, const WriteText& write) {
    if (format == ResultFormat::table) {
        Page page;
        for (const sql::DeclaredTable& table : tables) {
            page.heading(fmt::format("{}: {}", table.name, table.schema->rows));
            for (const Field& field : table.schema->fields)
                page.line(fmt::format("  {:<17} {:<9} ", field.name, name_of_unit(field.unit)), field.meaning);
        }
        return write(page.text());
    }
    std::vector<Values> rows;
    for (const sql::DeclaredTable& table : tables) {
        for (const Field& field : table.schema->fields)
            rows.push_back({table.name, field.name, name_of_unit(field.unit), field.meaning, table.schema->rows});
    }
    std::size_t at = 0;
    const auto next = [&](Values& row) {
        if (at == rows.size()) return false;
        row = rows[at++];
        return true;
    };
    write_result(format, {"table", "column", "unit", "meaning", "rows"}, next, write);
}

}  // namespace analyzer
