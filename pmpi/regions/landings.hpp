#pragma once

#include "pmpi/core/code_map.hpp"

namespace pmpi {

/// From now on, the instrumented functions that an exception or longjmp ends are left at that moment, and not only
/// found to be over at the thread's next event. Call it again for libraries that are loaded later.
void intercept_landings(CodeMap& code);

}  // namespace pmpi
