#include "otf2writer/library_variables.hpp"

#include <algorithm>
#include <charconv>

namespace otf2writer {
namespace {

void append_escaped(std::string_view text, bool is_name, std::string& words) {
    constexpr std::string_view digits = "0123456789ABCDEF";
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        if (byte > ' ' && byte < 0x7f && letter != '%' && (letter != '=' || !is_name)) {
            words += letter;
        } else {
            words += {'%', digits[byte >> 4], digits[byte & 0xf]};
        }
    }
}

std::string unescaped(std::string_view text) {
    std::string plain;
    for (std::size_t at = 0; at < text.size(); ++at) {
        unsigned char byte = 0;
        const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                               std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ptr == &text[at + 1] + 2;
        plain += is_escape ? static_cast<char>(byte) : text[at];
        if (is_escape) at += 2;
    }
    return plain;
}

}  // namespace

std::string to_words(const std::vector<NamedValue>& list) {
    std::string words;
    for (const auto& [name, value] : list) {
        if (!words.empty()) words += ' ';
        append_escaped(name, true, words);
        if (!value.empty()) words += '=';
        append_escaped(value, false, words);
    }
    return words;
}

std::vector<NamedValue> from_words(std::string_view words) {
    std::vector<NamedValue> list;
    while (!words.empty()) {
        const std::string_view word = words.substr(0, words.find(' '));
        words.remove_prefix(std::min(word.size() + 1, words.size()));
        const std::string_view name = word.substr(0, word.find('='));
        if (!name.empty())
            list.push_back({unescaped(name), unescaped(word.substr(std::min(name.size() + 1, word.size())))});
    }
    return list;
}

}  // namespace otf2writer
