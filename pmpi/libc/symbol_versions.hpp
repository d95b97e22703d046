// On x86-64, glibc keeps older functions under a few of the names that are wrapped. Its first condition variables have
// another layout, so a module that uses them must not reach today's through a wrapper.
#pragma once

#include "pmpi/base/loaded_module.hpp"

namespace pmpi::libc {

/// Whether the loader would bind the import to such a function.
bool asks_for_older_function(const LoadedModule& module, const LoadedModule::Import& import);

/// As dlsym with RTLD_NEXT, which before glibc 2.36 finds the older function.
void* next_definition(const char* name);

}  // namespace pmpi::libc
