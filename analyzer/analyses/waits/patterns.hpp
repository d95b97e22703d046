// The patterns that need only waits and their delay costs.
#pragma once

#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/core/endings/endings.hpp"

namespace analyzer {

void find_slow_node(PatternSearch& search);
void find_polling(PatternSearch& search);
void find_wrong_order(PatternSearch& search);
void find_serialization(PatternSearch& search);
void find_load_imbalance(PatternSearch& search);
void find_slow_calls(PatternSearch& search, const Endings& endings);

}  // namespace analyzer
