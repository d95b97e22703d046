// What the user asks of an analysis.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/model/ids.hpp"

namespace analyzer {

enum class SyncMethod : std::uint8_t { automatic, hull, regression, recorded, none };

inline constexpr std::array<std::string_view, 5> sync_method_names{"auto", "hull", "regression", "recorded", "none"};

/// Where pairs of clock readings come from.
enum class PairSource : std::uint8_t { messages, collectives, exchange, tcp };
inline constexpr std::array<std::string_view, 4> pair_source_names{"messages", "collectives", "exchange", "tcp"};
using PairSources = std::array<bool, pair_source_names.size()>;

struct ClockSettings {
    SyncMethod method = SyncMethod::automatic;
    PairSources sources{true, true, true, true};

    bool operator==(const ClockSettings&) const = default;
};

/// Counted from the first event of the trace.
struct WindowSettings {
    std::optional<Duration> from;
    std::optional<Duration> to;
    /// In place of a time, the first line of the logs that holds this text.
    std::string from_log{};
    std::string to_log{};

    bool is_set() const { return from || to || !from_log.empty() || !to_log.empty(); }
};

/// Hears the name of the current phase and how much of it is done, from 0 to 1. Any thread may call it.
using Progress = std::function<void(std::string_view phase, double done)>;

struct Settings {
    ClockSettings clocks;
    WindowSettings window;
    std::vector<std::string> logs{};  // files whose lines have time stamps
    Progress progress = [](std::string_view, double) {};
};

}  // namespace analyzer
