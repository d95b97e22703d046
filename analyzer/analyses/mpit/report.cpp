// The MPI library's part of the reports.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/mpit/library.hpp"

namespace analyzer {
namespace {

/// Beyond it, a reader of JSON may round an integer.
constexpr std::int64_t largest_exact = std::int64_t{1} << 53;

bool is_whole(double value) {
    return std::abs(value) < largest_exact && value == std::floor(value);
}

std::string amount_text(double value) {
    return value >= 0 && is_whole(value) ? count_text(static_cast<std::uint64_t>(value)) : fmt::format("{:.4g}", value);
}

std::string value_text(const std::string& value) {
    return value.empty() ? "(empty)" : value;
}

void write_value(JsonWriter& json, const std::optional<std::string>& value) {
    if (!value) return json.null();
    const std::optional<std::int64_t> integer = as_integer(*value);
    if (integer && -largest_exact < *integer && *integer < largest_exact) return json.value(*integer);
    json.value(*value);
}

void write_range(JsonWriter& json, const VariableRange& range) {
    json.key("min").value(range.min);
    json.key("max").value(range.max);
    json.key("last").value(range.last);
}

void write_library(Page& page, const MpiLibrary& library) {
    constexpr std::size_t longest_list = 8;
    if (library.variables.empty() && library.written.empty()) return;
    page.heading("Inside the MPI library (MPI_T)");
    std::vector<SampledVariable> variables = library.variables;
    std::stable_partition(variables.begin(), variables.end(),
                          [](const SampledVariable& variable) { return variable.overall.min != variable.overall.max; });
    page.list(variables, longest_list, [&](const SampledVariable& variable) {
        const auto& [rank, min, max, last] = variable.overall;
        page.line("  ", min == max
                            ? fmt::format("{}: always {}", variable.name, amount_text(min))
                            : fmt::format("{}: from {} to {} (on rank {}), and at most {} at the end", variable.name,
                                          amount_text(min), amount_text(max), number(rank), amount_text(last)));
    });
    page.list(library.written, longest_list, [&](const WrittenSetting& setting) {
        page.line("  ", fmt::format("{}: set to {} by a plugin, on {}", setting.name, setting.value,
                                    name_ranks(setting.ranks)));
    });
}

void write_library(JsonWriter& json, const MpiLibrary& library) {
    json.key("mpit").object([&] {
        json.key("library").value(library.version);
        json.key("offered");
        library.offered ? json.values(*library.offered) : json.null();
        json.key("variables").objects_by_name(library.variables, [&](const SampledVariable& variable) {
            write_range(json, variable.overall);
            json.key("max_rank").value(variable.overall.rank);
            json.key("ranks").objects(variable.per_rank, [&](const VariableRange& range) {
                json.key("rank").value(range.rank);
                write_range(json, range);
            });
        });
        json.key("written").objects(library.written, [&](const WrittenSetting& setting) {
            json.key("name").value(setting.name);
            write_value(json.key("value"), setting.value);
            json.key("ranks").values(setting.ranks);
        });
        json.key("settings").object([&] {
            for (const auto& [name, value] : library.settings) write_value(json.key(name), value);
        });
    });
}

struct SettingRow {
    std::string_view name, value;
};

const Table<SettingRow> mpit_settings_table("mpit_settings", "Each setting of the MPI library, on rank 0.",
                                            {{"name", &SettingRow::name, Unit::text, "The control variable"},
                                             {"value", &SettingRow::value, Unit::text, "Its value"}});

struct VariableRow {
    std::string_view name;
    RankId rank;
    double min, max, last;
};

const Table<VariableRow> mpit_variables_table("mpit_variables", "Each sampled variable of the MPI library, and rank.",
                                              {{"name", &VariableRow::name, Unit::text, "The performance variable"},
                                               {"rank", &VariableRow::rank, Unit::id, rank_meaning},
                                               {"min", &VariableRow::min, Unit::other, "Its least value"},
                                               {"max", &VariableRow::max, Unit::other, "Its greatest value"},
                                               {"last", &VariableRow::last, Unit::other, "Its last value"}});

void write_library(TableSink& sink, const MpiLibrary& library) {
    sink.stream(mpit_settings_table, [&](const auto& add) {
        for (const auto& [name, value] : library.settings) add({name, value});
    });
    sink.stream(mpit_variables_table, [&](const auto& add) {
        for (const SampledVariable& variable : library.variables) {
            for (const auto& [rank, min, max, last] : variable.per_rank) add({variable.name, rank, min, max, last});
        }
    });
}

}  // namespace

void write_setting_changes(Page& page, const std::vector<SettingChange>& changes) {
    constexpr std::size_t longest_list = 20;
    if (changes.empty()) return;
    page.heading("Settings of the MPI library that changed");
    const auto one_sided =
        std::ranges::find_if(changes, [](const SettingChange& change) { return !change.before || !change.after; });
    page.list(std::span(changes.begin(), one_sided), longest_list, [&](const SettingChange& change) {
        page.line("  ",
                  fmt::format("{}: from {} to {}", change.name, value_text(*change.before), value_text(*change.after)));
    });
    for (const bool old : {true, false}) {
        constexpr std::size_t most_named = 3;
        std::string text;
        std::size_t count = 0;
        for (const SettingChange& change : std::span(one_sided, changes.end())) {
            const std::optional<std::string>& value = old ? change.before : change.after;
            if (value && count++ < most_named)
                text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", change.name, value_text(*value));
        }
        if (count > most_named) text += fmt::format(" and {} more", count - most_named);
        if (count > 0) page.line(old ? "  only in the old run: " : "  only in the new run: ", text);
    }
}

void write_setting_changes(JsonWriter& json, const std::vector<SettingChange>& changes) {
    json.key("settings").objects(changes, [&](const SettingChange& change) {
        json.key("name").value(change.name);
        write_value(json.key("old"), change.before);
        write_value(json.key("new"), change.after);
    });
}

void add_mpit(Catalogue& all) {
    all.stages.add(examine_library);
    all.add_pattern(Cause::messages, find_late_receivers);
    all.add_pattern(Cause::failure, find_growing_queue);
    all.add_text(write_library, Position::closing);
    all.add_json(write_library);
    all.add_tables({&mpit_settings_table, &mpit_variables_table}, write_library);
}

}  // namespace analyzer
