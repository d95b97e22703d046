#pragma once

#include <mpianalyze/plugin.h>

#include "analyzer/analyses/plugins/output.hpp"

namespace analyzer::plugins {

/// Checks and copies the results that a plugin hands in. Each function throws std::invalid_argument with the reason.
class Collector {
public:
    Collector(const Trace& trace, Symbols& symbols, std::string name)
        : trace_(trace), symbols_(symbols), output_(std::move(name)) {}

    /// `path` stands for the finding's own.
    void add_finding(const mpianalyze_finding& given, PathId path);
    std::uint32_t add_table(const char* name, const char* title, const mpianalyze_column* columns, std::size_t count);
    void add_row(std::uint32_t table, const mpianalyze_value* values);

    /// Its findings are the costliest first.
    Output finish();

private:
    void spend(std::size_t bytes);
    std::string text(const char* given);
    RankId rank(std::int32_t given) const;

    const Trace& trace_;
    Symbols& symbols_;
    Output output_;
    std::size_t spent_ = 0;
};

/// What the name of a table, a column or a kind of finding is made of.
inline constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

}  // namespace analyzer::plugins
