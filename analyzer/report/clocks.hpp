// The part of the reports that is about clocks.
#pragma once

#include "analyzer/clocks/clocks.hpp"
#include "analyzer/report/json_writer.hpp"
#include "analyzer/report/wording.hpp"

namespace analyzer {

/// Nothing if all ranks share a clock and no time was changed.
void write_clocks(Page& page, const Clocks& clocks);

/// The member "clocks", into an object that is open.
void write_clocks(JsonWriter& json, const Clocks& clocks);

}  // namespace analyzer
