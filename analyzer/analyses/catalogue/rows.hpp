// Reading a table a row at a time, and keeping rows of any table in a column.
#pragma once

#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "analyzer/base/store/column.hpp"
#include "analyzer/base/table.hpp"

namespace analyzer {

/// A stretch of time as tables give it, in seconds from the trace's first event. Both ends are inside.
struct Period {
    double from = -std::numeric_limits<double>::infinity();
    double to = std::numeric_limits<double>::infinity();

    /// What any other replaces in a hull.
    static Period nothing() { return {Period().to, Period().from}; }
    bool meets(Period other) const { return from <= other.to && other.from <= to; }
    Period hull(Period other) const { return {std::min(from, other.from), std::max(to, other.to)}; }
    bool operator==(const Period&) const = default;
};

class RowReader {
public:
    virtual ~RowReader() = default;

    /// Moves to the next row, at first to the first. False if there is none.
    virtual bool next() = 0;
    /// Text lasts until the next move.
    virtual Cell cell(std::size_t column) const = 0;
    /// The same whenever this row is read, and no other row's. SQLite tells by it which rows it has seen.
    virtual std::uint64_t id() const = 0;

    Period period(const EventColumns& columns) const;
};

/// The cells of one row of a declared table.
class OneRow : public RowReader {
public:
    OneRow(const TableSchema& table, const void* row) : fields_(table.fields.data()), row_(row) {}

    bool next() override { return false; }
    Cell cell(std::size_t column) const final { return fields_[column].read(fields_[column], row_); }
    std::uint64_t id() const override { return 0; }

protected:
    const Field* fields_;
    const void* row_;
};

/// Rows that can be read any number of times, also by several readers in turn.
class Rows {
public:
    virtual ~Rows() = default;

    /// Gives every row that meets `wanted`, and maybe some that are near it.
    virtual std::unique_ptr<RowReader> read(Period wanted) = 0;
};

/// Holds some columns of rows, in batches that spill like any column. All batches are added before any is read.
class RowStore {
public:
    struct Batch {
        std::uint64_t first;
        std::uint64_t end;
        Period period;
    };
    using Batches = std::vector<Batch>;

    /// A reader holds one batch in memory, so they should be about this large.
    static constexpr std::size_t batch_bytes = std::size_t{32} << 10;

    /// Holds those columns, which ascend, and the rows keep their ids.
    explicit RowStore(std::vector<std::size_t> columns) : columns_(std::move(columns)), keeps_ids_(true) {}
    /// Holds all columns, and gives the rows new ids.
    explicit RowStore(const TableSchema& table);

    static void pack(std::string& bytes, const Cell& cell);
    void pack(std::string& bytes, const RowReader& row) const {
        if (keeps_ids_) pack(bytes, static_cast<std::int64_t>(row.id()));
        for (const std::size_t column : columns_) pack(bytes, row.cell(column));
    }
    /// `bytes` are packed rows.
    Batch add(std::string_view bytes, Period period = {});

    /// The batches must outlive the reader.
    std::unique_ptr<RowReader> read(const Batches& batches, Period wanted = {}) const;

private:
    class Reader;

    std::vector<std::size_t> columns_;
    bool keeps_ids_ = false;
    Column<char> bytes_;
};

/// Some batches of a store.
class StoredRows final : public Rows {
public:
    explicit StoredRows(std::shared_ptr<RowStore> store) : store_(std::move(store)) {}

    void add(std::string_view bytes, Period period = {}) { batches_.push_back(store_->add(bytes, period)); }
    std::unique_ptr<RowReader> read(Period wanted) override { return store_->read(batches_, wanted); }

private:
    std::shared_ptr<RowStore> store_;
    RowStore::Batches batches_;
};

}  // namespace analyzer
