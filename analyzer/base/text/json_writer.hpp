// Writes JSON in the order of the calls. nlohmann::json formats the strings and numbers, but builds no document: that
// would hold an object for each cell of a communication matrix, and search all keys of an ordered object for each new
// one.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "analyzer/base/id.hpp"
#include "analyzer/base/ranking.hpp"
#include "analyzer/base/table.hpp"

namespace analyzer {

/// `json.key("a").value(1)` inside an object, and `json.value(1)` inside an array.
class JsonWriter {
public:
    /// The page has no room for the longest lists, so its JSON is abridged.
    explicit JsonWriter(bool is_abridged = false) : abridged(is_abridged) {}
    const bool abridged;

    JsonWriter& key(std::string_view name);

    /// `fill()` writes the members.
    template <class Fill>
    void object(Fill fill) {
        open('{');
        fill();
        close('}');
    }
    template <class Fill>
    void array(Fill fill) {
        open('[');
        fill();
        close(']');
    }

    /// Bytes that are not UTF-8 are replaced.
    void value(std::string_view text);
    /// Null unless it is finite.
    void value(double real);
    void null() { literal("null"); }

    template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
    void value(T whole) {
        if constexpr (std::is_same_v<T, bool>) {
            literal(whole ? "true" : "false");
        } else if constexpr (std::is_enum_v<T>) {
            literal(std::to_string(number(whole)));
        } else {
            literal(std::to_string(whole));
        }
    }

    template <class T>
    void values(const std::vector<T>& items) {
        array([&] {
            for (const T& item : items) value(item);
        });
    }

    /// In seconds.
    void time(std::optional<Duration> duration) { duration ? value(seconds(*duration)) : null(); }
    void times(const std::vector<Duration>& durations);

    /// An object from names to seconds.
    void shares(const std::vector<Share>& shares);

    /// An object from the first of each pair to its second.
    template <class Pairs>
    void pairs(const Pairs& all) {
        object([&] {
            for (const auto& [name, item] : all) key(name).value(item);
        });
    }
    /// An object from each item's `name` to an object whose members `fill(item)` writes.
    template <class Items, class Fill>
    void objects_by_name(const Items& items, Fill fill) {
        object([&] {
            for (const auto& item : items) key(item.name).object([&] { fill(item); });
        });
    }
    /// An array with an object for each item, whose members `fill(item)` writes.
    template <class Items, class Fill>
    void objects(const Items& items, Fill fill) {
        array([&] {
            for (const auto& item : items) object([&] { fill(item); });
        });
    }

    /// A row's columns from `first` on, into an object that is open.
    template <class Row>
    void members(const Table<Row>& table, const Row& row, std::size_t first = 0) {
        write_fields(table, &row, first);
    }
    /// An array with an object for each row.
    template <class Row>
    void rows(const Table<Row>& table, const std::vector<Row>& all) {
        objects(all, [&](const Row& row) { members(table, row); });
    }
    /// An object from each row's `name`, which is the first column, to its other columns.
    template <class Row>
    void rows_by_name(const Table<Row>& table, const std::vector<Row>& all) {
        objects_by_name(all, [&](const Row& row) { members(table, row, 1); });
    }

    /// The document, once its outermost value is closed.
    std::string finish() { return std::move(text_) + '\n'; }

private:
    void write_fields(const TableSchema& table, const void* row, std::size_t first);
    void open(char bracket);
    void close(char bracket);
    void literal(std::string_view text);
    void separate(bool on_new_line);

    std::string text_;
    std::vector<bool> spans_lines_;  // for each open bracket
    bool after_key_ = false;
};

}  // namespace analyzer
