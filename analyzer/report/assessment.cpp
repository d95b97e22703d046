#include "analyzer/report/assessment.hpp"

#include <fmt/core.h>

#include "analyzer/plugins/report.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_highlights = 3;

/// If all ranks shared the time that is won back, the run would be this much shorter.
double gain_of(const Finding& finding, const Analysis& analysis) {
    return std::min(finding.cost / static_cast<double>(analysis.trace.rank_count()),
                    seconds(analysis.results.efficiency.length));
}

void write_finding(JsonWriter& json, const Finding& finding, const Analysis& analysis) {
    json.key("kind").value(finding.kind);
    if (!finding.variant.empty()) json.key("variant").value(finding.variant);
    json.key("title").value(finding.title);
    json.key("cost").value(finding.cost);
    json.key("gain").value(gain_of(finding, analysis));
    json.key("ranks").values(finding.ranks);
    json.key("where").value(finding.where);
    if (!finding.source.file.empty()) {
        json.key("file").value(finding.source.file);
        json.key("line").value(finding.source.line);
    }
    json.key("message").value(finding.message);
    json.key("advice").value(finding.advice);
    if (!finding.settings.empty()) {
        json.key("settings").array([&] {
            for (const Setting& setting : finding.settings) {
                json.object([&] {
                    json.key("name").value(setting.name);
                    json.key("value").value(setting.value);
                    json.key("environment").value(setting.environment);
                });
            }
        });
    }
    if (!finding.caveat.empty()) json.key("caveat").value(finding.caveat);
    if (finding.worst.rank == none<RankId>) return;
    json.key("worst").object([&] {
        json.key("rank").value(finding.worst.rank);
        json.key("from").time(finding.worst.interval.begin - analysis.trace.extent.begin);
        json.key("to").time(finding.worst.interval.end - analysis.trace.extent.begin);
    });
}

void write_section(JsonWriter& json, const Section& section) {
    json.key("count").value(section.visits);
    json.key("time").value(section.mean);
    json.key("max_time").value(section.most);
    json.key("waiting").value(section.waiting);
    json.key("imbalance").value(section.imbalance);
    json.key("critical_path").value(section.on_path);
    json.key("speedup_bound").value(section.speedup_bound);
}

void write_traffic(JsonWriter& json, const Traffic& traffic, bool with_matrix) {
    json.key("matrix").array([&] {
        if (!with_matrix) return;
        for (const Flow& flow : traffic.matrix) {
            json.object([&] {
                json.key("from").value(flow.sender);
                json.key("to").value(flow.receiver);
                json.key("messages").value(flow.messages);
                json.key("bytes").value(flow.bytes);
            });
        }
    });
    json.key("sizes").array([&] {
        for (const SizeClass& size : traffic.sizes) {
            json.object([&] {
                json.key("min").value(size.least);
                json.key("max").value(size.most);
                json.key("messages").value(size.messages);
                json.key("bytes").value(size.bytes);
            });
        }
    });
}

}  // namespace

void write_findings(Page& page, const Analysis& analysis) {
    const Findings& findings = analysis.results.findings;
    if (findings.list.empty()) {
        page.heading(findings.verdict);
        return;
    }
    // A finding without a cost is a risk, which its place in the list does not measure.
    const auto is_shown = [&](std::size_t at) { return at < most_highlights || findings.list[at].cost == 0; };
    std::size_t shown = 0;
    for (std::size_t at = 0; at < findings.list.size(); ++at) shown += is_shown(at) ? 1 : 0;
    page.heading(shown == findings.list.size()
                     ? "Most worth fixing"
                     : fmt::format("Most worth fixing ({} of {}; --json has all)", shown, findings.list.size()));
    for (std::size_t at = 0; at < findings.list.size(); ++at) {
        if (!is_shown(at)) continue;
        const Finding& finding = findings.list[at];
        const double gain = gain_of(finding, analysis);
        const std::string cost =
            fmt::format(", costing {} of the run ({})", percent_text(gain, seconds(analysis.results.efficiency.length)),
                        time_text(gain));
        page.line(fmt::format("  {}. ", at + 1), fmt::format("{}{}{}{}", finding.title, finding.cost == 0 ? "" : cost,
                                                             finding.where.empty() ? "" : ": ", finding.where));
        page.line("     ", finding.caveat.empty() ? finding.message : finding.message + " " + finding.caveat);
        page.line("     Try: ", finding.advice);
    }
}

void write_efficiency(Page& page, const Efficiency& efficiency) {
    const auto percent = [](double factor) { return percent_text(factor, 1); };
    if (efficiency.length > 0) {
        page.line("  ", fmt::format("Parallel efficiency {} = load balance {} x serialization {} x transfer {}",
                                    percent(efficiency.parallel), percent(efficiency.load_balance),
                                    percent(efficiency.serialization), percent(efficiency.transfer)));
    }
    if (efficiency.sections.empty()) return;
    page.heading("Sections, with their time per rank");
    for (const Section& section :
         std::span(efficiency.sections).first(std::min(most_highlights, efficiency.sections.size()))) {
        page.line(fmt::format("  {:>8} {:>5}  ", time_text(section.mean),
                              percent_text(section.mean, seconds(efficiency.length))),
                  fmt::format("{}: imbalance {}, limits the speedup over one rank to {:.1f}", section.name,
                              time_text(section.imbalance), section.speedup_bound));
    }
}

void write_assessment(JsonWriter& json, const Analysis& analysis, bool with_matrix) {
    const Results& results = analysis.results;
    json.key("findings").array([&] {
        for (const plugins::ListedFinding& listed : plugins::all_findings(results)) {
            json.object([&] {
                write_finding(json, *listed.finding, analysis);
                if (!listed.plugin.empty()) json.key("plugin").value(listed.plugin);
            });
        }
    });
    json.key("healthy").value(results.findings.healthy);
    json.key("efficiency").object([&] {
        json.key("parallel").value(results.efficiency.parallel);
        json.key("load_balance").value(results.efficiency.load_balance);
        json.key("communication").value(results.efficiency.communication);
        json.key("serialization").value(results.efficiency.serialization);
        json.key("transfer").value(results.efficiency.transfer);
    });
    json.key("sections").object([&] {
        for (const Section& section : results.efficiency.sections)
            json.key(section.name).object([&] { write_section(json, section); });
    });
    json.key("traffic").object([&] { write_traffic(json, results.traffic, with_matrix); });
}

}  // namespace analyzer
