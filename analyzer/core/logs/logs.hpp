// All lines of a run, those that its ranks printed and those of other logs, on the common clock.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "analyzer/model/log_lines.hpp"
#include "analyzer/model/settings.hpp"

namespace analyzer {

/// The leader has the lines, in the order of time.
struct Logs : LogLines {
    std::vector<std::string> sources;  // by LogLine::source; empty if no log was recorded or given

    /// The place of the first line that is not earlier.
    std::uint64_t first_from(Time time) const;
};

/// Every process throws these two, with one line for the user.
class UnreadableLog : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};
class NoSuchLine : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Collective. The trace has its extent.
Logs gather_logs(Trace& trace, const std::vector<std::string>& files);

/// Collective. The same window with times in place of lines. It ends at the first matching line after its start.
WindowSettings find_window(const Trace& trace, const Logs& logs, const WindowSettings& wanted);

}  // namespace analyzer
