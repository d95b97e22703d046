// What the user asks of an analysis.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "analyzer/model/ids.hpp"

namespace analyzer {

enum class SyncMethod : std::uint8_t { automatic, hull, regression, recorded, none };

struct ClockSettings {
    SyncMethod method = SyncMethod::automatic;
};

/// Counted from the first event of the trace.
struct WindowSettings {
    std::optional<Duration> from;
    std::optional<Duration> to;
};

/// Hears the name of the current phase and how much of it is done, from 0 to 1. Any thread may call it.
using Progress = std::function<void(std::string_view phase, double done)>;

struct Settings {
    ClockSettings clocks;
    WindowSettings window;
    Progress progress = [](std::string_view, double) {};
};

}  // namespace analyzer
