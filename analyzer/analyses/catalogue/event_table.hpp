// Tables with a row for each event. Their rows are made from the trace's columns as they are read, so SQL can take
// one rank or one stretch of time without a copy.
#pragma once

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/catalogue/rows.hpp"

namespace analyzer {

/// The place of the column with that name.
std::optional<std::size_t> find_column(const TableSchema& table, std::string_view name);

/// It has a column `rank`, and either `begin` and `end` or else `time`, unless it names others in their place.
template <class Row>
struct EventTable : Table<Row> {
    EventTable(const char* its_name, const char* its_rows, std::initializer_list<FieldOf<Row>> its_fields,
               const char* rank = "rank", const char* begin = "begin", const char* end = "end")
        : Table<Row>(its_name, its_rows, its_fields) {
        const auto first = find_column(*this, begin) ? find_column(*this, begin) : find_column(*this, "time");
        this->events = {find_column(*this, rank).value(), first.value(), find_column(*this, end).value_or(*first)};
    }
};

/// The rows that come from one column of records, in any order of time. When only a period is first asked for, it
/// notes the period of each few records, and from then on goes straight to those that are wanted.
class RecordRows : public Rows {
public:
    RecordRows(const TableSchema& table, Period window) : table_(table), window_(window) {}

    std::unique_ptr<RowReader> read(Period wanted) final;

protected:
    class Records {
    public:
        virtual ~Records() = default;
        virtual std::uint64_t size() const = 0;
        /// Null if that record has no row. It lasts until the next call.
        virtual const void* row(std::uint64_t index) = 0;
    };

    virtual std::unique_ptr<Records> open(std::size_t buffer_size) = 0;

private:
    class Reader;

    void index();

    const TableSchema& table_;
    Period window_;
    /// For each zone of records: the earliest begin from it on, and the latest end up to it. So both ascend.
    Column<Period> zones_;
};

using RowsOfRank = std::vector<std::unique_ptr<Rows>>;

/// The sources of one rank's rows, usually one for each thread.
template <class Row>
class Lanes {
public:
    Lanes(const TableSchema& table, Period window, RowsOfRank& all) : table_(table), window_(window), all_(all) {}

    /// `convert(const Record&)` gives a Row, or an optional one. It is kept, and the column is referred to.
    template <class Record, class Convert>
    void add(const Column<Record>& column, Convert convert) {
        if (column.empty()) return;
        add(std::make_unique<Lane<Record, Convert>>(*this, &column, Column<Record>(), std::move(convert)));
    }
    /// The same for a column that was made for this table.
    template <class Record, class Convert>
    void add(Column<Record>&& column, Convert convert) {
        column.seal();
        add(std::make_unique<Lane<Record, Convert>>(*this, nullptr, std::move(column), std::move(convert)));
    }
    /// These rows must keep to the trace's window themselves.
    void add(std::unique_ptr<Rows> rows) { all_.push_back(std::move(rows)); }

private:
    template <class Record, class Convert>
    struct Lane final : RecordRows {
        struct Converted final : Records {
            Converted(Lane& its_lane, std::size_t buffer_size)
                : lane(its_lane), records(lane.borrowed ? *lane.borrowed : lane.owned, buffer_size) {}

            std::uint64_t size() const override { return records.size(); }
            const void* row(std::uint64_t index) override {
                current = lane.convert(records[index]);
                return current ? &*current : nullptr;
            }

            Lane& lane;
            Cursor<Record> records;
            std::optional<Row> current;
        };

        Lane(const Lanes& lanes, const Column<Record>* others, Column<Record> own, Convert to_row)
            : RecordRows(lanes.table_, lanes.window_),
              borrowed(others),
              owned(std::move(own)),
              convert(std::move(to_row)) {}

        std::unique_ptr<Records> open(std::size_t buffer_size) override {
            return std::make_unique<Converted>(*this, buffer_size);
        }

        const Column<Record>* borrowed;
        Column<Record> owned;
        Convert convert;
    };

    const TableSchema& table_;
    Period window_;
    RowsOfRank& all_;
};

/// The rows of a table on the leader, by rank. A table that is not of events is all in rank 0.
class RowsByRank {
public:
    using Open = std::function<void(std::size_t rank, RowsOfRank&)>;

    /// `open` is called once for each rank that is read.
    RowsByRank(std::size_t ranks, Open open) : ranks_(ranks), open_(std::move(open)) {}

    std::size_t ranks() const { return ranks_.size(); }
    /// Of the ranks from `first` to before `end`.
    std::unique_ptr<RowReader> read(std::size_t first, std::size_t end, Period wanted = {});

private:
    class Reader;

    struct Opened {
        RowsOfRank lanes;
        std::uint64_t first_lane;  // among those of all ranks, in the order of their opening
    };

    std::vector<std::optional<Opened>> ranks_;
    std::uint64_t lanes_ = 0;
    Open open_;
};

/// A sink that keeps the means to read events, and not their rows.
class EventSink : public TableSink {
public:
    virtual bool wants(const TableSchema& table) const = 0;
    virtual void keep(const TableSchema& table, RowsByRank rows) = 0;
};

/// Collective. `write_events` without its types.
void write_event_rows(TableSink& sink, const Trace& trace, const TableSchema& table, const void* widest,
                      std::function<void(const Rank&, Period window, RowsOfRank&)> open);

/// Collective. `add_lanes(const Rank&, Lanes<Row>&)` says where a rank's rows come from. It is kept and may be called
/// much later, so it must refer to results alone. Rows outside the trace's window are left out.
template <class Row, class AddLanes>
void write_events(TableSink& sink, const Trace& trace, const EventTable<Row>& table, const AddLanes& add_lanes,
                  const Row& widest = {}) {
    write_event_rows(sink, trace, table, &widest, [&table, add_lanes](const Rank& rank, Period window, auto& all) {
        Lanes<Row> lanes(table, window, all);
        add_lanes(rank, lanes);
    });
}

}  // namespace analyzer
