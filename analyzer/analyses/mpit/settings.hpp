// The MPI library's control variables, as a trace holds them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace analyzer {

/// Name to value.
using LibrarySettings = std::map<std::string, std::string, std::less<>>;

/// Nothing unless the text is just how that integer is written.
std::optional<std::int64_t> as_integer(std::string_view text);
std::optional<std::int64_t> integer_setting(const LibrarySettings& settings, std::string_view name);

/// A run lacks the variables of the parts that its library did not load.
struct SettingChange {
    std::string name;
    std::optional<std::string> before;
    std::optional<std::string> after;
};

/// Those that both runs have come first. Left out is what names a job or its place and is nobody's choice, and
/// everything if a run has no settings.
std::vector<SettingChange> changed_settings(const LibrarySettings& before, const LibrarySettings& after);

/// For the comparison of two runs.
void write_setting_changes(class Page& page, const std::vector<SettingChange>& changes);
void write_setting_changes(class JsonWriter& json, const std::vector<SettingChange>& changes);

}  // namespace analyzer
