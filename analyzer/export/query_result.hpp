// The rows of a query, as text for a terminal or for another program. They are written as they come.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "analyzer/analyses/sql/database.hpp"
#include "analyzer/analyses/sql/tables.hpp"

namespace analyzer {

/// `arrays` has a JSON array on each line, and the first holds the names of the columns.
enum class ResultFormat : std::uint8_t { table, csv, json, arrays };
inline constexpr std::array<std::string_view, 4> result_format_names{"table", "csv", "json", "arrays"};

/// Sets a value for each column, or returns false at the end.
using NextRow = std::function<bool(std::vector<sql::Value>&)>;

void write_result(ResultFormat format, const std::vector<std::string>& columns, const NextRow& next,
                  const std::function<void(std::string_view)>& write);

/// What each table and column holds.
void describe_tables(ResultFormat format, const std::vector<sql::DeclaredTable>& tables,
                     const std::function<void(std::string_view)>& write);

}  // namespace analyzer
