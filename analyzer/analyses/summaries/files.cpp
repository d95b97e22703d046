// A summary's files, in the form that a trace's have.
#include "analyzer/analyses/files/file_use.hpp"
#include "analyzer/analyses/summaries/summaries.hpp"

namespace analyzer {

FileProfile profile_summed_files(const JobSummary& job, const SummaryCode& code) {
    constexpr std::array actions{FileAction::open,  FileAction::read,   FileAction::write, FileAction::sync,
                                 FileAction::close, FileAction::lookup, FileAction::change};
    FileProfile profile;
    std::map<StringId, FileTotal> totals;
    for (std::size_t at = 0; at < code.files.size(); ++at) {
        const otf2writer::RankSummary& rank = at < job.ranks.size() ? job.ranks[at] : job.others[at - job.ranks.size()];
        for (std::size_t index = 0; index < rank.files.size(); ++index) {
            const otf2writer::RankSummary::FileUse& use = rank.files[index];
            const auto [file, call] = code.files[at][index];
            const Region* function = call != none<PathId> ? &code.trace.region_of(call) : nullptr;
            const bool of_mpi = function != nullptr && function->kind == RegionKind::mpi;
            const FileRow& row = profile.rows.emplace_back(
                FileRow{static_cast<RankId>(rank.head.rank), file, call, actions.at(use.action),
                        of_mpi ? FileOperation::Layer::mpi : FileOperation::Layer::c_library, use.is_early != 0,
                        of_mpi && function->name.find("_all") != std::string::npos, false, use.count, use.bytes,
                        static_cast<Duration>(use.time)});
            totals.try_emplace(file, FileTotal{code.trace.definitions.strings[file]}).first->second.add(row);
            profile.all.add(row);
            if (row.is_early) profile.early.add(row);
        }
    }
    for (auto& [file, total] : totals) profile.files.push_back(std::move(total));
    std::ranges::sort(profile.files, {}, &FileTotal::path);
    sort_descending(profile.files, &FileTotal::time);
    return profile;
}

std::optional<Finding> explain_summed_files(const JobSummary& job, const SummaryCode& code, Symbols& symbols,
                                            const FileProfile& files, const SampleSums& samples) {
    std::map<std::pair<bool, std::string>, FileUse> uses;  // by function, and by file
    std::map<PathId, std::string> functions;
    constexpr std::size_t most_judged = 16;
    LibraryWorkSearch work(code.trace, symbols, files, samples);
    for (const FileRow& row : files.rows) {
        if (row.path == none<PathId>) continue;
        const auto [function, is_new] = functions.try_emplace(row.path);
        if (is_new) function->second = symbols.locate(row.path).name();
        for (FileUse* use : {&uses[{false, work.group_of(row, code.trace.definitions.strings[row.file])}],
                             &uses[{true, work.group_of(row, function->second)}]}) {
            use->rows.push_back(&row);
            use->time += seconds(row.time);
        }
    }
    if (uses.empty()) return std::nullopt;
    std::vector<FileUse> costliest;
    costliest.reserve(uses.size());
    for (auto& [name, use] : uses) costliest.push_back(std::move(use));
    sort_descending(costliest, &FileUse::time);
    costliest.resize(std::min(costliest.size(), most_judged));
    for (FileUse& use : costliest) {
        work.add_to({&use, 1});
        use.sampled *= job.divisor();
        for (auto& [activity, time] : use.activities) time *= job.divisor();
    }
    const FileUse& use =
        *std::ranges::max_element(costliest, {}, [](const FileUse& one) { return one.time + one.sampled; });
    Finding finding = explain(code.trace, symbols, files, use, {.own = use.time + use.sampled});
    finding.gain = use.sampled / job.divisor();
    finding.worst = {};
    return finding;
}

}  // namespace analyzer
