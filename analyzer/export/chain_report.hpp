// The report of `mpianalyze chain`.
#pragma once

#include "analyzer/analyses/chain/chain.hpp"

namespace analyzer {

std::string chain_text(const Chain& chain);
std::string chain_json(const Chain& chain);

}  // namespace analyzer
