#include "otf2writer/names.hpp"

#include <array>
#include <charconv>

namespace otf2writer::names {

std::string CodeAddress::text() const {
    std::array<char, 16> digits{};
    char* end = std::to_chars(digits.begin(), digits.end(), address, 16).ptr;
    return module + "+0x" + std::string(digits.data(), end) + "#" + build_id;
}

std::optional<CodeAddress> CodeAddress::parse(std::string_view text) {
    const std::size_t plus = text.rfind("+0x");
    const std::size_t hash = text.rfind('#');
    if (plus == std::string_view::npos || hash == std::string_view::npos || hash < plus) return std::nullopt;
    CodeAddress result{std::string(text.substr(0, plus)), 0, std::string(text.substr(hash + 1))};
    const auto [end, error] = std::from_chars(&text[plus + 3], &text[hash], result.address, 16);
    if (error != std::errc() || end != &text[hash]) return std::nullopt;
    return result;
}

}  // namespace otf2writer::names
