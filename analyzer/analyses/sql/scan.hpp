// Reading the part of a table that a statement asks for.
//
// SQLite builds no index on a virtual table, and its GROUP BY sorts all rows. Both are done here by one means: the rows
// are dealt out by a key, with only the columns that the statement uses, into a store that spills.
#pragma once

#include <unordered_map>

#include "analyzer/analyses/catalogue/event_table.hpp"

namespace analyzer::sql {

/// The rows that are wanted. A scan may give more, since SQLite checks each again.
struct Conditions {
    std::size_t first_rank = 0;
    std::size_t end_rank = SIZE_MAX;
    Period period;
    std::vector<std::pair<std::size_t, Cell>> equal;  // a column, and a value of its type
};

/// Rows by key. Those of one key keep their order.
class Groups {
public:
    using KeyOf = std::function<void(const RowReader&, std::string& key)>;

    Groups(RowReader& rows, std::vector<std::size_t> columns, const KeyOf& key_of);

    std::unique_ptr<RowReader> read(const std::string& key) const;
    /// In the order of the keys' bytes. It can be called once, and in place of `read`.
    std::unique_ptr<RowReader> read_all();

private:
    struct Group {
        std::string pending;
        RowStore::Batches batches;
    };

    void flush();

    RowStore store_;
    std::unordered_map<std::string, Group> groups_;
    RowStore::Batches all_;
};

/// One way in which a statement reads a table, maybe once for each row of another.
class Scan {
public:
    /// `used` are the columns that will be read, ascending. The rows come in ascending `order`.
    Scan(const TableSchema& table, std::vector<std::size_t> used, std::vector<std::size_t> order)
        : table_(table), used_(std::move(used)), order_(std::move(order)) {}

    /// Whether so few values lie in those columns that the rows are better dealt out than sorted.
    static bool can_order(const TableSchema& table, const std::vector<std::size_t>& order);

    /// The reader refers to this and to the conditions, whose columns must be the same in each call with
    /// `may_index`.
    std::unique_ptr<RowReader> read(RowsByRank& rows, const Conditions& conditions, bool may_index);

private:
    const TableSchema& table_;
    std::vector<std::size_t> used_;
    std::vector<std::size_t> order_;
    std::uint64_t lookups_ = 0;
    std::optional<Groups> index_;
};

}  // namespace analyzer::sql
