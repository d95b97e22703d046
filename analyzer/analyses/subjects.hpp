// Where an analysis begins.
#pragma once

#include <memory>
#include <string>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/model/settings.hpp"

namespace analyzer {

/// Of the core and of every subject.
const Catalogue& catalogue();

/// No stage runs until a result is asked for. The team must outlive the results.
std::unique_ptr<Results> begin_analysis(const Team& team, const std::string& anchor, const Settings& settings);

}  // namespace analyzer
