#include "analyzer/export/plain_page.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace analyzer {
namespace {

constexpr const char* plain_style = R"(
:root { color-scheme: light dark; --line: #8884; --bar: #f5b84188 }
body { font: 15px/1.45 system-ui, sans-serif; margin: 0 }
main { max-width: 76em; margin: 0 auto; padding: 1em 1.5em 3em }
h1 { font-size: 1.4em } h2 { font-size: 1.1em; margin-top: 1.8em }
pre { overflow-x: auto; font-size: 13px }
table { border-collapse: collapse; width: 100% }
th, td { padding: .25em .6em; border-bottom: 1px solid var(--line); text-align: left; overflow-wrap: anywhere }
th { overflow-wrap: normal }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
svg { width: 100%; height: 11em; border: 1px solid var(--line) }
.ends { display: flex; justify-content: space-between; margin: 0 }
.key { display: inline-block; width: .8em; height: .8em; margin: 0 .3em 0 1em }
.layer0 { fill: #9cc4e0; background: #9cc4e0 } .layer1 { fill: #0072b2; background: #0072b2 }
.layer2 { fill: #009e73; background: #009e73 } .layer3 { fill: #cc6fa5; background: #cc6fa5 }
)";

std::string as_html(std::string_view text) {
    std::string html;
    for (const char letter : support::printable(text)) {
        html += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : std::string(1, letter);
    }
    return html;
}

}  // namespace

PlainPage::PlainPage(std::string_view title)
    : html_(fmt::format("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
                        "'unsafe-inline'; img-src data:\">\n"
                        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                        "<link rel=\"icon\" href=\"data:,\">\n"
                        "<title>{0}</title><style>{1}</style></head>\n<body><main><h1>{0}</h1>\n",
                        as_html(title), plain_style)) {}

void PlainPage::heading(std::string_view text) {
    html_ += "<h2>" + as_html(text) + "</h2>\n";
}

void PlainPage::paragraph(std::string_view text) {
    html_ += "<p>" + as_html(text) + "</p>\n";
}

void PlainPage::preformatted(std::string_view text) {
    html_ += "<pre>";
    while (!text.empty()) {
        const std::string_view line = text.substr(0, text.find('\n'));
        html_ += as_html(line) + "\n";
        text.remove_prefix(std::min(text.size(), line.size() + 1));
    }
    html_ += "</pre>\n";
}

void PlainPage::table(const std::vector<std::string_view>& columns, const std::vector<std::vector<Cell>>& rows) {
    const auto style_of = [](const Cell& cell) { return cell.is_number ? " class=\"number\"" : ""; };
    html_ += "<table><tr>";
    for (std::size_t at = 0; at < columns.size(); ++at)
        html_ += fmt::format("<th{}>{}</th>", rows.empty() ? "" : style_of(rows[0][at]), as_html(columns[at]));
    for (const std::vector<Cell>& row : rows) {
        html_ += "</tr>\n<tr>";
        for (const Cell& cell : row) {
            const std::string bar =
                cell.share < 0
                    ? ""
                    : fmt::format(" style=\"background: linear-gradient(90deg, var(--bar) {:.0f}%, #0000 0)\"",
                                  100 * cell.share);
            html_ += fmt::format("<td{}{}>{}</td>", style_of(cell), bar, as_html(cell.text));
        }
    }
    html_ += "</tr></table>\n";
}

void PlainPage::chart(const std::vector<Layer>& layers, std::string_view first, std::string_view last) {
    std::vector<double> tops(layers[0].shares.size(), 1);
    std::string keys;
    html_ += fmt::format("<svg role=\"img\" viewBox=\"0 0 {} 1\" preserveAspectRatio=\"none\">\n", tops.size());
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
        const std::string name = as_html(layers[layer].name);
        for (std::size_t at = 0; at < tops.size(); ++at) {
            const double height = std::clamp(layers[layer].shares[at], 0.0, tops[at]);
            tops[at] -= height;
            html_ += fmt::format(
                "<rect class=\"layer{}\" x=\"{}\" y=\"{:.3f}\" width=\"1\" height=\"{:.3f}\"><title>{}: "
                "{:.0f}%</title></rect>\n",
                layer, at, tops[at], height, name, 100 * height);
        }
        keys += fmt::format("<span class=\"key layer{}\"></span>{}", layer, name);
    }
    html_ += fmt::format("</svg>\n<p class=\"ends\"><span>{}</span><span>{}</span><span>{}</span></p>\n",
                         as_html(first), keys, as_html(last));
}

}  // namespace analyzer
