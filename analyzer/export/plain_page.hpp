// A page without scripts, for reports that have no timeline.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace analyzer {

/// Whatever text it is given stays text.
class PlainPage {
public:
    struct Cell {
        std::string text;
        bool is_number = false;
        double share = -1;  // from 0 to 1, for a bar behind the text
    };
    struct Layer {
        std::string_view name;
        std::vector<double> shares;  // of each column's height
    };

    explicit PlainPage(std::string_view title);

    void heading(std::string_view text);
    void paragraph(std::string_view text);
    /// Keeps the layout of a report for a terminal.
    void preformatted(std::string_view text);
    void table(const std::vector<std::string_view>& columns, const std::vector<std::vector<Cell>>& rows);
    /// Stacked columns, at most four layers deep, with a label under each end.
    void chart(const std::vector<Layer>& layers, std::string_view first, std::string_view last);

    std::string finish() { return std::move(html_) + "</main></body></html>\n"; }

private:
    std::string html_;
};

}  // namespace analyzer
