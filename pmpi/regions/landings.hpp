#pragma once

#include "pmpi/core/code_map.hpp"

namespace pmpi {

/// From now on, the instrumented functions that an exception or longjmp ends are left at that moment, and not only
/// found to be over at the thread's next event. Call it again for libraries that are loaded later.
void intercept_landings(CodeMap& code);

/// Whether instrumented code makes coroutines. Their stacks may be local arrays, so that a higher stack pointer does
/// not show that a function is over.
bool makes_contexts(CodeMap& code);

}  // namespace pmpi
