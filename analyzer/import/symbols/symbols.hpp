// Names for code addresses and call paths.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "analyzer/import/symbols/module.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// What is not known is empty, or 0.
struct SourceLocation {
    std::string function;
    std::string file;
    std::uint32_t line = 0;
    std::string module;
    std::uint64_t address = 0;

    /// "solver.c:12", or "libsolver.so+0x1a2b" without debugging information.
    std::string brief() const;
};

/// Opens the recorded program's files when first asked about them. Only one thread may use it at a time.
/// Its results are text from the trace: pass them through support::printable on their way to a terminal.
class Symbols {
public:
    explicit Symbols(const Trace& trace);

    /// `address` is a code address, as call sites and samples have.
    const SourceLocation& locate(StringId address);

    /// The function at a code address, or else its module. Other text is a name already. Faster than `locate`.
    const std::string& function_at(StringId address);

    /// The call site of an MPI call and of the code that leads up to it; else where the region is defined.
    SourceLocation locate(PathId path);

    /// "MPI_Recv at solver.c:12 in exchange", for that call and the code that leads up to it. Empty for other paths.
    std::string call_site(PathId path);

    /// For a sentence: the call site, "code before " and the call site, or "solve (solver.c:40)".
    std::string describe(PathId path);

    /// Gives their names to the regions that a trace knows only by address.
    void name_regions(Definitions& definitions);

    /// Those that regions name, and those of the addresses that were located so far.
    std::set<std::string> source_files() const;

    /// Tells of the files that were needed so far and could not be used.
    void report_problems(Anomalies& anomalies) const;

private:
    Module* module_of(StringId address, SourceLocation& location);

    const Trace& trace_;
    Modules modules_;
    std::map<StringId, SourceLocation> locations_;
    std::map<StringId, std::string> functions_;
};

}  // namespace analyzer
