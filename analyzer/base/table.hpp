// A result as a table. It is declared once, and the exports and the reference of outputs walk the declaration.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "analyzer/base/time.hpp"

namespace analyzer {

/// A column in seconds may hold a Duration, which is converted. A column without a unit has `Unit::other`.
enum class Unit : std::uint8_t { id, text, count, bytes, seconds, fraction, other };

/// An id that is none is -1, and an absent Duration is NaN.
using Cell = std::variant<std::string_view, std::int64_t, double, bool>;

/// A column of a table, without its row type.
struct Field {
    enum Type : std::uint8_t { integer, large_integer, real, text };

    const char* name;
    Type type;
    Unit unit = Unit::other;
    const char* meaning = "";
    char Field::*member = nullptr;  // really one of the row type, which `read` converts it back to
    Cell (*read)(const Field&, const void* row) = nullptr;
};

template <class Row>
struct FieldOf : Field {
    template <class T>
    FieldOf(const char* its_name, T Row::*its_member, Unit its_unit, const char* its_meaning)
        : Field{its_name,  type_of<T>(its_unit), its_unit, its_meaning, reinterpret_cast<char Field::*>(its_member),
                cell_of<T>} {}

private:
    template <class T>
    static Type type_of(Unit unit) {
        if (std::is_convertible_v<T, std::string_view>) return text;
        return std::is_floating_point_v<T> || unit == Unit::seconds ? real : sizeof(T) <= 4 ? integer : large_integer;
    }

    template <class T>
    static Cell cell_of(const Field& field, const void* row) {
        const T& value = static_cast<const Row*>(row)->*reinterpret_cast<T Row::*>(field.member);
        if constexpr (std::is_same_v<T, std::optional<Duration>>) {
            return value ? seconds(*value) : std::numeric_limits<double>::quiet_NaN();
        } else if constexpr (std::is_enum_v<T>) {
            return std::int64_t{static_cast<std::int32_t>(value)};
        } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
            return field.type == real ? Cell(seconds(value)) : Cell(static_cast<std::int64_t>(value));
        } else {
            return value;
        }
    }
};

/// The columns that say on which rank and when an event was. An instant has one column for both of its ends.
struct EventColumns {
    std::size_t rank, begin, end;
};

struct TableSchema {
    const char* name;
    const char* rows;  // a sentence on what has a row
    std::vector<Field> fields;
    std::optional<EventColumns> events{};  // of a table that is read by rank and time
};

template <class Row>
struct Table : TableSchema {
    Table(const char* its_name, const char* its_rows, std::initializer_list<FieldOf<Row>> its_fields)
        : TableSchema{its_name, its_rows, {its_fields.begin(), its_fields.end()}} {}
};

/// Where tables go. Every process is given each table, and only the leader reads its rows.
class TableSink {
public:
    using AddRow = std::function<void(const void* row)>;

    virtual ~TableSink() = default;

    /// `each_row(add)` calls `add(const Row&)` for each row, and may be run more than once. Where text has a fixed
    /// width, there is room for that of the rows and of `widest`.
    template <class Row, class EachRow>
    void stream(const Table<Row>& table, const EachRow& each_row, const Row& widest = {}) {
        take(table, &widest, [&](const AddRow& add) { each_row([&](const Row& row) { add(&row); }); });
    }
    template <class Row>
    void write(const Table<Row>& table, const std::vector<Row>& rows, const Row& widest = {}) {
        stream(
            table, [&](const auto& add) { std::for_each(rows.begin(), rows.end(), add); }, widest);
    }

private:
    virtual void take(const TableSchema& table, const void* widest,
                      const std::function<void(const AddRow&)>& each_row) = 0;
};

}  // namespace analyzer
