// The reports. Each renders what the subjects of the catalogue contribute, once Results::make_all has run.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "analyzer/analyses/compare/compare.hpp"
#include "analyzer/core/clocks/clocks.hpp"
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

/// Collective; the result is the leader's. A line for each sampled stack: its frames from the outermost, and a count.
std::string folded_stacks(Results& results);

/// Collective; the leader writes DIRECTORY/trace.otf2. The copy has the same definitions and the same events in the
/// same order, as far as they could be read. Its times are nanoseconds, and it has no clock offsets for a reader to
/// apply again. Returns how many records were of a kind that this libotf2 does not know, and are missing from it.
///
/// Throws, with one line for the user, if the directory holds a trace already or the copy fails.
std::uint64_t export_otf2(const Trace& trace, const Clocks& clocks, const std::string& directory);

std::string prediction_text(std::size_t ranks, bool complete, const Scenario& scenario, const Prediction& prediction);
std::string prediction_json(std::size_t ranks, bool complete, const Scenario& scenario, const Prediction& prediction);

std::string comparison_text(const Comparison& runs);
std::string comparison_json(const Comparison& runs);

std::string forecast_text(const Forecast& forecast);
std::string forecast_json(const Forecast& forecast);

}  // namespace analyzer
