#pragma once

#include <string>

namespace naming {

/// "Pair::compute" from "_ZN4Pair7computeEii", and "mesh::refine" from Fortran's "__mesh_MOD_refine". A compiler's
/// copy or piece of a function has the name of that function. Other names stay as they are.
std::string readable_name(const std::string& symbol);

}  // namespace naming
