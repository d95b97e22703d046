// Tells what is wrong with a running job. docs/watch.md gives the rules.
#pragma once

#include "analyzer/apps/watch/job.hpp"

namespace analyzer::watch {

inline constexpr double default_hang_after = 3;

/// Flags ranks and adds to the job's alerts. `hang_after` is the seconds for which all ranks must have waited.
void diagnose(Job& job, double hang_after);

}  // namespace analyzer::watch
