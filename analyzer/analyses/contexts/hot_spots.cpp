#include "analyzer/analyses/contexts/hot_spots.hpp"
#include "analyzer/model/processes.hpp"

#include <fmt/core.h>

#include "analyzer/analyses/findings/finding.hpp"
#include "analyzer/core/profile/file_profile.hpp"

namespace analyzer {
namespace {

using Kind = CallTree::Kind;

/// Parts of the critical path: to be listed at all, to be in the text, and to earn advice on a library.
constexpr double least_listed = 0.01;
constexpr double least_in_text = 0.05;
constexpr double least_for_advice = 0.05;
constexpr std::size_t most_listed = 20;
constexpr std::size_t most_in_text = 4;
/// A rank runs some code if it has this part of the time that the busiest has there.
constexpr double least_share_of_busiest = 0.1;

/// `only` says that the other ranks have no time there at all.
std::string ranks_text(const std::vector<RankId>& ranks, std::size_t count, bool only) {
    if (count == 1 || ranks.empty()) return "";
    if (ranks.size() == count) return count == 2 ? ", on both ranks" : ", on all ranks";
    return (only ? ", on " : ", mostly on ") + name_ranks(ranks);
}

/// The kernel's time has no samples, but the gaps that it leaves among them may lie in one branch.
std::string near_kernel_text(const ContextProfile& contexts, const std::vector<Branch>& branches) {
    constexpr double least_share = 0.6;
    constexpr double fewest_missed = 10;
    const IdVector<FrameId, std::uint32_t> owners = branch_of_nodes(contexts.tree, branches);
    std::map<std::uint32_t, double> missed;
    double all = 0;
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        if (!piece.samples) continue;
        missed[owners[piece.node]] += static_cast<double>(piece.samples->missed);
        all += static_cast<double>(piece.samples->missed);
    }
    for (const auto& [branch, count] : missed) {
        if (branch != no_branch && count >= std::max(fewest_missed, least_share * all))
            return " It lies mostly between samples of " + contexts.name_of(branches[branch]) + ".";
    }
    return "";
}

std::string state_text(const std::string& state) {
    static const std::map<std::string_view, const char*> words{
        {preempted_state, "preempted: ready to run, while something else had the core"},
        {asleep_state, "asleep: waiting for I/O, a lock or a timer"},
        {kernel_state, "in the kernel, for system calls and page faults, which samples do not reach"},
        {spinning_state, "spinning in the OpenMP runtime, while it waits for other threads"},
        {"(device idle)", "on a GPU, from a launch until its kernel or copy starts"},
        {"(recorder)", "in the recorder, which writes out its events"},
        {unsampled_state, "outside MPI, in code of which there are no samples"}};
    const auto found = words.find(state);
    return found == words.end() ? state : found->second;
}

/// Adds the time by rank of the branches that are mostly measured and not sampled, such as MPI calls.
void add_measured_times(const Profile& profile, const ContextProfile& contexts, const std::vector<Branch>& branches,
                        std::vector<IdVector<RankId, double>>& by_rank) {
    const IdVector<FrameId, std::uint32_t> owners = branch_of_nodes(contexts.tree, branches);
    std::map<PathId, std::uint32_t> branch_of_path;
    std::vector<double> measured(branches.size());
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        const std::uint32_t branch = owners[piece.node];
        if (piece.samples || branch == no_branch || contexts.tree[branches[branch].nodes[0]].kind == Kind::state)
            continue;
        branch_of_path[piece.path] = branch;
        measured[branch] += piece.on_path;
    }
    std::erase_if(branch_of_path,
                  [&](const auto& one) { return 2 * measured[one.second] < branches[one.second].time; });
    for (const ProfileRow& row : profile.rows) {
        if (const auto found = branch_of_path.find(row.path); found != branch_of_path.end())
            by_rank[found->second][row.rank] += seconds(row.time - row.waiting);
    }
}

std::vector<std::string> advise_on_libraries(const ContextProfile& contexts) {
    using Entry = std::pair<std::string, std::string>;  // a function and its module
    std::map<const Library*, std::map<Entry, double>> times;
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        const SourceLocation* entry = nullptr;
        for (FrameId node = piece.node; contexts.details[node].code && contexts.details[node].code->library;
             node = contexts.tree[node].parent) {
            const SourceLocation* code = contexts.details[node].code;
            if (code->library->serves_io) continue;  // the finding on its files has the advice
            if (!code->library->advice.empty() && (node == piece.node || !code->library->advice_is_for_own_code))
                entry = code;
        }
        if (entry) times[entry->library][{entry->function, entry->module_name()}] += piece.on_path;
    }
    std::vector<std::string> advice;
    for (const auto& [library, entries] : times) {
        double sum = 0;
        for (const auto& [entry, time] : entries) sum += time;
        if (sum <= least_for_advice * contexts.tree.time_in_code(contexts.on_path)) continue;
        const auto& [function, module] =
            std::ranges::max_element(entries, {}, [](const auto& one) { return one.second; })->first;
        const std::string entry =
            function.empty() || module.empty() ? "" : fmt::format(", above all in {} of {}", function, module);
        advice.push_back(fmt::format("{} of the {} is in {}{}. {}", percent_text(sum, contexts.whole.length),
                                     contexts.whole.name, library->name, entry, library->advice));
    }
    return advice;
}

/// A phase with nearly all of the time has given way to its parts, and is still what its user knows.
std::string trunk_text(const ContextProfile& contexts, const std::vector<Branch>& branches) {
    for (const FrameId node : trunk_of(contexts.tree, contexts.on_path)) {
        if (!contexts.tree[node].is_phase) continue;
        if (!branches.empty() && branches[0].nodes[0] == node) break;
        const Branch phase{{node}, false, 0};
        return fmt::format("{} of the {} is inside {}{}.", percent_text(contexts.on_path[node], contexts.whole.length),
                           contexts.whole.short_name, contexts.name_of(phase), contexts.caller_text(phase));
    }
    return "";
}

/// A sentence on the files that the branch reads and writes, or nothing.
std::string files_text(const Trace& trace, const FileProfile& files, const ContextProfile& contexts,
                       const Branch& branch) {
    if (files.rows.empty()) return "";
    const IdVector<FrameId, std::uint32_t> owners = branch_of_nodes(contexts.tree, {branch});
    std::vector<PathId> paths;
    for (const ContextProfile::Piece& piece : contexts.pieces) {
        if (owners[piece.node] != no_branch && contexts.tree[piece.node].kind == Kind::call)
            paths.push_back(piece.path);
    }
    std::ranges::sort(paths);
    return describe_transfers(trace, files, paths);
}

HotSpots find_hot_spots(const Trace& trace, const Profile& profile, const CriticalPath& path,
                        const ContextProfile& contexts, const FileProfile& files) {
    const std::vector<Branch> branches = hot_branches(contexts, seconds(path.interval.length()));
    std::vector<IdVector<RankId, double>> by_rank = contexts.time_by_rank(trace, path.interval, branches);
    add_measured_times(profile, contexts, branches, by_rank);
    return describe_hot_spots(trace, files, contexts, branches, by_rank);
}

void write_hot_spots(Page& page, const Summary& summary, const HotSpots& spots, const Findings& findings) {
    const double length = seconds(summary.critical_path.interval.length());
    // The time of a job that hung went to the deadlock.
    if (!findings.list.empty() && findings.list[0].kind == "deadlock") return;
    list_hot_spots(page,
                   fmt::format("Where the time goes: the {} of the critical path, callees included", time_text(length)),
                   spots, length, length);
}

void write_hot_spots(JsonWriter& json, const ContextProfile& contexts, const HotSpots& spots) {
    json.key("hot_spots").objects(spots.list, [&](const HotSpot& spot) {
        json.key("function").value(spot.function);
        json.key("module").value(spot.module);
        json.key("time").value(spot.time);
        json.key("ranks").values(spot.ranks);
        json.key("description").value(spot.description);
        write_stack(json, spot.stack);
    });
    json.key("library_advice").values(spots.advice);
    json.key("stacks").object([&] {
        json.key("samples").value(contexts.samples);
        json.key("complete").value(contexts.complete_samples);
    });
}

const Table<HotSpot> hot_spots_table(
    "hot_spots", "Each of the calling contexts that hold most of the critical path. They do not overlap.",
    {{"function", &HotSpot::function, Unit::text, "Its innermost function, or a state in brackets"},
     {"module", &HotSpot::module, Unit::text, "The program or library of that function"},
     {"time", &HotSpot::time, Unit::seconds, "Time on the critical path, callees included"},
     {"description", &HotSpot::description, Unit::text, "The report's words on it"}});

void write_hot_spots(TableSink& sink, const HotSpots& spots) {
    sink.write(hot_spots_table, spots.list);
}

}  // namespace

std::vector<Branch> hot_branches(const ContextProfile& contexts, double length) {
    std::vector<Branch> branches = choose_branches(contexts.tree, contexts.on_path, contexts.on_path);
    std::erase_if(branches, [&](const Branch& one) { return one.time < least_listed * length; });
    branches.resize(std::min(branches.size(), most_listed));
    return branches;
}

HotSpots describe_hot_spots(const Trace& trace, const FileProfile& files, const ContextProfile& contexts,
                            const std::vector<Branch>& branches, const std::vector<IdVector<RankId, double>>& by_rank) {
    HotSpots spots{{}, advise_on_libraries(contexts), trunk_text(contexts, branches), ""};
    for (std::size_t at = 0; at < branches.size(); ++at) {
        const Branch& branch = branches[at];
        const CallTree::Node& node = contexts.tree[branch.nodes[0]];
        const std::size_t ranks_in_all = by_rank[at].size();
        const double most = std::ranges::max(by_rank[at]);
        std::vector<RankId> ranks;
        for (std::uint32_t rank = 0; rank < ranks_in_all; ++rank) {
            if (by_rank[at][RankId{rank}] > least_share_of_busiest * most) ranks.push_back(RankId{rank});
        }
        std::vector<SourceLocation> stack = contexts.stack_of(branch);
        const std::string name = node.kind == Kind::state ? state_text(node.function) : contexts.name_of(branch);
        const std::size_t idle = std::ranges::count(by_rank[at], 0.0);
        const std::string details = node.function == kernel_state
                                        ? near_kernel_text(contexts, branches)
                                        : contexts.underneath_text(branch) + files_text(trace, files, contexts, branch);
        const std::string description = fmt::format(
            "{}{}{}{}{}{}", branch.own_code_only && node.kind == Kind::program ? "the own code of " : "", name,
            contexts.caller_text(branch), ranks_text(ranks, ranks_in_all, idle + ranks.size() == ranks_in_all),
            details.empty() ? "" : ".", details);
        const std::string module = stack[0].module;
        const SourceLocation* code = contexts.details[branch.nodes[0]].code;
        if (spots.nameless.empty() && at < most_in_text && node.kind == Kind::program && code->function.empty())
            spots.nameless = code->module_name();
        spots.list.push_back(
            {node.function, module, description, branch.time, std::move(ranks), std::move(stack),
             node.kind != Kind::state && (node.kind != Kind::call || !has_mpi_ranks(trace.definitions))});
    }
    return spots;
}

void list_hot_spots(Page& page, std::string_view heading, const HotSpots& spots, double length, double listed) {
    const auto is_shown = [&](const HotSpot& spot) { return spot.time >= least_in_text * length; };
    if (std::ranges::none_of(spots.list, [&](const HotSpot& spot) { return spot.is_code && is_shown(spot); })) return;
    page.heading(heading);
    double rest = listed;
    for (const HotSpot& spot : first_few(spots.list, most_in_text)) {
        if (!is_shown(spot)) break;
        page.line(time_and_percent(spot.time, length), spot.description);
        rest -= spot.time;
    }
    if (rest >= least_listed / 2 * length) page.line(time_and_percent(rest, length), "is in smaller parts");
    if (!spots.trunk.empty()) page.line("  ", spots.trunk);
    for (const std::string& advice : spots.advice) page.line("  Try: ", advice);
    if (!spots.nameless.empty())
        page.line("  ", spots.nameless +
                            " is stripped. For names, install its debug package or record a build with symbols.");
}

void add_hot_spot_data(Catalogue& all) {
    all.add_json(write_hot_spots);
    all.add_tables({&hot_spots_table}, write_hot_spots);
}

SampledCauses find_sampled_causes(const Trace&, const Profile&, const CriticalPath&, const ContextProfile&);

void add_contexts(Catalogue& all) {
    all.stages.add(sum_samples);
    all.stages.add(profile_contexts, "naming call stacks");
    all.stages.add(find_sampled_causes);
    all.stages.add(find_hot_spots);
    all.add_text(write_hot_spots);
    add_hot_spot_data(all);
}

}  // namespace analyzer
