// The reports. Each renders what the subjects of the catalogue contribute, once Results::make_all has run.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "analyzer/analyses/compare/compare.hpp"
#include "analyzer/core/replay/predict.hpp"

namespace analyzer {

/// The leader makes these two. An abridged report lacks the communication matrix, and has only the first rows of the
/// plugins' tables.
std::string text_report(Results& results);
std::string json_report(Results& results, bool abridged = false);

/// Collective, since its tables hold every message and wait. The leader writes the file.
void write_hdf5_report(Results& results, const std::string& path);

/// Collective. The leader hands the document to `write`, a piece at a time.
void export_perfetto(const Trace& trace, Symbols& symbols, const std::function<void(std::string_view)>& write);

std::string prediction_text(std::size_t ranks, bool complete, const Scenario& scenario, const Prediction& prediction);
std::string prediction_json(std::size_t ranks, bool complete, const Scenario& scenario, const Prediction& prediction);

std::string comparison_text(const Comparison& runs);
std::string comparison_json(const Comparison& runs);

std::string forecast_text(const Forecast& forecast);
std::string forecast_json(const Forecast& forecast);

}  // namespace analyzer
