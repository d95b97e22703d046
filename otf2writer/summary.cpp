#include "otf2writer/summary.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "otf2writer/archive.hpp"
#include "otf2writer/names.hpp"
#include "support/file.hpp"

namespace otf2writer {
namespace {

using Number = RankSummary::Number;

/// Starts each block, so that a reader finds the next after a damaged one.
constexpr std::string_view block_mark =
    "\n\xfe"
    "rank\n";
constexpr std::size_t largest_block = 4 << 20;
/// About 146 years, so that sums of a few times do not overflow.
constexpr Number longest_time = Number{1} << 62;

/// A table is a serialized definition whose first number is that of its columns.
template <class Row>
void put_table(std::span<const Row> rows, std::string& bytes) {
    static_assert(std::has_unique_object_representations_v<Row> && sizeof(Row) % sizeof(Number) == 0);
    constexpr std::size_t columns = sizeof(Row) / sizeof(Number);
    Definition table{.numbers = std::vector<Number>(1 + rows.size() * columns, columns)};
    if (!rows.empty()) std::memcpy(&table.numbers[1], rows.data(), rows.size_bytes());
    serialize(table, bytes);
}

template <class Row>
bool take_table(std::string_view& bytes, std::vector<Row>& rows) {
    const std::optional<Definition> table = deserialize(bytes);
    if (!table || table->numbers.empty()) return false;
    const Number columns = table->numbers[0];
    if (columns < sizeof(Row) / sizeof(Number) || (table->numbers.size() - 1) % columns != 0) return false;
    rows.resize((table->numbers.size() - 1) / columns);
    for (std::size_t at = 0; at < rows.size(); ++at)
        std::memcpy(&rows[at], &table->numbers[1 + at * columns], sizeof(Row));
    return true;
}

/// Texts are one definition: their lengths, and all of them in a row.
bool take_texts(std::string_view& bytes, std::vector<std::string>& texts) {
    const std::optional<Definition> table = deserialize(bytes);
    if (!table) return false;
    std::string_view rest = table->text;
    for (const Number length : table->numbers) {
        if (length > rest.size()) return false;
        texts.emplace_back(rest.substr(0, length));
        rest.remove_prefix(length);
    }
    return true;
}

bool is_consistent(const RankSummary& rank) {
    const RankSummary::Head& head = rank.head;
    const auto texts = [&](auto... ids) { return ((ids <= rank.texts.size()) && ...); };
    const auto code = [&](Number place, Number stack) {
        return place <= rank.places.size() && stack <= rank.frames.size();
    };
    const auto all = [](const auto& rows, auto holds) { return std::all_of(rows.begin(), rows.end(), holds); };
    const auto is_named = [&](const auto& row) { return texts(row.name); };
    Number frames = 0;
    return head.rank < head.ranks && head.ranks <= max_ranks && head.length < longest_time &&
           head.slot_length < longest_time && head.last_call <= rank.calls.size() && texts(head.program, head.host) &&
           all(rank.properties, [&](const auto& row) { return texts(row.name, row.value); }) &&
           all(rank.places, [&](const auto& row) { return texts(row.module, row.build_id); }) &&
           all(rank.frames,
               [&](const auto& row) {
                   return row.caller <= frames++ && code(row.place, 0) && texts(row.function, row.file);
               }) &&
           all(rank.calls,
               [&](const auto& row) { return texts(row.name, row.library) && code(row.site, row.stack); }) &&
           all(rank.samples, [&](const auto& row) { return code(row.place, row.stack); }) &&
           all(rank.files,
               [&](const auto& row) {
                   return texts(row.path) && code(row.site, row.stack) && row.action <= RankSummary::change;
               }) &&
           all(rank.peers, [&](const auto& row) { return row.rank <= head.ranks; }) &&
           all(rank.sizes, [](const auto& row) { return row.width <= 64; }) && all(rank.kernel, is_named) &&
           all(rank.sections, is_named) && all(rank.rivals, is_named) && all(rank.gpu_kernels, is_named) &&
           all(rank.gpu_copies, is_named);
}

std::optional<RankSummary> take_block(std::string_view& bytes) {
    RankSummary rank;
    std::string_view rest = bytes.substr(0, largest_block);
    const std::size_t size = rest.size();
    std::vector<RankSummary::Head> heads;
    bool whole = take_table(rest, heads) && heads.size() == 1 && take_texts(rest, rank.texts);
    RankSummary::each_table(rank, [&](auto& rows) { whole = whole && take_table(rest, rows); });
    if (!whole) return std::nullopt;
    rank.head = heads[0];
    bytes.remove_prefix(size - rest.size());
    return is_consistent(rank) ? std::optional(std::move(rank)) : std::nullopt;
}

}  // namespace

std::string_view RankSummary::property(std::string_view name) const {
    for (const Property& known : properties) {
        if (text(known.name) == name) return text(known.value);
    }
    return {};
}

std::string RankSummary::code_address(const Place& place) const {
    return names::CodeAddress{std::string(text(place.module)), place.address, std::string(text(place.build_id))}.text();
}

std::string RankSummary::serialized() const {
    std::string bytes(block_mark);
    put_table(std::span(&head, 1), bytes);
    Definition all_texts;
    for (const std::string& one : texts) {
        all_texts.numbers.push_back(one.size());
        all_texts.text += one;
    }
    serialize(all_texts, bytes);
    each_table(*this, [&](const auto& rows) { put_table(std::span(rows), bytes); });
    return bytes;
}

namespace {

void check_heading(std::string_view bytes) {
    if (!bytes.starts_with(summary_heading)) {
        const bool is_later = bytes.starts_with(summary_heading.substr(0, summary_heading.rfind(' ') + 1));
        throw std::runtime_error(is_later ? "is from a later version of mpirecord" : "is damaged, or is no summary");
    }
}

/// Takes the blocks that start before the last `margin` bytes off the front, and returns how many were damaged.
std::uint64_t take_blocks(std::string_view& bytes, std::size_t margin, const std::function<void(RankSummary)>& take) {
    std::uint64_t damaged = 0;
    while (bytes.size() > margin) {
        const std::size_t mark = bytes.find(block_mark);
        if (mark >= bytes.size() - margin) {
            bytes.remove_prefix(bytes.size() - margin);
            break;
        }
        bytes.remove_prefix(mark + block_mark.size());
        std::optional<RankSummary> rank = take_block(bytes);
        if (rank) take(std::move(*rank));
        damaged += rank ? 0 : 1;
    }
    return damaged;
}

}  // namespace

std::uint64_t parse_summary(std::string_view bytes, const std::function<void(RankSummary)>& take) {
    check_heading(bytes);
    return take_blocks(bytes, 0, take);
}

std::uint64_t read_summary(const std::string& path, const std::function<void(RankSummary)>& take) {
    constexpr std::uint64_t largest_file = std::uint64_t{16} << 30;
    const support::Descriptor file = support::open_file(path, O_RDONLY | O_NONBLOCK);
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) throw std::runtime_error(path + " is no file");
    if (static_cast<std::uint64_t>(status.st_size) > largest_file)
        throw std::runtime_error(path + " is larger than 16 GiB, which no summary is");
    // In pieces, so that neither a large job nor a large file of something else takes much memory.
    constexpr std::uint64_t margin = largest_block + block_mark.size();
    const auto size = static_cast<std::uint64_t>(status.st_size);
    std::string piece;
    std::uint64_t damaged = 0;
    try {
        for (std::uint64_t offset = 0;;) {
            piece.resize(std::min(size - offset, 3 * margin));
            piece.resize(support::read_at(file.get(), piece.data(), piece.size(), offset));
            if (offset == 0) check_heading(piece);
            // No more than that lies between two blocks, so the rest is of something else.
            if (offset > 0 && piece.find(block_mark) == std::string::npos) return damaged;
            const bool is_last = piece.size() < 3 * margin;
            std::string_view rest = piece;
            damaged += take_blocks(rest, is_last ? 0 : margin, take);
            if (is_last) return damaged;
            offset += piece.size() - rest.size();
        }
    } catch (const std::runtime_error& failure) {
        throw std::runtime_error(path + " " + failure.what());
    }
}

}  // namespace otf2writer
