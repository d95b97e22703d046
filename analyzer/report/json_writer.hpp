// Writes JSON in the order of the calls, and keeps the JSON library out of every other file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "analyzer/model/ids.hpp"

namespace analyzer {

struct Share;
struct Sum;

/// `json.key("a").value(1)` inside an object, and `json.value(1)` inside an array.
class JsonWriter {
public:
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
    void time(Duration duration) { value(seconds(duration)); }
    void times(const std::vector<Duration>& durations);
    /// The members "total" and "per_rank", into an object that is open.
    void sum_members(const Sum& sum);
    /// An object from names to seconds.
    void shares(const std::vector<Share>& shares);

    /// The document, once its outermost value is closed.
    std::string finish() { return std::move(text_) + '\n'; }

private:
    void open(char bracket);
    void close(char bracket);
    void literal(std::string_view text);
    void separate(bool on_new_line);

    std::string text_;
    std::vector<bool> spans_lines_;  // for each open bracket
    bool after_key_ = false;
};

}  // namespace analyzer
