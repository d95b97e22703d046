#include "analyzer/core/replay/overlap.hpp"

#include <fmt/core.h>

#include <array>

#include "analyzer/core/replay/predict.hpp"

namespace analyzer {
namespace {

/// FILE:LINE may be that of a caller, since programs wrap MPI in functions of their own.
bool is_call_site(const Trace& trace, Symbols& symbols, PathId path, const std::string& name) {
    const auto is_there = [&](const SourceLocation* place) {
        return place->brief() == name ||
               (!place->file.empty() && fmt::format("/{}:{}", place->file, place->line).ends_with("/" + name)) ||
               fmt::format("{}:{}", place->file, place->line) == name;
    };
    const SourceLocation site = symbols.locate(path);
    return trace.region_of(path).name == name || symbols.call_site(path) == name || symbols.describe(path) == name ||
           is_there(&site) || std::ranges::any_of(symbols.stack(path).frames, is_there);
}

}  // namespace

bool has_nonblocking_form(const Region& region) {
    constexpr std::array blocking{"Send",  "Ssend",  "Bsend",    "Rsend",     "Recv",      "Mrecv",     "Barrier",
                                  "Bcast", "Reduce", "Gather",   "Scatter",   "Allreduce", "Allgather", "Alltoall",
                                  "Scan",  "Exscan", "Neighbor", "File_read", "File_write"};
    const std::string& name = region.name;
    if (region.kind != RegionKind::mpi || name.find("_init") != std::string::npos || name == "MPI_Reduce_local")
        return false;
    return std::ranges::any_of(blocking,
                               [&](const char* start) { return name.starts_with(std::string("MPI_") + start); });
}

OverlappedCalls::OverlappedCalls(const Trace& trace, Symbols& symbols, const std::vector<std::string>& call_sites)
    : trace_(trace), paths_(trace.paths.size()) {
    for (const std::string& name : call_sites) {
        bool found = false;
        for (PathId path{}; number(path) < paths_.size(); path = PathId{number(path) + 1}) {
            if (!has_nonblocking_form(trace.region_of(path)) || !is_call_site(trace, symbols, path, name)) continue;
            found = true;
            paths_[path] = 1;
            const std::string site = symbols.call_site(path);
            if (std::ranges::find(names_, site) == names_.end()) names_.push_back(site);
        }
        if (!found) throw UnknownCallSite(name);
    }
}

Time OverlappedCalls::completion(Timeline& timeline, StepIndex step) const {
    do {
        ++step;
    } while (step < timeline.size() && trace_.region_of(timeline.path(step)).kind != RegionKind::mpi);
    return timeline.begin_of(step);
}

}  // namespace analyzer
