// The tables that SQL can name: all that the subjects declare. Each is made when a statement first reads it.
#pragma once

#include <map>

#include "analyzer/analyses/catalogue/event_table.hpp"

namespace analyzer::sql {

struct DeclaredTable {
    std::string_view name;  // in SQL
    const TableSchema* schema;
    const Contribution<TableSink>* write;

    /// Whether it is made after all stages, and so after the users' patterns.
    bool comes_last() const;
};

/// In the order of their names. HDF5's `calls` is `call_totals` here, since `calls` has a row for each call.
std::vector<DeclaredTable> declared_tables(const Catalogue& all);

class Tables {
public:
    /// Without results, statements can be checked but not run.
    explicit Tables(const Catalogue& all, Results* results = nullptr);

    const std::vector<DeclaredTable>& all() const { return declared_; }

    /// Collective. The leader does `work`, and the other processes meanwhile make the tables that it asks for.
    void serve(const std::function<void()>& work);

    /// Only the leader calls it, inside `serve`. `table` is a place in `all`. The rows of a table that is not of
    /// events are a copy.
    RowsByRank& rows(std::size_t table);

private:
    /// Collective.
    void make(std::size_t table);

    std::vector<DeclaredTable> declared_;
    Results* results_;
    std::map<std::size_t, RowsByRank> made_;
};

}  // namespace analyzer::sql
