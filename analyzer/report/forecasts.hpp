// The reports of predict, compare and scaling.
#pragma once

#include <string>

#include "analyzer/compare/compare.hpp"
#include "analyzer/compare/scaling.hpp"
#include "analyzer/predict/predict.hpp"

namespace analyzer {

std::string prediction_text(const Analysis& analysis, const Scenario& scenario, const Prediction& prediction);
std::string prediction_json(const Analysis& analysis, const Scenario& scenario, const Prediction& prediction);

std::string comparison_text(const Comparison& runs);
std::string comparison_json(const Comparison& runs);

std::string forecast_text(const Forecast& forecast);
std::string forecast_json(const Forecast& forecast);

}  // namespace analyzer
