// Presents the declared tables to SQLite as virtual tables, and turns its conditions into scans.
#pragma once

#include <deque>
#include <exception>

#include "analyzer/analyses/sql/scan.hpp"
#include "analyzer/analyses/sql/tables.hpp"

struct sqlite3;

namespace analyzer::sql {

/// What SQLite has settled on, or has considered, for one use of a table.
struct Plan {
    enum class Relation : std::uint8_t { equal, at_least, at_most };
    struct Constraint {
        std::size_t column;
        Relation relation;
    };

    std::size_t table;
    std::vector<Constraint> constraints;  // in the order of their values
    bool may_index;
    Scan scan;
};

/// What the virtual tables of a connection share.
struct VirtualTables {
    Tables& tables;
    std::deque<Plan> plans{};      // of the current statement
    std::exception_ptr failure{};  // that SQLite was told of only as an error

    /// Creates each table in the connection, which must be closed before this goes. Returns SQLite's status.
    int create(sqlite3* connection);
};

/// An identifier as SQL writes it.
std::string quoted_name(std::string_view name);

}  // namespace analyzer::sql
