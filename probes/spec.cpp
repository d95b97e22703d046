#include "probes/spec.hpp"

#include <algorithm>
#include <filesystem>

#include "probes/names.hpp"
#include "support/text.hpp"

namespace probes {
namespace {

constexpr std::size_t longest_pattern = 4096;

/// Only C++ names and paths have spaces in them.
void add_items(std::string_view item, std::vector<std::string>& items) {
    item = support::trim(item);
    if (item.find_first_of("(</@") != std::string_view::npos || item.find("operator") != std::string_view::npos ||
        SourceLine::parse(item)) {
        items.emplace_back(item);
        return;
    }
    for (std::string& word : support::split_list(item)) items.push_back(std::move(word));
}

std::vector<std::string> split_items(std::string_view text) {
    std::vector<std::string> items;
    std::size_t start = 0;
    each_outer_letter(text, [&](std::size_t at) {
        if (text[at] != ',' && text[at] != ';' && text[at] != '\n') return;
        add_items(text.substr(start, at - start), items);
        start = at + 1;
    });
    add_items(text.substr(start), items);
    return items;
}

}  // namespace

std::optional<Action> parse_action(std::string_view text) {
    const auto* found = std::find(action_names.begin(), action_names.end(), support::lower_case(support::trim(text)));
    if (found == action_names.end()) return std::nullopt;
    return static_cast<Action>(found - action_names.begin());
}

std::string_view name_of(Action action) {
    return action_names.at(static_cast<std::size_t>(action));
}

std::string Spec::text() const {
    return pattern + "@" + std::string(name_of(action));
}

std::vector<Spec> parse_specs(std::string_view text, std::vector<std::string>& problems, Action usual) {
    std::vector<Spec> specs;
    for (const std::string& item : split_items(text)) {
        std::size_t at = item.rfind('@');
        if (at != std::string::npos && item.find_first_of("/:", at) != std::string::npos) at = std::string::npos;
        const std::string_view pattern = support::trim(std::string_view(item).substr(0, at));
        const std::optional<Action> action = at == std::string::npos ? usual : parse_action(item.substr(at + 1));
        if (!action) {
            problems.push_back("'" + item + "' is not probed: after the @ must come count, time or counters.");
        } else if (pattern.empty() || pattern.size() > longest_pattern || support::printable(pattern) != pattern) {
            problems.push_back("'" + support::printable(item.substr(0, 80)) + "' is not the name of a function.");
        } else {
            specs.push_back({std::string(pattern), *action});
        }
    }
    return specs;
}

std::optional<SourceLine> SourceLine::parse(std::string_view pattern) {
    const std::size_t colon = pattern.rfind(':');
    if (colon == std::string_view::npos || colon == 0) return std::nullopt;
    const std::optional<int> line = support::parse_number<int>(pattern.substr(colon + 1));
    if (!line) return std::nullopt;
    std::string file = std::filesystem::path(pattern.substr(0, colon)).lexically_normal();
    while (file.starts_with("../")) file.erase(0, 3);
    return SourceLine{std::move(file), *line};
}

bool SourceLine::is_in(std::string_view path) const {
    if (!path.ends_with(support::base_name(file))) return false;
    const std::string normal = std::filesystem::path(path).lexically_normal();
    return normal == file || normal.ends_with("/" + file);
}

}  // namespace probes
