// Where each version of CPython keeps what its frames are read from, in a 64-bit build with the GIL.
#pragma once

#include <cstdint>

namespace pmpi::python {

using Offset = std::uint64_t;

struct Layout {
    int minor;  // of Python 3

    /// From the runtime to a thread's innermost frame. From 3.13 on these may move between releases, and the table
    /// has the places in `_Py_DebugOffsets` at which the interpreter publishes them.
    struct Threads {
        Offset interpreters, next_interpreter, first, next;
        Offset id;     // the kernel's; before 3.11, the pthread_t
        Offset frame;  // in 3.11 and 3.12, the C frame that points to it
    } threads;

    /// In 3.11 and 3.12, each run of the evaluation loop has one of these on the native stack.
    struct CFrame {
        Offset frame, previous;
    } cframe = {};

    struct Frame {
        Offset previous, code;
        Offset instruction;  // a pointer; before 3.11, an index
        Offset entry = 0;    // in 3.11, whether native code called this frame; later, the frame's owner
    } frame;

    struct Code {
        Offset file, first_line, lines, name;
        Offset size;                 // from 3.11 on, the instructions start there
        Offset first_traceable = 0;  // the instruction before which a frame is still being set up
    } code;

    /// The sizes of a string's two headers.
    struct Text {
        Offset ascii, compact;
    } text;

    /// Whether one run of the evaluation loop can hold many frames, which are then not Python objects.
    bool has_inline_calls() const { return minor >= 11; }
    bool has_cframes() const { return minor == 11 || minor == 12; }
    /// Whether each run of the evaluation loop begins with a frame of its own on the native stack.
    bool has_entry_frames() const { return minor >= 12; }
    bool publishes_offsets() const { return minor >= 13; }
};

/// The same in all these versions.
namespace object {
constexpr Offset type = 8, length = 16, text_state = 32, bytes = 32, basic_size = 32;
}

/// Null for a version that is not known.
const Layout* layout_of(int minor);

}  // namespace pmpi::python
