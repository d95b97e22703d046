#include "analyzer/analyses/overview/clocks.hpp"

#include <fmt/core.h>

#include "analyzer/analyses/catalogue/catalogue.hpp"

namespace analyzer {
namespace {

std::string bound_text(const std::optional<Duration>& bound) {
    return bound ? time_text(seconds(*bound)) : "no bound";
}

struct ClockOfRank {
    RankId rank;
    std::string_view clock;
    Duration offset;
    double drift;
    std::optional<Duration> bound;
};

const Table<ClockOfRank> clocks_table(
    "clocks", "Each rank, grouped by the clock that it reads.",
    {{"rank", &ClockOfRank::rank, Unit::id, rank_meaning},
     {"clock", &ClockOfRank::clock, Unit::text, "The name of its clock"},
     {"offset", &ClockOfRank::offset, Unit::seconds, "That clock less rank 0's, at mid-run"},
     {"drift", &ClockOfRank::drift, Unit::other, "Its drift, in parts per million"},
     {"bound", &ClockOfRank::bound, Unit::seconds, "The largest possible error; NaN without a bound"}});

const Table<ClockSource> clock_sources_table(
    "clock_sources", "Each source of pairs of clock readings.",
    {{"name", &ClockSource::name, Unit::text, "As in `--sync-from`"},
     {"pairs", &ClockSource::pairs, Unit::count, "The pairs that it gave"},
     {"bound", &ClockSource::bound, Unit::seconds, "The largest error with it alone; NaN without a bound"},
     {"used", &ClockSource::used, Unit::other, "1 if the clocks were corrected with it"}});

void write_clock_json(JsonWriter& json, const Clocks& clocks) {
    json.key("clocks").object([&] {
        json.key("method").value(clocks.method);
        json.key("reason").value(clocks.reason);
        json.key("pieces").value(clocks.pieces);
        json.key("bound").time(clocks.bound());
        json.key("violations_before").value(clocks.violations_before);
        json.key("violations_after").value(clocks.violations_after);
        json.key("violations_repaired").value(clocks.violations_repaired);
        json.key("largest_repair").time(clocks.largest_repair);
        json.key("uncertain_waiting").time(clocks.uncertain_waiting);
        json.key("sources").rows(clock_sources_table, clocks.sources);
        json.key("domains").objects(clocks.domains, [&](const ClockDomain& domain) {
            json.key("name").value(domain.name);
            json.key("ranks").values(domain.ranks);
            json.key("offset").time(domain.offset);
            json.key("drift").value(domain.drift);
            json.key("bound").time(domain.bound);
        });
    });
}

void write_clock_tables(TableSink& sink, const Clocks& clocks) {
    sink.stream(clocks_table, [&](const auto& add) {
        for (const ClockDomain& clock : clocks.domains) {
            for (const RankId rank : clock.ranks) add({rank, clock.name, clock.offset, clock.drift, clock.bound});
        }
    });
    sink.write(clock_sources_table, clocks.sources);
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

void add_clocks(Catalogue& all) {
    all.add_text(write_clocks, Position::closing);
    all.add_json(write_clock_json);
    all.add_tables({&clocks_table, &clock_sources_table}, write_clock_tables);
}

}  // namespace analyzer
