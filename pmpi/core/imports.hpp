#pragma once

#include <span>

#include "pmpi/core/code_map.hpp"

namespace pmpi {

struct Redirection {
    const char* name;
    void* replacement;
};

/// Has the modules that are loaded now call the replacements in place of the functions that they import by those
/// names. Unlike an export of libmpirecord.so, it costs a job that has no need of it nothing. The recorder's own
/// calls stay as they are.
void redirect_imports(CodeMap& code, std::span<const Redirection> redirections);

}  // namespace pmpi
