// Any bytes as the line table of a Python code object.
#include "pmpi/python/line_table.hpp"

#include <cstdlib>
#include <cstring>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    struct {
        std::int64_t offset;
        std::int32_t first_line;
    } position{};
    if (size < sizeof position) return 0;
    std::memcpy(&position, data, sizeof position);
    const std::string_view table(data + sizeof position, size - sizeof position);
    for (const int minor : {9, 10, 11}) {
        const std::uint32_t line = pmpi::python::line_at(minor, table, position.first_line, position.offset);
        if (line < 1 || line > INT32_MAX) std::abort();
    }
    return 0;
}
