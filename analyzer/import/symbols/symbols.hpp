// Names for code addresses and call paths.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "analyzer/import/symbols/libraries.hpp"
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
    const Library* library = nullptr;  // of a frame that is not the program's own code

    /// "solver.c:12", or "libsolver.so+0x1a2b" without debugging information.
    std::string brief() const;
    /// The module's file name.
    std::string module_name() const;
    /// The function, or else "[libsolver.so]".
    std::string name() const;
};

/// Inlined functions are frames of their own. The C library's frames that start a program or a thread are left out.
struct CallStack {
    std::vector<const SourceLocation*> frames;  // the outermost first; Symbols owns them
    bool complete = false;                      // it reaches `main` or the start of its thread
};

/// Opens the recorded program's files when first asked about them. Only one thread may use it at a time.
/// Its results are text from the trace: pass them through support::printable on their way to a terminal.
class Symbols {
public:
    Symbols(const Trace& trace, Modules modules);

    /// `address` is a code address, as call sites and samples have.
    const SourceLocation& locate(StringId address);

    /// The function at a code address, or else its module. Other text is a name already. Faster than `locate`.
    const std::string& function_at(StringId address);

    /// A frame without a name has the address at which its function starts.
    CallStack stack(SampledCode code);
    /// That of an MPI call and of the code that leads up to it; without one, the functions that the trace enters.
    CallStack stack(PathId path);
    /// The instrumented functions that a path lies in.
    CallStack instrumented_stack(PathId path);

    /// The call site of an MPI call and of the code that leads up to it; else where the region is defined. A site in a
    /// library such as mpi4py, or in code without a name, gives way to the nearest caller that is neither.
    SourceLocation locate(PathId path);

    /// "MPI_Recv at solver.c:12 in exchange", for that call and the code that leads up to it. Empty for other paths.
    /// An offset in a module stands in for the line only where there is no name either, or where `exact` asks for it.
    std::string call_site(PathId path, bool exact = false);

    /// For a sentence: the call site, "code before " and the call site, or "solve (solver.c:40)". Where several call
    /// stacks lead to a site, it adds the caller that tells them apart.
    std::string describe(PathId path);

    /// Gives their names to the regions that a trace knows only by address.
    void name_regions(Definitions& definitions);

    /// Those that regions name, and those of the addresses that were located so far.
    std::set<std::string> source_files() const;

    const naming::KeptNames& kept() const { return modules_.kept(); }

    /// Tells of the files that were needed so far and could not be used.
    void report_problems(Anomalies& anomalies) const;

private:
    Module* module_of(StringId address, SourceLocation& location);
    /// The innermost first.
    const std::vector<SourceLocation>& frames_at(StringId address);
    std::span<const SourceLocation> frames_of(ContextId context);
    const SourceLocation* site_of(const CallPath& path);
    const std::string& telling_caller(PathId path);

    const Trace& trace_;
    Modules modules_;
    std::map<StringId, SourceLocation> locations_;
    std::map<StringId, std::string> functions_;
    std::unordered_map<StringId, std::vector<SourceLocation>> frames_;
    std::unordered_map<ContextId, SourceLocation> named_frames_;
    std::map<RegionId, SourceLocation> region_frames_;
    std::unordered_map<ContextId, const SourceLocation*> sites_;
    IdVector<PathId, std::string> telling_callers_;
};

}  // namespace analyzer
