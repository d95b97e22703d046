// Finds the files whose use is worth a finding, and claims its time.
//
// Files whose names differ only in their numbers are judged together. What is left is judged by the function that makes
// the calls, which catches a loop over many names.
#include <set>

#include "analyzer/analyses/files/file_use.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_uses = 32;
constexpr std::size_t most_callers = 8;
/// Formatting or parsing counts for a file if its nearest caller in common with the file's calls is this few frames up.
constexpr std::size_t farthest_common_caller = 2;
/// A name that has less of its calls' time is one of many in a loop.
constexpr double least_share_of_calls = 0.25;
/// Some I/O is what a run is for, so requests of a good size have to cost more than other findings do.
constexpr double least_share_of_plain_io = 0.05;

ProgramFrames program_frames(const CallStack& stack) {
    ProgramFrames frames = stack.frames;
    std::erase_if(frames, [](const SourceLocation* frame) { return frame->library != nullptr; });
    return frames;
}

/// Those below the program's own code that exist to read and write, unlike the C library.
std::vector<const Library*> file_libraries(const CallStack& stack) {
    std::vector<const Library*> libraries;
    for (const SourceLocation* frame : stack.frames) {
        const Library* library = frame->library;
        if (library == nullptr) libraries.clear();
        if (library && library->serves_io && !library->function) libraries.push_back(library);
    }
    return libraries;
}

bool is_same_function(const SourceLocation* a, const SourceLocation* b) {
    return a->function == b->function && a->module == b->module && (!a->function.empty() || a->address == b->address);
}

/// How many frames the work shares with the call, if it is done for the call; or else 0.
std::size_t frames_in_common(const LibraryWork& work, const ProgramFrames& call) {
    const std::size_t shared = std::ranges::mismatch(work.frames, call, is_same_function).in1 - work.frames.begin();
    if (shared == 0) return 0;
    if (work.serves_io && work.serves_io->imports) return 1;
    if (shared == call.size() && shared == work.frames.size()) {
        const bool is_same_line = call.back()->line > 0 && call.back()->line == work.frames.back()->line;
        return work.serves_io || is_same_line ? shared : 0;
    }
    // All code has the outermost function in common.
    return work.serves_io && shared > 1 && call.size() - shared <= farthest_common_caller ? shared : 0;
}

class FileSearch {
public:
    FileSearch(PatternSearch& search, const FileProfile& files, const SampleSums& samples, const KernelResult& kernel)
        : search_(search), files_(files), work_(search.trace, search.symbols, files, samples) {
        for (const ProfileRow& row : search.profile.rows) {
            time_[key_of(row.rank, row.path)] += seconds(row.time);
            if (row.takes_part) work_time_[number(row.path)] += seconds(row.time - row.waiting);
        }
        for (const KernelLoss& loss : kernel.losses) {
            if (loss.state == KernelState::preempted) preempted_[key_of(loss.rank, loss.path)] += seconds(loss.time);
        }
    }

    /// Judges the rows that no finding has yet, in groups of the same name.
    template <class Name>
    void judge_by(Name name_of) {
        std::map<std::string, FileUse> groups;
        std::map<PathId, double> by_path;
        for (const FileRow& row : files_.rows) {
            if (row.path == none<PathId> || row.layer == FileOperation::Layer::beneath_mpi ||
                search_.trace.region_of(row.path).does != Does::file_io || explained_.contains(&row))
                continue;
            FileUse& use = groups[work_.group_of(row, name_of(row))];
            use.rows.push_back(&row);
            use.time += seconds(row.time);
            by_path[row.path] += seconds(row.time);
        }
        std::vector<FileUse> uses;
        uses.reserve(groups.size());
        for (auto& [name, use] : groups) {
            std::set<PathId> paths;
            double of_paths = 0;
            for (const FileRow* row : use.rows) of_paths += paths.insert(row->path).second ? by_path[row->path] : 0;
            if (use.time >= least_share_of_calls * of_paths) uses.push_back(std::move(use));
        }
        sort_descending(uses, &FileUse::time);
        uses.resize(std::min(uses.size(), most_uses));
        work_.add_to(uses);
        for (const FileUse& use : uses) judge(use);
    }

private:
    static std::uint64_t key_of(RankId rank, PathId path) { return joined(number(rank), number(path)); }

    Blame weigh(const FileUse& use) const {
        FlatMap<std::uint64_t, double> in_calls, in_code;
        for (const FileRow* row : use.rows) in_calls[key_of(row->rank, row->path)] += seconds(row->time);
        for (const SampleSum* sum : use.samples) in_code[number(sum->path)] += seconds(sum->time);
        const auto ratio = [](const double* part, const double* whole) {
            return part && whole && *whole > 0 ? std::min(1.0, *part / *whole) : 0;
        };
        // Preemption is no fault of the file's. Nor is the time between samples, in which the code may sleep.
        const auto share_of = [&](const ProfileRow& row) {
            const std::uint64_t key = key_of(row.rank, row.path);
            return ratio(in_calls.find(key), time_.find(key)) * (1 - ratio(preempted_.find(key), time_.find(key))) +
                   ratio(in_code.find(number(row.path)), work_time_.find(number(row.path)));
        };
        const std::vector<std::uint32_t> rows =
            search_.rows_where([&](const ProfileRow& row) { return share_of(row) > 0; });
        double own = 0;
        double on_path = 0;
        for (const std::uint32_t index : rows) {
            const ProfileRow& row = search_.row(index);
            own += share_of(row) * seconds(row.time - row.waiting);
            on_path += share_of(row) * seconds(row.on_path);
        }
        // I/O that the critical path does not bear out takes the place of waiting, and costs the run nothing.
        const double real = own > 0 ? std::min(1.0, on_path * search_.width() / own) : 0;
        return search_.weigh(rows, [&](const ProfileRow& row) {
            return RowCost{static_cast<Duration>(share_of(row) * row.delay.total()),
                           static_cast<Duration>(real * share_of(row) * (row.time - row.waiting))};
        });
    }

    void judge(const FileUse& use) {
        // At worst, all other ranks wait for all of it.
        if (!search_.matters((use.time + use.sampled) * search_.width())) return;
        const Blame blame = weigh(use);
        if (!search_.matters(blame.cost())) return;
        Finding finding = explain(search_.trace, search_.symbols, files_, use, blame);
        if (finding.variant.empty() && blame.cost() < least_share_of_plain_io * search_.rank_time()) return;
        search_.report(std::move(finding), blame);
        explained_.insert(use.rows.begin(), use.rows.end());
        work_.take(use);
    }

    PatternSearch& search_;
    const FileProfile& files_;
    FlatMap<std::uint64_t, double> time_, preempted_;  // by rank and path
    FlatMap<std::uint64_t, double> work_time_;         // by path
    LibraryWorkSearch work_;
    std::set<const FileRow*> explained_;
};

}  // namespace

LibraryWorkSearch::LibraryWorkSearch(const Trace& trace, Symbols& symbols, const FileProfile& files,
                                     const SampleSums& samples)
    : symbols_(symbols) {
    std::set<PathId> paths{none<PathId>};
    for (const FileRow& row : files.rows) {
        if (!paths.insert(row.path).second) continue;
        const std::vector<const Library*> libraries = file_libraries(symbols.stack(row.path));
        make_calls_.insert(libraries.begin(), libraries.end());
        if (!libraries.empty() && libraries[0]->imports) imports_.insert(row.path);
    }
    for (const SampleSum& sum : samples) {
        if (sum.time != 0 && trace.region_of(sum.path).does == Does::compute) add_library_work(sum);
    }
}

void LibraryWorkSearch::add_library_work(const SampleSum& sum) {
    const CallStack stack = symbols_.stack(sum.code);
    const Library* serves_io = nullptr;
    auto frame = stack.frames.rbegin();
    for (; frame != stack.frames.rend() && (*frame)->library; ++frame) {
        if ((*frame)->library->role != Library::Role::runtime) return;
        if ((*frame)->library->serves_io) serves_io = (*frame)->library;
    }
    if (frame != stack.frames.rbegin()) work_.push_back({&sum, program_frames(stack), serves_io});
}

void LibraryWorkSearch::find_callers(FileUse& use) {
    std::map<PathId, double> times;
    for (const FileRow* row : use.rows) times[row->path] += seconds(row->time);
    for (const auto& [path, time] : times) use.callers.push_back({path, {}, time});
    sort_descending(use.callers, &FileUse::Caller::time);
    use.callers.resize(std::min(use.callers.size(), most_callers));
    for (FileUse::Caller& caller : use.callers) {
        const CallStack stack = symbols_.stack(caller.path);
        caller.frames = program_frames(stack);
        caller.libraries = file_libraries(stack);
    }
}

/// Each piece of work goes to the use whose calls are nearest to it, and of those to the costliest.
void LibraryWorkSearch::add_to(std::span<FileUse> uses) {
    for (FileUse& use : uses) find_callers(use);
    std::map<std::pair<const FileUse*, std::string>, double> by_caller;
    std::map<const FileUse*, double> most;
    for (const LibraryWork& work : work_) {
        FileUse* nearest = nullptr;
        const SourceLocation* common = nullptr;
        std::size_t deepest = 0;
        for (FileUse& use : uses) {
            for (const FileUse::Caller& caller : use.callers) {
                if (make_calls_.contains(work.serves_io) && std::ranges::count(caller.libraries, work.serves_io) == 0)
                    continue;
                const std::size_t shared = work.is_taken ? 0 : frames_in_common(work, caller.frames);
                if (shared <= deepest) continue;
                deepest = shared;
                nearest = &use;
                common = caller.frames[shared - 1];
            }
        }
        if (!nearest) continue;
        const double time = seconds(work.samples->time);
        nearest->samples.push_back(work.samples);
        nearest->sampled += time;
        nearest->activities[work.serves_io] += time;
        if (const double sum = by_caller[{nearest, common->name()}] += time; sum > most[nearest]) {
            most[nearest] = sum;
            nearest->common_caller = common;
        }
    }
}

void LibraryWorkSearch::take(const FileUse& use) {
    const std::set<const SampleSum*> taken(use.samples.begin(), use.samples.end());
    for (LibraryWork& work : work_) work.is_taken |= taken.contains(work.samples);
}

void find_costly_files(PatternSearch& search, const FileProfile& files, const SampleSums& samples,
                       const KernelResult& kernel) {
    if (files.rows.empty()) return;
    FileSearch file_search(search, files, samples, kernel);
    file_search.judge_by([&](const FileRow& row) { return pattern_of(search.trace.definitions.strings[row.file]); });
    std::map<PathId, std::string> functions;
    file_search.judge_by([&](const FileRow& row) {
        const auto [place, is_new] = functions.try_emplace(row.path);
        if (is_new) place->second = search.symbols.locate(row.path).name();
        return place->second;
    });
}

}  // namespace analyzer
