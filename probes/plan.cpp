#include "probes/plan.hpp"

#include <algorithm>
#include <utility>

#include "support/text.hpp"

namespace probes {
namespace {

/// Comes last, and holds the version of the format.
constexpr std::string_view closing = "end of plan 1";

std::string numbers(std::initializer_list<std::uint64_t> list) {
    std::string text;
    for (const std::uint64_t number : list) text += "\t" + std::to_string(number);
    return text + "\n";
}

}  // namespace

void Plan::add(const Site& site) {
    const auto same = std::find_if(sites.begin(), sites.end(), [&](const Site& s) { return s.place == site.place; });
    if (same == sites.end()) return sites.push_back(site);
    same->roles |= site.roles;
    same->depth = std::max(same->depth, site.depth);
    same->condition = std::min(same->condition, site.condition);
    same->return_offset = std::max(same->return_offset, site.return_offset);
}

std::string Resolution::text() const {
    std::string text;
    for (const Plan& plan : plans) {
        text += "probe\t" + support::printable(plan.name) + "\t" + support::printable(plan.symbol) +
                numbers({plan.start.file, plan.start.offset});
        for (const Site& site : plan.sites) {
            text += "site" + numbers({site.place.file, site.place.offset, site.roles, site.depth, site.condition,
                                      site.return_offset});
        }
    }
    for (const std::string& note : notes) text += "note\t" + support::printable(note) + "\n";
    if (!error.empty()) text += "error\t" + support::printable(error) + "\n";
    return text.append(closing).append("\n");
}

Resolution Resolution::parse(std::string_view text) {
    Resolution result;
    for (const std::vector<std::string_view>& row : table_of(text)) {
        const auto small = [&](std::size_t at) { return static_cast<std::uint32_t>(number_of(row[at])); };
        if (row[0] == closing) return result;
        if (row[0] == "probe" && row.size() == 5) {
            result.plans.push_back({std::string(row[1]), std::string(row[2]), {small(3), number_of(row[4])}, {}});
        } else if (row[0] == "site" && row.size() == 7 && !result.plans.empty()) {
            result.plans.back().sites.push_back(
                {{small(1), number_of(row[2])}, small(3), small(4), small(5), number_of(row[6])});
        } else if (row[0] == "note" && row.size() == 2) {
            result.notes.emplace_back(row[1]);
        } else if (row[0] == "error" && row.size() == 2) {
            result.error = row[1];
        }
    }
    return {{}, {}, "the helper that reads symbols failed, or is from another version of mpianalyze"};
}

std::vector<std::vector<std::string_view>> table_of(std::string_view text) {
    std::vector<std::vector<std::string_view>> rows;
    std::vector<std::string_view> row;
    for (std::size_t end = 0; (end = text.find_first_of("\t\n")) != std::string_view::npos;) {
        row.push_back(text.substr(0, end));
        if (text[end] == '\n') rows.push_back(std::exchange(row, {}));
        text.remove_prefix(end + 1);
    }
    return rows;
}

std::uint64_t number_of(std::string_view text) {
    return support::parse_number<std::uint64_t>(text).value_or(0);
}

}  // namespace probes
