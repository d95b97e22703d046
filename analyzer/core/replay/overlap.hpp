// The blocking calls that a scenario makes nonblocking.
#pragma once

#include <string>
#include <vector>

#include "analyzer/import/symbols/symbols.hpp"
#include "analyzer/model/timeline.hpp"

namespace analyzer {

/// Whether it is an MPI function that has a nonblocking form.
bool has_nonblocking_form(const Region& region);

class OverlappedCalls {
public:
    /// Throws UnknownCallSite.
    OverlappedCalls(const Trace& trace, Symbols& symbols, const std::vector<std::string>& call_sites);

    bool holds(PathId path) const { return paths_[path] != 0; }
    /// When the operation of that step has to be complete: at the thread's next MPI call, or else at its end.
    Time completion(Timeline& timeline, StepIndex step) const;
    /// The calls that were found, as the report names them.
    const std::vector<std::string>& names() const { return names_; }

private:
    const Trace& trace_;
    IdVector<PathId, char> paths_;
    std::vector<std::string> names_;
};

}  // namespace analyzer
