// Finding CPython in this process, and its state for a thread.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "pmpi/python/layouts.hpp"
#include "pmpi/python/memory.hpp"

namespace pmpi::python {

/// An interpreter whose structures are known. It need not have been initialized.
struct Runtime {
    Layout layout{};
    Address state = 0;  // _PyRuntime
    Address code_type = 0;
    Address begin = 0;  // of its module
    Address end = 0;
    /// The module is a program that was linked with the interpreter, so not all of its code is the interpreter's.
    bool shares_module = false;
    Address evaluation_loop = 0;
    /// Neither needs the GIL.
    int (*is_initialized)() = nullptr;
    Address (*own_thread_state)() = nullptr;

    bool contains(Address address) const { return address >= begin && address < end; }
    bool operator==(const Runtime& other) const { return state == other.state && layout.minor == other.layout.minor; }
};

struct Search {
    std::optional<Runtime> runtime;
    std::string obstacle;  // why an interpreter that is there cannot be read
};

/// Looks through the loaded modules. It runs none of their code.
Search find_runtime();

/// What the thread states of that thread have as their id; 0 if that is not known.
std::uint64_t state_id(const Runtime& runtime, pid_t thread);

/// Whether this is the state of that thread, and Python code is running in it.
bool runs_in(const Runtime& runtime, CopiedMemory& memory, Address state, std::uint64_t id);

/// Such a state, or 0.
Address find_thread_state(const Runtime& runtime, CopiedMemory& memory, std::uint64_t id);

/// The thread's innermost frame, or 0.
template <class Memory>
Address innermost_frame(const Layout& layout, Memory& memory, Address state) {
    const Address frame = load(memory, state + layout.threads.frame);
    return frame != 0 && layout.has_cframes() ? load(memory, frame + layout.cframe.frame) : frame;
}

}  // namespace pmpi::python
