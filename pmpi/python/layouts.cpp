#include "pmpi/python/layouts.hpp"

namespace pmpi::python {
namespace {

/// tests/programs/python_layout.c.in prints a row from a version's headers.
constexpr Layout layouts[] = {
    {.minor = 9,
     .threads = {.interpreters = 32, .next_interpreter = 0, .first = 8, .next = 8, .id = 176, .frame = 24},
     .frame = {.previous = 24, .code = 32, .instruction = 104},
     .code = {.file = 104, .first_line = 40, .lines = 120, .name = 112, .size = 176},
     .text = {.ascii = 48, .compact = 72}},
    {.minor = 10,
     .threads = {.interpreters = 32, .next_interpreter = 0, .first = 8, .next = 8, .id = 176, .frame = 24},
     .frame = {.previous = 24, .code = 32, .instruction = 96},
     .code = {.file = 104, .first_line = 40, .lines = 120, .name = 112, .size = 176},
     .text = {.ascii = 48, .compact = 72}},
    {.minor = 11,
     .threads = {.interpreters = 40, .next_interpreter = 0, .first = 16, .next = 8, .id = 160, .frame = 56},
     .cframe = {.frame = 8, .previous = 16},
     .frame = {.previous = 48, .code = 32, .instruction = 56, .entry = 68},
     .code = {.file = 112, .first_line = 72, .lines = 136, .name = 128, .size = 184, .first_traceable = 168},
     .text = {.ascii = 48, .compact = 72}},
    {.minor = 12,
     .threads = {.interpreters = 40, .next_interpreter = 0, .first = 72, .next = 8, .id = 144, .frame = 56},
     .cframe = {.frame = 0, .previous = 8},
     .frame = {.previous = 8, .code = 0, .instruction = 56, .entry = 70},
     .code = {.file = 112, .first_line = 68, .lines = 136, .name = 128, .size = 192, .first_traceable = 176},
     .text = {.ascii = 40, .compact = 56}},
    {.minor = 13,
     .threads = {.interpreters = 40, .next_interpreter = 64, .first = 72, .next = 168, .id = 200, .frame = 184},
     .frame = {.previous = 8, .code = 0, .instruction = 56, .entry = 70},
     .code = {.file = 112, .first_line = 68, .lines = 136, .name = 128, .size = 200, .first_traceable = 184},
     .text = {.ascii = 40, .compact = 56}},
    {.minor = 14,
     .threads = {.interpreters = 40, .next_interpreter = 64, .first = 72, .next = 192, .id = 224, .frame = 208},
     .frame = {.previous = 8, .code = 0, .instruction = 56, .entry = 74},
     .code = {.file = 112, .first_line = 68, .lines = 136, .name = 128, .size = 208, .first_traceable = 192},
     .text = {.ascii = 40, .compact = 56}},
};

}  // namespace

const Layout* layout_of(int minor) {
    for (const Layout& layout : layouts) {
        if (layout.minor == minor) return &layout;
    }
    return nullptr;
}

}  // namespace pmpi::python
