// The calls on a set of files, together with the code that works for them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/analyses/contexts/sample_sums.hpp"
#include "analyzer/analyses/findings/search.hpp"
#include "analyzer/analyses/kernel/kernel.hpp"
#include "analyzer/core/profile/file_profile.hpp"

namespace analyzer {

/// The program's own frames of a stack, the outermost first.
using ProgramFrames = std::vector<const SourceLocation*>;

struct FileUse {
    /// A call path that uses the files.
    struct Caller {
        PathId path;
        ProgramFrames frames;
        double time;
    };

    std::vector<const FileRow*> rows;  // in the order of the ranks
    double time = 0;                   // in the calls, summed over the ranks
    std::vector<Caller> callers{};     // the few with the most time, the largest first

    // Much of the cost of I/O lies outside its system calls: in formatting and parsing, and in the runtime of a
    // language. Samples show that work.

    std::vector<const SampleSum*> samples{};
    double sampled = 0;
    std::map<std::string_view, double> activities{};  // such as "formatting numbers and text"
    /// The function that does both that work and the calls, for the largest part of the work.
    const SourceLocation* common_caller = nullptr;
};

/// A finding's title, message, advice and file, for what the use mostly spends its time on.
Finding explain(PatternSearch& search, const FileProfile& files, const FileUse& use, const Blame& blame);

void find_costly_files(PatternSearch& search, const FileProfile& files, const SampleSums& samples,
                       const KernelResult& kernel);

}  // namespace analyzer
