#include "analyzer/analyses/sql/scan.hpp"

#include <array>

namespace analyzer::sql {
namespace {

/// What all groups together hold before it goes to their store.
constexpr std::size_t most_pending_bytes = std::size_t{2} << 20;
/// An index costs about as much as this many scans.
constexpr std::uint64_t lookups_before_index = 4;
/// Keys that share a bucket cost some time, and bound the memory of an index on a column such as a tag.
constexpr std::size_t index_buckets = 4096;

/// Their values are as many as the trace's definitions, however long the run is.
constexpr std::array<std::string_view, 16> columns_with_few_values{
    "rank",  "thread", "name",     "path",    "kind",      "state",   "detail", "function",
    "depth", "sender", "receiver", "counter", "operation", "pattern", "peer",   "cause_rank"};

/// Keys compare as SQL compares their cells.
void append_key(std::string& key, const Cell& cell) {
    if (const auto* text = std::get_if<std::string_view>(&cell)) {
        key.append(*text).push_back('\0');
        return;
    }
    constexpr std::uint64_t sign = std::uint64_t{1} << 63;
    const auto* flag = std::get_if<bool>(&cell);
    pack(key, __builtin_bswap64((flag ? std::int64_t{*flag} : std::get<std::int64_t>(cell)) ^ sign));
}

void reduce_to_bucket(std::string& key) {
    key = std::to_string(std::hash<std::string>()(key) % index_buckets);
}

/// Passes on another reader's cells.
class Relay : public RowReader {
public:
    Cell cell(std::size_t column) const final { return rows_->cell(column); }
    std::uint64_t id() const final { return rows_->id(); }

protected:
    std::unique_ptr<RowReader> rows_;
};

class Matching final : public Relay {
public:
    Matching(std::unique_ptr<RowReader> rows, const Conditions& conditions) : conditions_(conditions) {
        rows_ = std::move(rows);
    }

    bool next() override {
        const auto holds = [&](const std::pair<std::size_t, Cell>& wanted) {
            const Cell found = rows_->cell(wanted.first);
            return found == wanted.second || std::holds_alternative<bool>(found);
        };
        while (rows_->next()) {
            if (std::ranges::all_of(conditions_.equal, holds)) return true;
        }
        return false;
    }

private:
    const Conditions& conditions_;
};

std::unique_ptr<RowReader> matching(std::unique_ptr<RowReader> rows, const Conditions& conditions) {
    if (conditions.equal.empty()) return rows;
    return std::make_unique<Matching>(std::move(rows), conditions);
}

/// Deals out the rows of some ranks at a time.
class InGroups final : public Relay {
public:
    InGroups(RowsByRank& all, const Conditions& conditions, const std::vector<std::size_t>& used,
             std::vector<std::size_t> keys, std::size_t ranks_at_a_time)
        : all_(all), conditions_(conditions), used_(used), keys_(std::move(keys)), stride_(ranks_at_a_time) {}

    ~InGroups() override { rows_.reset(); }

    bool next() override {
        while (!rows_ || !rows_->next()) {
            const std::size_t end = std::min(conditions_.end_rank, all_.ranks());
            if (rank_ >= end) return false;
            const std::size_t first = std::exchange(rank_, std::min(end, rank_ + stride_));
            rows_ = matching(all_.read(first, rank_, conditions_.period), conditions_);
            groups_.emplace(*rows_, used_, [&](const RowReader& row, std::string& key) {
                for (const std::size_t column : keys_) append_key(key, row.cell(column));
            });
            rows_ = groups_->read_all();
        }
        return true;
    }

private:
    RowsByRank& all_;
    const Conditions& conditions_;
    const std::vector<std::size_t>& used_;
    std::vector<std::size_t> keys_;
    std::size_t stride_;
    std::size_t rank_ = conditions_.first_rank;
    std::optional<Groups> groups_;
};

}  // namespace

Groups::Groups(RowReader& rows, std::vector<std::size_t> columns, const KeyOf& key_of) : store_(std::move(columns)) {
    std::size_t pending = 0;
    for (std::string key; rows.next(); key.clear()) {
        key_of(rows, key);
        Group& group = groups_[key];
        pending -= group.pending.size();
        store_.pack(group.pending, rows);
        if (group.pending.size() >= RowStore::batch_bytes)
            group.batches.push_back(store_.add(std::exchange(group.pending, {})));
        pending += group.pending.size();
        if (pending < most_pending_bytes) continue;
        flush();
        pending = 0;
    }
    flush();
}

void Groups::flush() {
    for (auto& [key, group] : groups_) {
        if (!group.pending.empty()) group.batches.push_back(store_.add(std::exchange(group.pending, {})));
    }
}

std::unique_ptr<RowReader> Groups::read(const std::string& key) const {
    const auto found = groups_.find(key);
    return store_.read(found == groups_.end() ? all_ : found->second.batches);
}

std::unique_ptr<RowReader> Groups::read_all() {
    std::map<std::string_view, const Group*> sorted;
    for (const auto& [key, group] : groups_) sorted.emplace(key, &group);
    for (const auto& [key, group] : sorted) all_.insert(all_.end(), group->batches.begin(), group->batches.end());
    groups_.clear();
    return store_.read(all_);
}

bool Scan::can_order(const TableSchema& table, const std::vector<std::size_t>& order) {
    return table.events && std::ranges::all_of(order, [&](std::size_t column) {
               const Field& field = table.fields[column];
               return field.type != Field::real && std::ranges::count(columns_with_few_values, field.name) > 0;
           });
}

std::unique_ptr<RowReader> Scan::read(RowsByRank& rows, const Conditions& conditions, bool may_index) {
    // The rows come in the order of the ranks as it is, and dealing them out keeps that within each group.
    std::vector<std::size_t> keys = order_;
    const bool rank_is_first = !keys.empty() && keys[0] == table_.events->rank;
    if (!keys.empty() && keys.back() == table_.events->rank) keys.pop_back();
    if (!keys.empty())
        return std::make_unique<InGroups>(rows, conditions, used_, std::move(keys), rank_is_first ? 1 : rows.ranks());

    if (!may_index || ++lookups_ <= lookups_before_index)
        return matching(rows.read(conditions.first_rank, conditions.end_rank, conditions.period), conditions);
    if (!index_) {
        index_.emplace(*rows.read(0, rows.ranks()), used_, [&](const RowReader& row, std::string& key) {
            for (const auto& [column, value] : conditions.equal) append_key(key, row.cell(column));
            reduce_to_bucket(key);
        });
    }
    std::string key;
    for (const auto& [column, value] : conditions.equal) append_key(key, value);
    reduce_to_bucket(key);
    return matching(index_->read(key), conditions);
}

}  // namespace analyzer::sql
