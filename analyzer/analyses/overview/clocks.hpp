// The part of the reports that is about clocks.
#pragma once

#include "analyzer/core/clocks/clocks.hpp"

#include "analyzer/base/text/wording.hpp"

namespace analyzer {

/// Nothing if all ranks share a clock and no time was changed.
void write_clocks(Page& page, const Clocks& clocks);

}  // namespace analyzer
