// How a report names a branch of the call tree, and says what it does.
#include <fmt/core.h>

#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer {
namespace {

using Kind = CallTree::Kind;

/// Parts of a branch's time: what it mostly does, and what is worth a word.
constexpr double most_of_it = 0.5;
constexpr double worth_a_word = 0.25;

using Seconds = std::map<std::string, double>;

std::pair<std::string, double> largest_of(const Seconds& times) {
    const auto found = std::ranges::max_element(times, {}, &Seconds::value_type::second);
    return found == times.end() ? std::pair<std::string, double>() : std::pair(found->first, found->second);
}

/// "std::map::find" from "std::map<int, int>::find".
std::string without_template_arguments(const std::string& name) {
    std::string plain;
    int depth = 0;
    for (const char letter : name) {
        depth += letter == '<' && !plain.empty() && !plain.ends_with("operator") && !plain.ends_with('<') ? 1 : 0;
        if (depth == 0) plain += letter;
        depth -= letter == '>' && depth > 0 ? 1 : 0;
    }
    return plain;
}

struct Activity {
    std::string text;     // such as "in NumPy"; empty for the program's own code
    std::string entry{};  // the function through which the program enters the library, if it has a name
};

/// What a piece does below the program's own code. The outermost frame that says something decides.
Activity activity_of(const ContextProfile& contexts, FrameId node) {
    Activity activity;
    bool is_described = false;
    for (; node != CallTree::root && contexts.tree[node].kind != Kind::program; node = contexts.tree[node].parent) {
        const CallTree::Node& frame = contexts.tree[node];
        const SourceLocation* code = contexts.details[node].code;
        const Library* library = code ? code->library : nullptr;
        if (!code) {
            activity = {frame.function == asleep_state ? "asleep" : "in " + frame.function};
        } else if (library && (!library->does.empty() || frame.kind == Kind::numerical)) {
            activity = {library->does.empty() ? "in " + code->module_name() : std::string(library->does),
                        code->function};
            is_described = true;
        } else if (activity.text.empty() || (library && !is_described && !library->interprets)) {
            activity = {"in " + (library ? std::string(library->name) : code->module_name()), code->function};
        }
    }
    return activity;
}

/// A sentence on the main parts of a phase, or nothing if it has fewer than two.
std::string parts_text(const ContextProfile& contexts, const Branch& branch) {
    constexpr std::size_t most_parts = 3;
    constexpr double least_share_of_path = 0.05;
    if (branch.own_code_only) return "";
    const double length = contexts.whole.length;
    std::vector<Branch> parts = parts_of(contexts.tree, contexts.on_path, branch);
    std::erase_if(parts, [&](const Branch& part) { return part.time < least_share_of_path * length; });
    if (parts.size() < 2) return "";
    std::string text;
    for (const Branch& part : first_few(parts, most_parts)) {
        text += fmt::format("{}{}{} {}", text.empty() ? "" : ", ", part.own_code_only ? "the own code of " : "",
                            contexts.tree[part.nodes[0]].function, percent_text(part.time, length));
    }
    return fmt::format(" Its main parts, as shares of the {}: {}.", contexts.whole.short_name, text);
}

}  // namespace

std::vector<std::pair<SourceLocation, double>> ContextProfile::lines_of(const Branch& branch) const {
    std::map<std::pair<std::string, std::uint32_t>, Duration> sums;
    Duration in_all = 0;
    for (const FrameId node : branch.nodes) {
        for (const auto& [code, times] : details[node].lines) {
            const auto time = static_cast<Duration>(1e9 * (branch.own_code_only ? times.second : times.first));
            in_all += time;
            if (code->line > 0 && !code->file.empty()) sums[{code->file, code->line}] += time;
        }
    }
    std::vector<std::pair<SourceLocation, double>> lines;
    lines.reserve(sums.size());
    for (const auto& [line, time] : sums)
        lines.push_back({{"", line.first, line.second, "", 0}, in_all > 0 ? seconds(time) / seconds(in_all) : 0});
    std::ranges::stable_sort(lines, std::greater(), [](const auto& one) { return one.second; });
    return lines;
}

std::vector<SourceLocation> ContextProfile::stack_of(const Branch& branch) const {
    const auto lines = lines_of(branch);
    const SourceLocation* line = lines.empty() ? nullptr : &lines[0].first;
    std::vector<SourceLocation> stack;
    for (FrameId node = branch.nodes[0]; node != CallTree::root; node = tree[node].parent) {
        const SourceLocation* code = details[node].code;
        stack.push_back(
            {tree[node].function, line ? line->file : "", line ? line->line : 0, code ? code->module : "", 0});
        line = details[node].called_at;
    }
    return stack;
}

std::string ContextProfile::name_of(const Branch& branch) const {
    const SourceLocation frame = stack_of(branch)[0];
    if (!frame.file.empty()) return fmt::format("{} ({})", frame.function, frame.brief());
    const bool needs_module = !frame.module.empty() && frame.function.find(frame.module_name()) == std::string::npos;
    return needs_module ? frame.function + " in " + frame.module_name() : frame.function;
}

std::string ContextProfile::caller_text(const Branch& branch) const {
    const auto caller_of = [&](FrameId node) {
        do {
            node = tree[node].parent;
        } while (node != CallTree::root && tree[node].kind != Kind::program);
        return node;
    };
    double under_first = 0;
    double all = 0;
    const std::string& first = tree[caller_of(branch.nodes[0])].function;
    for (const FrameId node : branch.nodes) {
        all += on_path[node];
        under_first += tree[caller_of(node)].function == first ? on_path[node] : 0;
    }
    if (first.empty()) return "";
    return ", called from " + first + (under_first < (1 - worth_a_word) * all ? " and elsewhere" : "");
}

std::string ContextProfile::underneath_text(const Branch& branch) const {
    if (tree[branch.nodes[0]].kind != Kind::program) return "";
    if (std::string parts = parts_text(*this, branch); !parts.empty()) return parts;
    const IdVector<FrameId, std::uint32_t> owners = branch_of_nodes(tree, {branch});
    Seconds activities;
    std::map<std::string, Seconds> entries;  // by activity
    double in_all = 0;
    for (const Piece& piece : pieces) {
        if (owners[piece.node] == no_branch || piece.on_path <= 0) continue;
        in_all += piece.on_path;
        const Activity activity = activity_of(*this, piece.node);
        if (!activity.text.empty()) activities[activity.text] += piece.on_path;
        entries[activity.text][without_template_arguments(activity.entry)] += piece.on_path;
    }
    // The deepest function that has most of the time, or else the largest callee.
    FrameId callee = none<FrameId>;
    for (FrameId node = branch.nodes[0]; !branch.own_code_only && node != none<FrameId>;) {
        const double least = (callee == none<FrameId> ? worth_a_word : most_of_it) * in_all;
        const FrameId caller = std::exchange(node, none<FrameId>);
        for (const FrameId child : tree[caller].children) {
            if (tree[child].kind <= Kind::nameless && on_path[child] >= least &&
                (node == none<FrameId> || on_path[child] > on_path[node]))
                node = child;
        }
        if (node != none<FrameId> && tree[node].kind == Kind::program) callee = node;
    }
    std::string text;
    if (callee != none<FrameId>)
        text = fmt::format(" {} of it is in {}", percent_text(on_path[callee], in_all), tree[callee].function);
    if (const auto [activity, time] = largest_of(activities); time > 0 && time >= worth_a_word * in_all) {
        text += fmt::format("{} {} {}is {}", text.empty() ? "" : ", and", percent_text(time, in_all),
                            text.empty() ? "of it " : "", activity);
        if (const auto [entry, part] = largest_of(entries[activity]); !entry.empty() && part >= worth_a_word * time)
            text += ", above all in " + entry;
    }
    if (!text.empty()) text += '.';

    constexpr double second_line_share = 0.05;
    const auto lines = lines_of(branch);
    if (callee == none<FrameId> && lines.size() > 1 && lines[1].second >= second_line_share) {
        text += fmt::format(" Its busiest lines are {} with {} and {} with {}.", lines[0].first.brief(),
                            percent_text(lines[0].second, 1), lines[1].first.brief(), percent_text(lines[1].second, 1));
    }
    return text;
}

}  // namespace analyzer
