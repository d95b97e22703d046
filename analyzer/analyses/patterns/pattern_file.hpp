// A pattern as a user writes it: a title and advice in comments, and then one SELECT.
#pragma once

#include <string>
#include <string_view>

#include "analyzer/analyses/sql/database.hpp"

namespace analyzer::patterns {

inline constexpr std::size_t most_file_bytes = std::size_t{1} << 20;

struct PatternText {
    std::string title;
    std::string advice;
    std::string sql;  // all of the file, so that its lines are the file's
};

/// Throws sql::Error.
PatternText parse_pattern(std::string_view bytes);

/// UTF-8 with a newline at the end of each line, from UTF-8 or from UTF-16 with a byte order mark, and from the line
/// ends of any system. Throws sql::Error.
std::string plain_text(std::string_view bytes);

}  // namespace analyzer::patterns
