#include "analyzer/analyses/catalogue/rows.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

namespace analyzer {
namespace {

/// A packed cell is one of these and eight bytes. Those of a text are its length, and the text follows them.
enum class Packed : char { text, whole, real };
constexpr std::size_t packed_bytes = 1 + sizeof(std::int64_t);

void pack_word(std::string& bytes, Packed kind, std::int64_t word) {
    std::array<char, packed_bytes> packed{static_cast<char>(kind)};
    std::memcpy(&packed[1], &word, sizeof word);
    bytes.append(packed.data(), packed.size());
}

}  // namespace

Period RowReader::period(const EventColumns& columns) const {
    const double begin = std::get<double>(cell(columns.begin));
    const double end = std::get<double>(cell(columns.end));
    // Either may be absent, and clocks that disagree can reverse them.
    return std::isnan(begin) && std::isnan(end) ? Period{} : Period{std::fmin(begin, end), std::fmax(begin, end)};
}

class RowStore::Reader final : public RowReader {
public:
    Reader(const RowStore& store, const Batches& batches, Period wanted)
        : store_(store),
          batches_(batches),
          wanted_(wanted),
          cells_(store.columns_.empty() ? 0 : store.columns_.back() + 1) {}

    bool next() override {
        while (position_ == bytes_.size()) {
            if (next_batch_ == batches_.size()) return false;
            if (const Batch& batch = batches_[next_batch_++]; batch.period.meets(wanted_)) load(batch);
        }
        id_ = static_cast<std::int64_t>(batches_[next_batch_ - 1].first + position_);
        if (store_.keeps_ids_) unpack(id_);
        for (const std::size_t column : store_.columns_) unpack(cells_[column]);
        return true;
    }

    Cell cell(std::size_t column) const override { return cells_.at(column); }
    std::uint64_t id() const override { return std::get<std::int64_t>(id_); }

private:
    void load(const Batch& batch) {
        Cursor<char> cursor(store_.bytes_, std::min<std::size_t>(store::block_size, batch.end - batch.first));
        bytes_.clear();
        position_ = 0;
        while (batch.first + bytes_.size() < batch.end) {
            const std::span<const char> run = cursor.run(batch.first + bytes_.size(), batch.end);
            bytes_.append(run.data(), run.size());
        }
    }

    void unpack(Cell& cell) {
        const auto kind = static_cast<Packed>(bytes_[position_]);
        std::int64_t word = 0;
        std::memcpy(&word, &bytes_[position_ + 1], sizeof word);
        position_ += packed_bytes;
        if (kind == Packed::whole) {
            cell = word;
        } else if (kind == Packed::real) {
            cell = std::bit_cast<double>(word);
        } else {
            cell = std::string_view(bytes_.data() + position_, word);
            position_ += word;
        }
    }

    const RowStore& store_;
    const Batches& batches_;
    Period wanted_;
    std::vector<Cell> cells_;
    Cell id_;
    std::size_t next_batch_ = 0;
    std::string bytes_;
    std::size_t position_ = 0;
};

RowStore::RowStore(const TableSchema& table) : columns_(table.fields.size()) {
    std::iota(columns_.begin(), columns_.end(), 0);
}

void RowStore::pack(std::string& bytes, const Cell& cell) {
    if (const auto* text = std::get_if<std::string_view>(&cell)) {
        pack_word(bytes, Packed::text, static_cast<std::int64_t>(text->size()));
        bytes += *text;
    } else if (const auto* real = std::get_if<double>(&cell)) {
        pack_word(bytes, Packed::real, std::bit_cast<std::int64_t>(*real));
    } else if (const auto* whole = std::get_if<std::int64_t>(&cell)) {
        pack_word(bytes, Packed::whole, *whole);
    } else {
        pack_word(bytes, Packed::whole, std::get<bool>(cell) ? 1 : 0);
    }
}

RowStore::Batch RowStore::add(std::string_view bytes, Period period) {
    const std::uint64_t first = bytes_.size();
    bytes_.append(bytes);
    return {first, bytes_.size(), period};
}

std::unique_ptr<RowReader> RowStore::read(const Batches& batches, Period wanted) const {
    return std::make_unique<Reader>(*this, batches, wanted);
}

}  // namespace analyzer
