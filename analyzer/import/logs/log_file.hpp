// Reads a log that has time stamps of its own.
#pragma once

#include <functional>
#include <string>

#include "analyzer/model/log_lines.hpp"

namespace analyzer {

/// The run that a log is laid beside.
struct LoggedRun {
    Interval extent;
    Duration utc_offset;
};

/// Fills its buffer as far as it can, and returns how many bytes that were: 0 at the end.
using ReadBytes = std::function<std::size_t(std::span<char>)>;

/// Adds the lines that fall in the run to `log`, in the file's order, and tells `anomalies` what it had to assume.
/// It reads once, so the file may be a pipe. Throws std::runtime_error, with one line for the user, if it is no log.
void read_log(const ReadBytes& read, const std::string& name, std::uint16_t source, const LoggedRun& run, LogLines& log,
              Anomalies& anomalies);
void read_log_file(const std::string& path, std::uint16_t source, const LoggedRun& run, LogLines& log,
                   Anomalies& anomalies);

}  // namespace analyzer
