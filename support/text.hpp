// Reading what people type, and showing text that cannot be trusted.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace support {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

/// What follows the last slash.
std::string base_name(std::string_view path);
/// Empty if it is not set.
std::string environment_variable(const char* name);

/// Nothing unless the whole text is a number that the type can hold.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Splits at commas, semicolons and white space, and drops empty items.
std::vector<std::string> split_list(std::string_view text);

/// Bytes from "4096", "256M", "1.5 GiB" or "64kb". Every prefix is a power of 1024.
std::optional<std::uint64_t> parse_size(std::string_view text);

/// Nanoseconds from "200ms", "1.5 s", "10us" or "2min". A bare number is seconds.
std::optional<std::int64_t> parse_duration(std::string_view text);

/// From 1, 0, yes, no, on, off, true or false.
std::optional<bool> parse_switch(std::string_view text);

/// The candidate that `word` is most likely a misspelling or a short form of, ignoring letter case; empty if none is
/// near.
std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);
/// The nearest between `before` and `after`, or nothing at all.
std::string suggestion(std::string_view word, std::span<const std::string_view> candidates,
                       std::string_view before = " Did you mean ", std::string_view after = "?");

/// Valid UTF-8 that a terminal only displays: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);

/// One shell word that stands for `text`, quoted only if it has to be.
std::string shell_word(std::string_view text);

}  // namespace support
