// What the recorder's and the analyzer's plugins have in common: how they are named, given arguments, and loaded.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace support {

/// One item of --plugin: FILE:KEY=VALUE:KEY=VALUE.
struct PluginRequest {
    std::string file;
    std::vector<std::pair<std::string, std::string>> arguments;

    /// A name with no slash and no ".so".
    bool is_shipped() const;
    /// Without the folder and ".so".
    std::string name() const;
    /// `parse_plugins` reads it back.
    std::string text() const;

    bool operator==(const PluginRequest&) const = default;
};

/// Splits at commas, and each item at single colons. A backslash takes that meaning from the character after it.
std::vector<PluginRequest> parse_plugins(std::string_view text);

/// Loads the plugin for good, and returns its function PROGRAM_plugin_start. `folder` holds the shipped ones, and
/// `version` is the newest that `program` knows. Throws std::runtime_error with a reason that can follow a colon.
void* open_plugin(const PluginRequest& request, const std::string& folder, const std::string& program,
                  std::uint32_t version);

/// Answers a plugin's questions for its arguments, and remembers what the user should be told.
class PluginArguments {
public:
    explicit PluginArguments(PluginRequest request) : request_(std::move(request)) {}

    /// Null if it was not given. The text lasts as long as this object.
    const char* text(std::string_view key);
    std::optional<std::uint64_t> time(std::string_view key);
    std::optional<std::uint64_t> size(std::string_view key);

    /// A sentence for each value that was not understood, and each key that was never asked for.
    std::vector<std::string> problems() const;

private:
    void reject(std::string_view key, std::string_view value, std::string_view wanted);

    PluginRequest request_;
    std::set<std::string> asked_;
    std::set<std::string> rejected_;
};

}  // namespace support
