// Makes lines of bytes that come in pieces.
#pragma once

#include <string>
#include <string_view>

#include "analyzer/model/log_lines.hpp"

namespace analyzer {

inline constexpr AnomalyKind long_log_lines{"long_log_lines", Severity::note,
                                            "Lines of a log are longer than 1,024 bytes, and are cut there."};

/// A carriage return ends a line too, as it does in a progress bar. Blank lines and null bytes are dropped.
class LineSplitter {
public:
    /// Calls `take(std::string_view)` if the byte ends a line. Returns whether it became part of one.
    template <class Take>
    bool add(char byte, Take take) {
        if (byte == '\n' || byte == '\r') {
            if (const std::size_t last = line_.find_last_not_of(" \t"); last != std::string::npos)
                take(std::string_view(line_).substr(0, last + 1));
            line_.clear();
            cut_lines_ += std::exchange(is_cut_, false) ? 1 : 0;
            return false;
        }
        if (byte == '\0') return false;
        is_cut_ = line_.size() == longest_log_line;
        if (!is_cut_) line_ += byte;
        return true;
    }

    bool is_between_lines() const { return line_.empty(); }
    std::uint64_t cut_lines() const { return cut_lines_; }

private:
    std::string line_;
    bool is_cut_ = false;
    std::uint64_t cut_lines_ = 0;
};

}  // namespace analyzer
