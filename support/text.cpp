#include "support/text.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <numeric>

namespace support {
namespace {

constexpr std::string_view spaces = " \t\r\n";

struct Unit {
    std::initializer_list<std::string_view> names;
    double factor;
};

/// A number that is not negative, times its unit, rounded.
std::optional<std::int64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
    text = trim(text);
    if (text.starts_with('+')) text.remove_prefix(1);
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc()) return std::nullopt;
    const std::string name = lower_case(trim(text.substr(end - text.data())));
    for (const Unit& unit : units) {
        if (std::find(unit.names.begin(), unit.names.end(), name) == unit.names.end()) continue;
        const double value = number * unit.factor;
        if (value >= 0 && value < 9e18) return std::llround(value);
    }
    return std::nullopt;
}

/// Swapping two neighbours is one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (std::size_t i = 1; i <= a.size(); ++i) {
        older.swap(old);
        old.swap(row);
        row[0] = i;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            row[j] = std::min({old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1), old[j] + 1, row[j - 1] + 1});
            const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
            if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
        }
    }
    return row.back();
}

/// A first word that both have, such as "mpirecord_", does not make them alike.
bool is_near(std::string_view a, std::string_view b, std::size_t edits) {
    if (const std::size_t stem = a.find('_') + 1; a.substr(0, stem) == b.substr(0, stem)) {
        a.remove_prefix(stem);
        b.remove_prefix(stem);
    }
    if (a.size() > b.size()) std::swap(a, b);
    return 3 * edits <= b.size() || (a.size() >= 3 && b.starts_with(a));
}

/// The length of the character at the start of `text`, or 0 if it is invalid or acts on a terminal.
std::size_t printable_length(std::string_view text) {
    const auto first = static_cast<unsigned char>(text[0]);
    if (first < 0x80) return first >= 0x20 && first != 0x7f ? 1 : 0;
    if (first < 0xc2 || first > 0xf4) return 0;
    const std::size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (text.size() < length) return 0;
    std::uint32_t code = first & (0x7fU >> length);
    for (std::size_t i = 1; i < length; ++i) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    const std::uint32_t smallest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < smallest || code > 0x10ffff || surrogate || reorders ? 0 : length;
}

}  // namespace

std::string_view trim(std::string_view text) {
    const std::size_t first = text.find_first_not_of(spaces);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

std::string lower_case(std::string_view text) {
    std::string result(text);
    for (char& letter : result) {
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    return result;
}

std::string base_name(std::string_view path) {
    return std::string(path.substr(path.rfind('/') + 1));
}

std::string environment_variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::vector<std::string> split_list(std::string_view text) {
    std::vector<std::string> items;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find_first_of(",; \t\r\n"), text.size());
        if (end > 0) items.emplace_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return items;
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
    return parse_quantity(text, {{{"", "b"}, 1},
                                 {{"k", "kb", "kib"}, 0x1p10},
                                 {{"m", "mb", "mib"}, 0x1p20},
                                 {{"g", "gb", "gib"}, 0x1p30},
                                 {{"t", "tb", "tib"}, 0x1p40}});
}

std::optional<std::int64_t> parse_duration(std::string_view text) {
    return parse_quantity(text, {{{"ns"}, 1},
                                 {{"us", "\u00b5s", "\u03bcs", "usec"}, 1e3},
                                 {{"ms", "msec"}, 1e6},
                                 {{"", "s", "sec", "second", "seconds"}, 1e9},
                                 {{"m", "min", "minute", "minutes"}, 60e9},
                                 {{"h", "hour", "hours"}, 3600e9},
                                 {{"d", "day", "days"}, 86400e9}});
}

std::optional<bool> parse_switch(std::string_view text) {
    const std::string word = lower_case(trim(text));
    if (word == "1" || word == "yes" || word == "on" || word == "true") return true;
    if (word == "0" || word == "no" || word == "off" || word == "false") return false;
    return std::nullopt;
}

std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates) {
    constexpr std::size_t longest_compared = 256;
    const std::string wanted = lower_case(word.substr(0, longest_compared));
    std::string_view best;
    std::size_t fewest = SIZE_MAX;
    for (const std::string_view candidate : candidates) {
        const std::string name = lower_case(candidate);
        const std::size_t edits = edit_distance(wanted, name);
        if (edits < fewest && is_near(wanted, name, edits)) {
            fewest = edits;
            best = candidate;
        }
    }
    return best;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> candidates, std::string_view before,
                       std::string_view after) {
    const std::string_view name = nearest(word, candidates);
    return name.empty() ? "" : std::string(before).append(name).append(after);
}

std::string printable(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string result;
    while (!text.empty()) {
        const std::size_t length = printable_length(text);
        const auto byte = static_cast<unsigned char>(text[0]);
        if (length == 0) result += {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
        result += text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return result;
}

std::string shell_word(std::string_view text) {
    constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-./:,@%=";
    if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
    std::string word = "'";
    for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    return word + "'";
}

}  // namespace support
