#include "pmpi/python/source_line.hpp"

#include <bit>

#include "pmpi/python/line_table.hpp"

namespace pmpi::python {
namespace {

/// Anything longer is taken for a reading of freed memory.
constexpr std::size_t longest_text = 1 << 16, longest_line_table = 1 << 24;

void append_utf8(std::string& text, std::uint32_t point) {
    // Python keeps the bytes of a file's name that it cannot decode as these surrogates.
    constexpr std::uint32_t first_escape = 0xdc80, last_escape = 0xdcff;
    if (point == 0 || point > 0x10ffff) point = '?';
    if (point < 0x80 || (point >= first_escape && point <= last_escape))
        return text.push_back(static_cast<char>(point));
    const unsigned following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    text.push_back(static_cast<char>(0xff80U >> following | point >> 6 * following));
    for (unsigned left = following; left-- > 0;) text.push_back(static_cast<char>(0x80U | (point >> 6 * left & 0x3fU)));
}

template <class Memory>
std::optional<std::string> text_at(const Layout& layout, Memory& memory, Address object) {
    const Characters characters = characters_of(layout, memory, object);
    if (!std::has_single_bit(characters.width) || characters.count > longest_text) return std::nullopt;
    std::string text;
    for (std::size_t index = 0; index < characters.count; ++index) {
        std::uint32_t point = 0;
        if (!memory.copy(characters.address + index * characters.width, &point, characters.width)) return std::nullopt;
        append_utf8(text, point);
    }
    return text;
}

}  // namespace

template <class Memory>
std::optional<SourceLine> source_line(const Layout& layout, Memory& memory, Position position) {
    std::optional<std::string> function = text_at(layout, memory, load(memory, position.code + layout.code.name));
    std::optional<std::string> file = text_at(layout, memory, load(memory, position.code + layout.code.file));
    const Address lines = load(memory, position.code + layout.code.lines);
    const std::size_t size = load(memory, lines + object::length);
    if (!function || !file || size > longest_line_table) return std::nullopt;
    std::string table(size, '\0');
    if (!memory.copy(lines + object::bytes, table.data(), size)) return std::nullopt;
    const auto first = load<std::int32_t>(memory, position.code + layout.code.first_line);
    return SourceLine{std::move(*function), std::move(*file), static_cast<std::uint32_t>(std::max(first, 1)),
                      line_at(layout.minor, table, first, position.offset)};
}

template std::optional<SourceLine> source_line(const Layout&, OwnMemory&, Position);
template std::optional<SourceLine> source_line(const Layout&, CopiedMemory&, Position);

}  // namespace pmpi::python
