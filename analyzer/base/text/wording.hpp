// Numbers as people read them, and lines for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analyzer/base/ranking.hpp"

namespace analyzer {

/// Three digits and a unit: "1.25 s", "310 ms", "4.00 us".
std::string time_text(double seconds);
/// "12%", or "0.3%" below 1.
std::string percent_text(double part, double whole);
/// "1,234,567".
std::string count_text(std::uint64_t count);
/// "1 rank", "1,024 ranks".
std::string count_text(std::uint64_t count, std::string_view noun);
/// "512 B", "1.50 MiB".
std::string size_text(double bytes);

/// "  1.25 s   12%  ", to lead a line of a list.
std::string time_and_percent(double seconds, double whole);

/// Text for a terminal. What passes through here can hold no control characters.
class Page {
public:
    /// Starts a section, after an empty line.
    void heading(std::string_view text);
    /// `lead` and then `text`, which wraps at spaces to below its own start.
    void line(std::string_view lead, std::string_view text = {});

    /// Calls `write(item)` for the first `most` items, and counts the rest.
    template <class Items, class Write>
    void list(const Items& items, std::size_t most, Write write) {
        for (const auto& item : first_few(items, most)) write(item);
        if (items.size() > most) line("  ", "and " + std::to_string(items.size() - most) + " more, which --json lists");
    }

    const std::string& text() const { return text_; }

private:
    std::string text_;
};

}  // namespace analyzer
