#pragma once

#include <string>

#include "analyzer/apps/watch/job.hpp"

namespace analyzer {
class Results;
}

namespace analyzer::watch {

/// docs/watch.md describes the keys. With the results of the job's trace, the totals come from there.
std::string json_of(const Job& job, Results* results);

/// The same document on one line.
std::string on_one_line(std::string_view json);

}  // namespace analyzer::watch
