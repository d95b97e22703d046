// The reports of predict, compare and scaling.
#pragma once

#include <string>

#include "analyzer/analyses/compare/compare.hpp"
#include "analyzer/analyses/compare/scaling.hpp"
#include "analyzer/core/replay/predict.hpp"

namespace analyzer {

std::string prediction_text(std::size_t ranks, bool complete, const Scenario& scenario, const Prediction& prediction);
std::string prediction_json(std::size_t ranks, bool complete, const Scenario& scenario, const Prediction& prediction);

std::string comparison_text(const Comparison& runs);
std::string comparison_json(const Comparison& runs);

std::string forecast_text(const Forecast& forecast);
std::string forecast_json(const Forecast& forecast);

}  // namespace analyzer
