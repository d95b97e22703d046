#include "analyzer/apps/page_options.hpp"

namespace analyzer::cli {

std::vector<Option> with_page_options(std::vector<Option> options) {
    options.push_back({"html", "FILE", "also write a page for a browser; with -, in place of the text"});
    options.push_back({"source-map", "OLD=NEW", "look in NEW for the source files that were built in OLD", true});
    options.push_back({"no-source", nullptr, "leave the text of source files out of the page"});
    return options;
}

std::optional<html::Report> requested_page(const Arguments& arguments, std::size_t runs) {
    if (!arguments.has("html")) {
        if (arguments.has("source-map") || arguments.has("no-source"))
            throw UsageError("--source-map and --no-source go with --html FILE");
        return std::nullopt;
    }
    if (arguments.value("html") == arguments.value("json")) throw UsageError("--html and --json need different files");
    html::SourceSettings sources;
    sources.with_text = !arguments.has("no-source");
    for (const std::string& rule : arguments.values("source-map")) {
        const std::size_t sign = rule.find('=');
        if (sign == 0 || sign == std::string::npos)
            throw UsageError("--source-map takes two directories, as in /build/app=src, and not '" + rule + "'");
        sources.map.emplace_back(rule.substr(0, sign), sign + 1 == rule.size() ? "." : rule.substr(sign + 1));
    }
    return html::Report(std::move(sources), runs);
}

}  // namespace analyzer::cli
