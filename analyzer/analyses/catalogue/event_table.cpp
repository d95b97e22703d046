#include "analyzer/analyses/catalogue/event_table.hpp"

#include <array>

namespace analyzer {
namespace {

constexpr std::uint64_t records_per_zone = 64;
/// For a reader that may want only a few records.
constexpr std::size_t small_buffer = 4096;
constexpr std::size_t most_event_columns = 32;
constexpr int id_bits_of_lane = 42;

struct BatchHeader {
    std::size_t rank;
    Period period;
};

/// Collective. Brings the rows of every process to the leader, a batch from each at a time.
RowsByRank gather_events(const Trace& trace, const TableSchema& table, const RowsByRank::Open& open) {
    const auto store = std::make_shared<RowStore>(table);
    const auto gathered = std::make_shared<std::vector<StoredRows>>(trace.rank_count(), StoredRows(store));
    RowsByRank mine(trace.rank_count(), open);
    std::unique_ptr<RowReader> reader;
    for (std::size_t at = 0;;) {
        Bytes batch;
        if (at < trace.ranks.size()) {
            BatchHeader header{number(trace.ranks[at].id), Period::nothing()};
            if (!reader) reader = mine.read(header.rank, header.rank + 1);
            batch.resize(sizeof header);
            while (batch.size() < RowStore::batch_bytes && reader->next()) {
                store->pack(batch, *reader);
                header.period = header.period.hull(reader->period(*table.events));
            }
            std::memcpy(batch.data(), &header, sizeof header);
            if (batch.size() < RowStore::batch_bytes) {
                reader.reset();
                ++at;
            }
        }
        bool any = false;
        for (const Bytes& part : trace.team.gather_bytes(std::move(batch))) {
            if (part.empty()) continue;
            const auto header = Unpacker(part).value<BatchHeader>();
            (*gathered)[header.rank].add(std::string_view(part).substr(sizeof header), header.period);
            any = true;
        }
        if (trace.team.broadcast(any ? "more" : "").empty()) break;
    }
    return {trace.rank_count(), [gathered](std::size_t rank, RowsOfRank& all) {
                all.push_back(std::make_unique<StoredRows>(std::move((*gathered)[rank])));
            }};
}

template <std::size_t column>
Cell cell_of_reader(const Field& /*field*/, const void* reader) {
    return static_cast<const RowReader*>(reader)->cell(column);
}

/// The same table, with readers as its rows.
template <std::size_t... column>
Table<RowReader> table_of_readers(const TableSchema& table, std::index_sequence<column...> /*all columns*/) {
    constexpr std::array reads{&cell_of_reader<column>...};
    Table<RowReader> readers(table.name, table.rows, {});
    readers.fields = table.fields;
    for (std::size_t at = 0; at < readers.fields.size(); ++at) readers.fields[at].read = reads.at(at);
    return readers;
}

}  // namespace

std::optional<std::size_t> find_column(const TableSchema& table, std::string_view name) {
    for (std::size_t at = 0; at < table.fields.size(); ++at) {
        if (table.fields[at].name == name) return at;
    }
    return std::nullopt;
}

class RecordRows::Reader final : public OneRow {
public:
    Reader(const TableSchema& table, std::unique_ptr<Records> records, Period wanted, std::uint64_t first,
           std::uint64_t end)
        : OneRow(table, nullptr),
          columns_(*table.events),
          records_(std::move(records)),
          wanted_(wanted),
          next_(first),
          end_(std::min(end, records_->size())) {}

    bool next() override {
        while (next_ < end_) {
            row_ = records_->row(next_++);
            if (row_ && (wanted_ == Period{} || period(columns_).meets(wanted_))) return true;
        }
        return false;
    }

    std::uint64_t id() const override { return next_; }

private:
    EventColumns columns_;
    std::unique_ptr<Records> records_;
    Period wanted_;
    std::uint64_t next_;
    std::uint64_t end_;
};

void RecordRows::index() {
    const std::unique_ptr<Records> records = open(store::block_size);
    double latest = Period::nothing().to;
    for (std::uint64_t first = 0; first < records->size(); first += records_per_zone) {
        Period zone{Period::nothing().from, latest};
        for (std::uint64_t at = first; at < std::min(first + records_per_zone, records->size()); ++at) {
            if (const void* row = records->row(at)) zone = zone.hull(OneRow(table_, row).period(*table_.events));
        }
        latest = zone.to;
        zones_.push_back(zone);
    }
    double earliest = Period::nothing().from;
    for (std::uint64_t at = zones_.size(); at-- > 0;)
        zones_.update(at, [&](Period& zone) { earliest = zone.from = std::min(zone.from, earliest); });
    zones_.seal();
}

std::unique_ptr<RowReader> RecordRows::read(Period wanted) {
    if (wanted == Period{}) return std::make_unique<Reader>(table_, open(store::block_size), window_, 0, UINT64_MAX);
    if (zones_.empty()) index();
    wanted = {std::max(wanted.from, window_.from), std::min(wanted.to, window_.to)};
    Cursor<Period> zones(zones_, small_buffer);
    const std::uint64_t first = zones.partition_point(0, [&](Period zone) { return zone.to < wanted.from; });
    const std::uint64_t end = zones.partition_point(first, [&](Period zone) { return zone.from <= wanted.to; });
    return std::make_unique<Reader>(table_, open(small_buffer), wanted, first * records_per_zone,
                                    end * records_per_zone);
}

class RowsByRank::Reader final : public RowReader {
public:
    Reader(RowsByRank& all, std::size_t first, std::size_t end, Period wanted)
        : all_(all), rank_(first), end_(end), wanted_(wanted) {}

    bool next() override {
        while (!lane_ || !lane_->next()) {
            lane_.reset();
            if (rank_ >= end_) return false;
            std::optional<Opened>& rank = all_.ranks_[rank_];
            if (!rank) {
                RowsOfRank lanes;
                all_.open_(rank_, lanes);
                rank = Opened{std::move(lanes), all_.lanes_};
                all_.lanes_ += rank->lanes.size();
            }
            if (next_lane_ < rank->lanes.size()) {
                lane_number_ = rank->first_lane + next_lane_;
                lane_ = rank->lanes[next_lane_++]->read(wanted_);
            } else {
                ++rank_;
                next_lane_ = 0;
            }
        }
        return true;
    }

    Cell cell(std::size_t column) const override { return lane_->cell(column); }
    std::uint64_t id() const override { return lane_number_ << id_bits_of_lane | lane_->id(); }

private:
    RowsByRank& all_;
    std::size_t rank_;
    std::size_t end_;
    Period wanted_;
    std::size_t next_lane_ = 0;
    std::uint64_t lane_number_ = 0;
    std::unique_ptr<RowReader> lane_;
};

std::unique_ptr<RowReader> RowsByRank::read(std::size_t first, std::size_t end, Period wanted) {
    return std::make_unique<Reader>(*this, first, std::min(end, ranks()), wanted);
}

void write_event_rows(TableSink& sink, const Trace& trace, const TableSchema& table, const void* widest,
                      std::function<void(const Rank&, Period, RowsOfRank&)> open) {
    auto* keeper = dynamic_cast<EventSink*>(&sink);
    if (keeper && !keeper->wants(table)) return;
    const Time start = trace.extent.begin;
    const Period window = trace.window == trace.extent
                              ? Period{}
                              : Period{seconds(trace.window.begin - start), seconds(trace.window.end - start)};
    const RowsByRank::Open open_own = [&trace, window, open = std::move(open)](std::size_t rank, RowsOfRank& all) {
        open(trace.ranks[rank - number(trace.ranks[0].id)], window, all);
    };
    RowsByRank rows =
        trace.team.processes() == 1 ? RowsByRank(trace.rank_count(), open_own) : gather_events(trace, table, open_own);
    if (keeper) return keeper->keep(table, std::move(rows));
    const auto each_row = [&](const auto& add) {
        for (const auto reader = rows.read(0, rows.ranks()); reader->next();) add(*reader);
    };
    sink.stream<RowReader>(table_of_readers(table, std::make_index_sequence<most_event_columns>()), each_row,
                           OneRow(table, widest));
}

}  // namespace analyzer
