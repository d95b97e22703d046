#include "analyzer/report/clocks.hpp"

#include <fmt/core.h>

namespace analyzer {
namespace {

std::string bound_text(const std::optional<Duration>& bound) {
    return bound ? time_text(seconds(*bound)) : "no bound";
}

void write_bound(JsonWriter& json, const std::optional<Duration>& bound) {
    json.key("bound");
    bound ? json.time(*bound) : json.null();
}

}  // namespace

void write_clocks(Page& page, const Clocks& clocks) {
    if (clocks.domains.size() == 1 && !clocks.retimed && clocks.violations_after == 0) return;
    const std::optional<Duration> bound = clocks.bound();
    page.heading(fmt::format("Clocks: {}, {}", count_text(clocks.domains.size()),
                             bound ? "in step to within " + bound_text(bound) : "with no bound on their error"));
    std::string done = fmt::format("{} Operations out of order: {} before, {} after.", clocks.reason,
                                   count_text(clocks.violations_before), count_text(clocks.violations_after));
    if (clocks.violations_repaired > 0) {
        done += fmt::format(" {} were mended by moving times up to {}.", count_text(clocks.violations_repaired),
                            time_text(seconds(clocks.largest_repair)));
    }
    page.line(fmt::format("  {}: ", clocks.method), done);
    std::string sources;
    for (const ClockSource& source : clocks.sources) {
        sources += fmt::format("{}{} {}{}", sources.empty() ? "" : ", ", source.name, bound_text(source.bound),
                               source.used ? "" : " (not used)");
    }
    if (clocks.sources.size() > 1) page.line("  each source alone: ", sources);
}

void write_clocks(JsonWriter& json, const Clocks& clocks) {
    json.key("clocks").object([&] {
        json.key("method").value(clocks.method);
        json.key("reason").value(clocks.reason);
        json.key("pieces").value(clocks.pieces);
        write_bound(json, clocks.bound());
        json.key("violations_before").value(clocks.violations_before);
        json.key("violations_after").value(clocks.violations_after);
        json.key("violations_repaired").value(clocks.violations_repaired);
        json.key("largest_repair").time(clocks.largest_repair);
        json.key("uncertain_waiting").time(clocks.uncertain_waiting);
        json.key("sources").array([&] {
            for (const ClockSource& source : clocks.sources) {
                json.object([&] {
                    json.key("name").value(source.name);
                    json.key("pairs").value(source.pairs);
                    write_bound(json, source.bound);
                    json.key("used").value(source.used);
                });
            }
        });
        json.key("domains").array([&] {
            for (const ClockDomain& domain : clocks.domains) {
                json.object([&] {
                    json.key("name").value(domain.name);
                    json.key("ranks").values(domain.ranks);
                    json.key("offset").time(domain.offset);
                    json.key("drift").value(domain.drift);
                    write_bound(json, domain.bound);
                });
            }
        });
    });
}

}  // namespace analyzer
