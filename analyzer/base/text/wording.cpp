#include "analyzer/base/text/wording.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "support/text.hpp"

namespace analyzer {
namespace {

constexpr std::size_t page_width = 110;

std::string three_digits(double value, std::string_view unit) {
    const double size = std::abs(value);
    return fmt::format("{:.{}f} {}", value, size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2, unit);
}

/// Whether `text` starts with a unit of time.
bool is_unit(std::string_view text) {
    const std::string_view word = text.substr(0, text.find_first_of(" .,)"));
    return word == "s" || word == "ms" || word == "us" || word == "ns";
}

}  // namespace

std::string time_text(double seconds) {
    const double size = std::abs(seconds);
    if (size == 0) return "0 s";
    if (size >= 0.9995) return three_digits(seconds, "s");
    if (size >= 0.9995e-3) return three_digits(seconds * 1e3, "ms");
    return size >= 0.9995e-6 ? three_digits(seconds * 1e6, "us") : fmt::format("{:.0f} ns", seconds * 1e9);
}

std::string percent_text(double part, double whole) {
    const double percent = whole > 0 ? 100 * part / whole : 0;
    return fmt::format("{:.{}f}%", percent, percent >= 0.05 && percent < 0.95 ? 1 : 0);
}

std::string count_text(std::uint64_t count) {
    std::string text = std::to_string(count);
    for (std::size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, ",");
    return text;
}

std::string count_text(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

std::string size_text(double bytes) {
    constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    std::size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
    return unit == 0 ? fmt::format("{:.0f} B", bytes) : three_digits(bytes, units[unit]);
}

void Page::heading(std::string_view text) {
    if (!text_.empty()) text_ += '\n';
    line("", text);
}

void Page::line(std::string_view lead, std::string_view text) {
    std::string current = support::printable(lead);
    const std::size_t indent = std::min(current.size(), page_width / 2);
    const std::string safe = support::printable(text);
    std::string_view rest = safe;
    while (current.size() + rest.size() > page_width) {
        std::size_t cut = rest.rfind(' ', page_width - std::min(page_width, current.size()));
        // A number stays with its unit.
        if (cut != std::string_view::npos && cut > 0 && is_unit(rest.substr(cut + 1))) cut = rest.rfind(' ', cut - 1);
        if (cut == std::string_view::npos) cut = rest.find(' ');
        if (cut == std::string_view::npos) break;
        text_.append(current).append(rest.substr(0, cut)).append("\n");
        rest.remove_prefix(cut + 1);
        current.assign(indent, ' ');
    }
    text_.append(current).append(rest).append("\n");
}

std::string time_and_percent(double seconds, double whole) {
    return fmt::format("  {:>8} {:>5}  ", time_text(seconds), percent_text(seconds, whole));
}

}  // namespace analyzer
