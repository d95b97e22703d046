#pragma once

#include <mpianalyze/plugin.h>

#include <cmath>
#include <span>
#include <stdexcept>

#include "analyzer/analyses/plugins/output.hpp"
#include "analyzer/base/ranking.hpp"

namespace analyzer::plugins {

/// What the name of a table, a column or a kind of finding is made of.
inline constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

/// Checks and copies the results that a plugin hands in. Each function throws std::invalid_argument with the reason.
class Collector {
public:
    Collector(const Trace& trace, Symbols& symbols, std::string name)
        : trace_(trace), symbols_(symbols), output_(std::move(name)) {}

    /// `path` stands for the finding's own.
    void add_finding(const mpianalyze_finding& given, PathId path) {
        require(output_.findings.size() < most_findings, "there are more than 100 findings");
        require(given.title != nullptr && given.message != nullptr, "a finding needs a title and a message");
        require(std::isfinite(given.cost) && given.cost >= 0, "a finding's cost must be 0 or more");
        require(given.ranks != nullptr || given.rank_count == 0, "a finding has a rank_count and no ranks");
        std::string kind = name_of(given.kind), title = text(given.title);
        Finding finding{.kind = {},
                        .title = {},
                        .cost = given.cost / 1e9,
                        .path = path,
                        .message = text(given.message),
                        .advice = text(given.advice)};
        for (const std::int32_t one : std::span(given.ranks, given.rank_count)) finding.ranks.push_back(rank(one));
        std::sort(finding.ranks.begin(), finding.ranks.end());
        finding.ranks.erase(std::unique(finding.ranks.begin(), finding.ranks.end()), finding.ranks.end());
        spend(finding.ranks.size() * sizeof(RankId));
        if (path != none<PathId>) {
            finding.where = symbols_.describe(path);
            finding.source = symbols_.locate(path);
        }
        if (given.worst_end > given.worst_begin) {
            const Time start = trace_.extent.begin;
            const Interval worst = Interval{given.worst_begin, given.worst_end}.within(
                {trace_.window.begin - start, trace_.window.end - start});
            require(!worst.empty(), "a finding's worst instance lies outside the trace");
            finding.worst = {rank(given.worst_rank), {start + worst.begin, start + worst.end}, worst.length()};
        }
        finding.kind = output_.words.emplace_back(std::move(kind));
        finding.title = output_.words.emplace_back(std::move(title));
        output_.findings.push_back(std::move(finding));
    }

    std::uint32_t add_table(const char* name, const char* title, const mpianalyze_column* columns, std::size_t count) {
        require(output_.tables.size() < most_tables, "there are more than 100 tables");
        require(columns != nullptr && count > 0 && count <= most_columns, "a table needs 1 to 64 columns");
        ResultTable table{name_of(name), text(title != nullptr ? title : name), {}};
        require_new(output_.tables, table.name);
        for (const mpianalyze_column& column : std::span(columns, count)) {
            require(column.type <= MPIANALYZE_SHARE, "a column's type is not an mpianalyze_column_type");
            std::string column_name = name_of(column.name);
            require_new(table.columns, column_name);
            table.columns.push_back({std::move(column_name), static_cast<ResultTable::Type>(column.type)});
        }
        output_.tables.push_back(std::move(table));
        return output_.tables.size() - 1;
    }

    void add_row(std::uint32_t table, const mpianalyze_value* values) {
        using enum ResultTable::Type;
        require(table < output_.tables.size(), "there is no such table");
        require(values != nullptr, "a row needs values");
        const std::vector<ResultTable::Column>& columns = output_.tables[table].columns;
        std::vector<ResultTable::Cell> row;
        spend((columns.size() + 1) * sizeof(ResultTable::Cell));  // one more stands for the row itself
        row.reserve(columns.size());
        for (const ResultTable::Column& column : columns) {
            const mpianalyze_value& value = *values++;
            switch (column.type) {
            case text: row.emplace_back(this->text(value.text)); break;
            case time: row.emplace_back(seconds(value.integer)); break;
            case integer:
            case bytes: row.emplace_back(value.integer); break;
            default: row.emplace_back(value.real);
            }
        }
        output_.tables[table].rows.push_back(std::move(row));
    }

    /// Its findings are the costliest first.
    Output finish() {
        sort_descending(output_.findings, &Finding::cost);
        return std::move(output_);
    }

private:
    static constexpr std::size_t most_bytes = 16 << 20;
    static constexpr std::size_t most_findings = 100;
    static constexpr std::size_t most_tables = 100;
    static constexpr std::size_t most_columns = 64;
    static constexpr std::size_t longest_name = 64;

    static void require(bool condition, const char* reason) {
        if (!condition) throw std::invalid_argument(reason);
    }

    static std::string name_of(const char* given) {
        std::string name = given != nullptr ? std::string(given, strnlen(given, longest_name + 1)) : "";
        if (!name.empty() && name.size() <= longest_name && name.find_first_not_of(name_letters) == std::string::npos)
            return name;
        throw std::invalid_argument("'" + name + "' is no name: that is 1 to 64 letters, digits, '_' and '-'");
    }

    template <class Named>
    static void require_new(const std::vector<Named>& earlier, const std::string& name) {
        if (std::ranges::any_of(earlier, [&](const Named& other) { return other.name == name; }))
            throw std::invalid_argument("the name '" + name + "' is used twice");
    }

    void spend(std::size_t bytes) {
        spent_ += bytes;
        require(spent_ <= most_bytes, "its results take more than 16 MiB");
    }

    std::string text(const char* given) {
        const std::string_view all = given != nullptr ? given : "";
        spend(all.size());
        return std::string(all);
    }

    RankId rank(std::int32_t given) const {
        require(given >= 0 && static_cast<std::size_t>(given) < trace_.rank_count(), "the trace has no such rank");
        return static_cast<RankId>(given);
    }

    const Trace& trace_;
    Symbols& symbols_;
    Output output_;
    std::size_t spent_ = 0;
};

}  // namespace analyzer::plugins
