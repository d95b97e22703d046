// The lines of the logs that tell what the program was doing when a finding was at its worst.
#pragma once

#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/core/logs/logs.hpp"

namespace analyzer {

/// A few lines of the text report, if there is a log.
void write_lines_beside(Page& page, const Trace& trace, const Logs& logs, RankId rank, Interval worst);
/// The key "logs", into an object that is open, if there is a log.
void write_lines_beside(JsonWriter& json, const Trace& trace, const Logs& logs, RankId rank, Interval worst);

}  // namespace analyzer
