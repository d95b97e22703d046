// Lays a job out as lines of text, for a terminal or a log, or as JSON.
#pragma once

#include <string>
#include <vector>

#include "analyzer/apps/watch/job.hpp"
#include "analyzer/base/stages.hpp"

namespace analyzer::watch {

/// Its text has no control characters.
struct Line {
    enum class Style : std::uint8_t { plain, title, heading, warning, alarm };

    std::string text;
    Style style = Style::plain;
};

enum class Key : int { up = 256, down, page_up, page_down, home, end };  // below these, characters

/// What the user has chosen to see.
class Screen {
public:
    /// Does nothing for a key without a meaning.
    void press(Key key);

    /// Exactly `height` lines of at most `width` characters.
    std::vector<Line> draw(const Job& job, std::size_t width, std::size_t height);

private:
    char sorted_by_ = 'r';
    bool reversed_ = false;
    bool whole_run_ = false;
    std::size_t first_row_ = 0;
    std::size_t page_ = 1;
};

/// All columns, and up to `most_ranks` rows, of which flagged ranks have the first claim.
std::string plain_text(const Job& job, std::size_t most_ranks, std::size_t width = SIZE_MAX);

/// docs/watch.md describes the keys. With the results of the job's trace, the totals come from there.
std::string json_of(const Job& job, Results* results);

/// The same document on one line.
std::string on_one_line(std::string_view json);

}  // namespace analyzer::watch
