#pragma once

#include <string>

#include "support/file.hpp"

namespace naming {

/// The binary with that build id or its separate debug file: from the system's packages, or else from the servers that
/// DEBUGINFOD_URLS names, if it is set. Empty if there is none. The caller still has to check what it got.
support::Descriptor open_by_build_id(const std::string& build_id);

}  // namespace naming
