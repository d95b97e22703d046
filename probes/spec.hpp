// What a user types to choose functions, and what is to be done at them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace probes {

/// Each action includes those before it: timing also counts, and reading counters also times.
enum class Action : std::uint8_t { count, time, counters };
inline constexpr std::array<std::string_view, 3> action_names{"count", "time", "counters"};

/// In any letter case.
std::optional<Action> parse_action(std::string_view text);
std::string_view name_of(Action action);

/// FUNCTION[@ACTION]
struct Spec {
    std::string pattern;
    Action action = Action::time;

    std::string text() const;
};

/// Splits a list at the commas that are not inside a C++ name. An item that is not understood is left out, and adds a
/// sentence to `problems`.
std::vector<Spec> parse_specs(std::string_view text, std::vector<std::string>& problems, Action usual = Action::time);

/// A pattern of the form FILE:LINE.
struct SourceLine {
    std::string file;
    int line = 0;

    static std::optional<SourceLine> parse(std::string_view pattern);
    /// Whether `file` is the end of that path.
    bool is_in(std::string_view path) const;
};

}  // namespace probes
