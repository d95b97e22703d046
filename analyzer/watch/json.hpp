#pragma once

#include <string>

#include "analyzer/watch/job.hpp"

namespace analyzer {
struct Analysis;
}

namespace analyzer::watch {

/// docs/watch.md describes the keys. With the analysis of the job's trace, the totals come from there.
std::string json_of(const Job& job, const Analysis* analysis);

/// The same document on one line.
std::string on_one_line(std::string_view json);

}  // namespace analyzer::watch
