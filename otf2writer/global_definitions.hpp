#pragma once

#include <otf2/OTF2_GlobalDefWriter.h>

#include "otf2writer/catalog.hpp"

namespace otf2writer {

/// OTF2's id of the catalog's first group.
inline constexpr std::uint32_t first_group_id = 1;

/// Writes the catalog in the order and shape that readers of Score-P's traces expect, adding to it the strings that
/// this takes. Every rank must have a `rank` definition and a location. Failures go to libotf2's error callback.
void write_catalog(Catalog& catalog, OTF2_GlobalDefWriter* writer);

}  // namespace otf2writer
