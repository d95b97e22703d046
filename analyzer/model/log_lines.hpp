// Lines of text with their times.
#pragma once

#include <string>
#include <string_view>

#include "analyzer/model/trace.hpp"

namespace analyzer {

/// In bytes. The rest of a longer line is left out.
inline constexpr std::size_t longest_log_line = 1024;

struct LogLine {
    /// Files are numbered from `first_file` on.
    enum Source : std::uint16_t { standard_output, standard_error, first_file };

    Time time;           // of its first character
    Time end;            // of its last one
    std::uint64_t text;  // where it starts in LogLines::text
    RankId rank;         // none in a file
    std::uint16_t length;
    std::uint16_t source;
};

struct LogLines {
    Column<LogLine> lines;
    Column<char> text;

    /// Stores the text, and returns the line that refers to it.
    LogLine with_text(LogLine line, std::string_view words) {
        line.text = text.size();
        line.length = words.size();
        text.append(words);
        return line;
    }
};

/// Reads the text of lines.
class LogText {
public:
    /// The lines of the ranks alternate, so a large buffer would be read in vain.
    explicit LogText(const LogLines& log) : text_(log.text, 2 * longest_log_line) {}

    /// It lasts until the next call.
    std::string_view operator()(const LogLine& line) {
        words_.clear();
        while (words_.size() < line.length) {
            const std::span<const char> run = text_.run(line.text + words_.size(), line.text + line.length);
            words_.append(run.data(), run.size());
        }
        return words_;
    }

private:
    Cursor<char> text_;
    std::string words_;
};

/// What a rank printed, in the order in which the lines ended. All its threads share a clock.
struct PrintedLines final : RankPart, LogLines {
    void retime(const Rank& rank, const CorrectedTime& corrected) override {
        lines.update_all([&](LogLine& line) {
            line.time = corrected(rank.threads[0], line.time);
            line.end = corrected(rank.threads[0], line.end);
        });
    }
};

}  // namespace analyzer
