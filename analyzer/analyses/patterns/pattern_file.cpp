#include "analyzer/analyses/patterns/pattern_file.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace analyzer::patterns {
namespace {

constexpr std::array<std::string_view, 2> header_keys{"title", "advice"};

std::string from_utf16(std::string bytes) {
    std::string text(2 * bytes.size(), '\0');
    char* in = bytes.data();
    char* out = text.data();
    std::size_t in_left = bytes.size();
    std::size_t out_left = text.size();
    if (iconv_t converter = iconv_open("UTF-8", "UTF-16"); reinterpret_cast<std::intptr_t>(converter) != -1) {
        iconv(converter, &in, &in_left, &out, &out_left);
        iconv_close(converter);
    }
    text.resize(text.size() - out_left);
    if (in_left > 0)
        throw sql::Error("this is not valid UTF-16. Save it as UTF-8.", 1 + std::ranges::count(text, '\n'));
    return text;
}

/// The word before the colon of "title: Slow", in lower case; empty if the comment is not of that form.
std::string key_of_comment(std::string_view comment) {
    const std::size_t colon = comment.find(':');
    const std::string key = support::lower_case(support::trim(comment.substr(0, colon)));
    const bool is_word = key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
    return colon != std::string_view::npos && is_word ? key : "";
}

}  // namespace

std::string plain_text(std::string_view bytes) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
    const std::string whole = is_utf16 ? from_utf16(std::string(bytes)) : std::string(bytes);
    std::string text;
    for (std::size_t at = whole.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; at < whole.size(); ++at) {
        if (whole[at] != '\r') {
            text += whole[at];
        } else if (whole[at + 1] != '\n' && whole[at + 1] != '\r') {
            text += '\n';
        }
    }
    if (!text.ends_with('\n')) text += '\n';
    return text;
}

PatternText parse_pattern(std::string_view bytes) {
    PatternText pattern{.title = {}, .advice = {}, .sql = plain_text(bytes)};
    std::string_view header = std::string_view(pattern.sql).substr(0, sql::skip_comments(pattern.sql, 0));
    std::array<std::size_t, header_keys.size()> blamed_lines{1, 1};
    std::array<std::string, header_keys.size()> hints;
    bool advice_goes_on = false;
    for (std::size_t line = 1; !header.empty(); ++line) {
        const std::size_t end = std::min(header.find('\n'), header.size() - 1);
        std::string_view comment = support::trim(header.substr(0, end + 1));
        header.remove_prefix(end + 1);
        if (!comment.starts_with("--")) comment = {};
        comment = support::trim(comment.substr(std::min(comment.find_first_not_of('-'), comment.size())));
        const std::string key = key_of_comment(comment);
        const std::string_view value = key.empty() ? comment : support::trim(comment.substr(comment.find(':') + 1));
        advice_goes_on = key == "advice" || (advice_goes_on && key.empty() && !comment.empty());
        if (key == "title") {
            if (!pattern.title.empty()) throw sql::Error("a pattern has one title, and this is its second", line);
            pattern.title = value;
        } else if (advice_goes_on && !value.empty()) {
            pattern.advice.append(pattern.advice.empty() ? "" : " ").append(value);
        }
        const std::string_view meant = key.empty() ? "" : support::nearest(key, header_keys);
        for (std::size_t at = 0; at < header_keys.size(); ++at) {
            if (key != header_keys[at] && meant != header_keys[at]) continue;
            blamed_lines[at] = line;
            hints[at] = key == header_keys[at] ? "" : fmt::format(", not '{}'", key);
        }
    }
    if (pattern.title.empty())
        throw sql::Error("a pattern needs a line '-- title: TEXT' before its SELECT" + hints[0], blamed_lines[0]);
    if (pattern.advice.empty())
        throw sql::Error("a pattern needs a line '-- advice: TEXT' before its SELECT" + hints[1], blamed_lines[1]);
    return pattern;
}

}  // namespace analyzer::patterns
