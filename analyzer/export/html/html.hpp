// The report as one self-contained page. page/ holds its code; this side only embeds the data.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analyzer/base/stages.hpp"

namespace analyzer::html {

struct SourceSettings {
    bool with_text = true;
    /// Where a directory of the build is now. The first that matches counts.
    std::vector<std::pair<std::string, std::string>> map;
};

/// Collects one run, or the two that are compared. An analysis may be dropped once it is added.
class Report {
public:
    Report(SourceSettings sources, std::size_t runs);

    /// Collective, once all results are made. `name` is what the user called the trace.
    void add_run(Results& results, const std::string& name);
    void add_comparison(std::string_view json);

    /// On the leader.
    std::string page() const;

private:
    void add_part(const std::string& id, std::string_view text);

    SourceSettings sources_;
    std::size_t bytes_per_run_;
    std::size_t runs_added_ = 0;
    std::string parts_;
};

/// What goes before and after the data. embed.py makes them from page/.
extern const std::string_view page_start;
extern const std::string_view page_end;

}  // namespace analyzer::html
