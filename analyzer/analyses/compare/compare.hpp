// What differs between two runs, and why.
#pragma once

#include <string>
#include <vector>

#include "analyzer/analyses/compare/run_summary.hpp"

namespace analyzer {

/// In seconds.
struct Difference {
    std::string name;
    double before = 0;
    double after = 0;

    double change() const { return after - before; }
};

/// The largest change first, up or down.
using Differences = std::vector<Difference>;

/// A run's time is its critical path, since what MPI_Init takes varies widely and is not the program's doing.
struct Comparison {
    RunSummary before;
    RunSummary after;
    double percent = 0;  // by which the new run is longer; infinite if only the old one is empty

    Differences regions{};  // on the critical path, so they add up to the change
    Differences functions{};
    Differences kernel{};  // empty unless both runs recorded the kernel
    Differences waits{};
    std::vector<SettingChange> settings{};  // of the MPI library
    std::string reason{};                   // a sentence on the largest cause; empty if the runs hardly differ
};

Comparison compare(RunSummary before, RunSummary after);

}  // namespace analyzer
