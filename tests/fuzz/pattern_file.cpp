// Any bytes as the file of a pattern, alone and after a good header.
#include "analyzer/analyses/patterns/pattern_file.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    const std::string bytes(data, size);
    for (const char* start : {"", "-- title: t\r\n-- advice: a", "\xFF\xFE"}) {
        try {
            const auto [title, advice, sql] = analyzer::patterns::parse_pattern(start + bytes);
            if (title.empty() || advice.empty() || (title + advice).find_first_of("\r\n") != std::string::npos ||
                sql.find('\r') != std::string::npos)
                std::abort();
        } catch (const analyzer::sql::Error& error) {
            if (error.line == 0 || error.line > size + 2) std::abort();
        }
    }
    return 0;
}
