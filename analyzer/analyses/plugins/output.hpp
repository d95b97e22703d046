// What a plugin adds to the reports. Its strings are the plugin's, and may hold anything.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <variant>
#include <vector>

#include "analyzer/analyses/findings/finding.hpp"

namespace analyzer::plugins {

struct ResultTable {
    /// In the order of mpianalyze_column_type.
    enum class Type : std::uint8_t { text, integer, real, time, bytes, share };

    struct Column {
        std::string name;
        Type type;
    };

    /// Times are seconds.
    using Cell = std::variant<std::string, std::int64_t, double>;

    std::string name;
    std::string title;
    std::vector<Column> columns;
    std::vector<std::vector<Cell>> rows{};
};

struct Output {
    std::string name;  // no other plugin of the report has it
    std::vector<Finding> findings{};
    std::vector<ResultTable> tables{};
    std::list<std::string> words{};  // what the views in `findings` refer to

    explicit Output(std::string plugin) : name(std::move(plugin)) {}
    Output(Output&&) = default;
    Output& operator=(Output&&) = default;
};
using Outputs = std::vector<Output>;

}  // namespace analyzer::plugins
