#pragma once

#include <cstdint>
#include <vector>

#include "pmpi/python/runtime.hpp"
#include "pmpi/stacks/interpreter.hpp"

namespace pmpi::python {

/// A thread's Python frames. Both lists begin with the innermost.
struct PythonStack {
    /// A run of the evaluation loop.
    struct Evaluation {
        std::size_t end;  // of its lines
        Address anchor;   // within its native frame, or 0
    };

    std::vector<std::uint32_t> lines;  // from `Stacks::define`
    std::vector<Evaluation> evaluations;
    bool whole = true;
};

/// Puts Python's frames where the native stack has the evaluation loop, and takes out the interpreter's own. Of those,
/// only the ones stay in which the stack ends after native code has called them, as for an allocation.
/// A native stack that is not `complete` becomes so by Python's outer frames.
void interleave(const Runtime& runtime, const PythonStack& python, std::vector<Frame>& frames, bool& complete);

}  // namespace pmpi::python
