// The calls on a set of files, together with the code that works for them.
#pragma once

#include <map>
#include <set>
#include <span>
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
        std::vector<const Library*> libraries{};  // such as HDF5, through which it goes
    };

    std::vector<const FileRow*> rows;  // in the order of the ranks
    double time = 0;                   // in the calls, summed over the ranks
    std::vector<Caller> callers{};     // the few with the most time, the largest first

    // Much of the cost of I/O lies outside its system calls: in formatting and parsing, and in the runtime of a
    // language. Samples show that work.

    std::vector<const SampleSum*> samples{};
    double sampled = 0;
    std::map<const Library*, double> activities{};  // by LibraryWork::serves_io
    /// The function that does both that work and the calls, for the largest part of the work.
    const SourceLocation* common_caller = nullptr;
};

/// Samples in a library that the program's own code has called.
struct LibraryWork {
    const SampleSum* samples;
    ProgramFrames frames;
    const Library* serves_io;  // the outermost one that formats, parses or does I/O; or null
    bool is_taken = false;
};

/// Finds the samples that work for the calls on some files.
class LibraryWorkSearch {
public:
    LibraryWorkSearch(const Trace& trace, Symbols& symbols, const FileProfile& files, const SampleSums& samples);

    /// The name of the group in which a row is judged. All imports are one, whatever their files and callers.
    std::string group_of(const FileRow& row, const std::string& name) const {
        return imports_.contains(row.path) ? "<imports>" : name;
    }
    /// Completes uses that have their rows and their time.
    void add_to(std::span<FileUse> uses);
    /// No later use gets this one's work.
    void take(const FileUse& use);

private:
    void add_library_work(const SampleSum& sum);
    void find_callers(FileUse& use);

    Symbols& symbols_;
    std::vector<LibraryWork> work_;
    std::set<const Library*> make_calls_;  // so their work is for their own calls
    std::set<PathId> imports_;
};

/// A finding's title, message, advice and file, for what the use mostly spends its time on.
Finding explain(const Trace& trace, Symbols& symbols, const FileProfile& files, const FileUse& use, const Blame& blame);

void find_costly_files(PatternSearch& search, const FileProfile& files, const SampleSums& samples,
                       const KernelResult& kernel);

}  // namespace analyzer
