// The trace in Chrome's JSON trace format, which Perfetto's viewer reads.
#pragma once

#include <functional>
#include <string_view>

#include "analyzer/import/symbols/symbols.hpp"

namespace analyzer {

/// Collective. The leader hands the document to `write`, a piece at a time.
void export_perfetto(const Trace& trace, Symbols& symbols, const std::function<void(std::string_view)>& write);

}  // namespace analyzer
