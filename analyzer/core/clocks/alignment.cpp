#include "analyzer/core/clocks/alignment.hpp"

#include "sync/corridor.hpp"

namespace analyzer {
namespace {

using clocksync::PairSet;
using clocksync::Point;

constexpr std::size_t index(PairSource source) {
    return static_cast<std::size_t>(source);
}

clocksync::Method method_for(SyncMethod method) {
    if (method == SyncMethod::hull) return clocksync::Method::hull;
    return method == SyncMethod::regression ? clocksync::Method::regression : clocksync::Method::automatic;
}

void fit(Alignment& alignment, PairSources sources, SyncMethod method) {
    alignment.used = {};
    alignment.pairs = no_pairs(alignment.domains);
    for (std::size_t source = 0; source < sources.size(); ++source) {
        alignment.used[source] = sources[source] && alignment.by_source[source].count() > 0;
        if (alignment.used[source]) alignment.pairs.merge(alignment.by_source[source]);
    }
    const PairSet& exchange = alignment.by_source[index(PairSource::exchange)];
    const bool among_others = alignment.used[index(PairSource::exchange)] && exchange.count() < alignment.pairs.count();
    alignment.estimate = clocksync::estimate(alignment.domains.clocks(), alignment.pairs, method_for(method),
                                             among_others ? &exchange : nullptr);
}

/// Lost events make operations match the wrong partners, and one such pair can refute every model.
void fit_what_agrees(Alignment& alignment, PairSources allowed, SyncMethod method) {
    fit(alignment, allowed, method);
    if (alignment.estimate.consistent) return;
    const PairSources all = alignment.used;
    PairSources trusted = all;
    for (const PairSource doubtful : {PairSource::messages, PairSource::collectives, PairSource::tcp}) {
        if (!std::exchange(trusted[index(doubtful)], false) || trusted == PairSources{}) continue;
        fit(alignment, trusted, method);
        if (alignment.estimate.consistent && alignment.largest_bound(alignment.estimate)) return;
    }
    if (alignment.used != all) fit(alignment, all, method);
}

/// The tightest of the limits in each of some stretches of the run, and their hull. `sign` is -1 for lower limits.
void plot_limits(std::vector<Point>& limits, double sign, std::size_t stretches, Interval run,
                 const ClockPlot::Point& origin, std::vector<ClockPlot::Point>& tightest,
                 std::vector<ClockPlot::Point>& hull, double drift) {
    const auto absolute = [&](const Point& point, double factor) {
        const double offset = factor * point.value + drift * point.time;
        return ClockPlot::Point{origin.time + clocksync::rounded(point.time),
                                origin.offset + clocksync::rounded(offset)};
    };
    std::ranges::sort(limits, {}, [](const Point& one) { return std::tie(one.time, one.value); });
    for (const Point& corner : clocksync::lower_hull(limits, sign)) hull.push_back(absolute(corner, sign));
    const double length = static_cast<double>(run.length()) / static_cast<double>(stretches);
    for (auto first = limits.begin(); first != limits.end();) {
        const auto end = std::find_if(first + 1, limits.end(),
                                      [&](const Point& point) { return point.time >= first->time + length; });
        tightest.push_back(absolute(
            *std::min_element(first, end, [&](auto& a, auto& b) { return sign * a.value < sign * b.value; }), 1));
        first = end;
    }
}

void plot(std::vector<ClockDomain>& domains, const PairSet& pairs, const std::vector<TimeMap>& maps, Interval run) {
    const std::size_t stretches = std::clamp<std::size_t>(16384 / domains.size(), 8, 128);
    const Time middle = run.begin + run.length() / 2;
    // Points count from the domain's straight line, so that a double holds them exactly and drift hides no pair.
    const auto limit = [&](ClockId domain, Time reading, Time time) {
        const auto elapsed = static_cast<double>(time - middle);
        const double ahead = static_cast<double>(
            std::clamp(reading - time, -clocksync::time_limit, clocksync::time_limit) - domains[domain].offset);
        return Point{elapsed, ahead - domains[domain].drift * 1e-6 * elapsed};
    };
    std::vector<std::vector<Point>> received(domains.size());
    std::vector<std::vector<Point>> sent(domains.size());
    for (const auto& [from, to, traffic] : pairs.entries()) {
        for (const clocksync::Pair& pair : traffic->corners()) {
            received[to].push_back(limit(to, pair.received, maps[from](pair.sent)));
            sent[from].push_back(limit(from, pair.sent, maps[to](pair.received)));
        }
    }
    for (std::size_t d = 0; d < domains.size(); ++d) {
        ClockPlot& plot = domains[d].plot;
        const ClockPlot::Point origin{middle, domains[d].offset};
        const double drift = domains[d].drift * 1e-6;
        plot_limits(received[d], 1, stretches, run, origin, plot.received, plot.received_hull, drift);
        plot_limits(sent[d], -1, stretches, run, origin, plot.sent, plot.sent_hull, drift);
        const TimeMap reading = maps[d].inverse();
        plot.fit.push_back({run.begin, reading(run.begin) - run.begin});
        for (const TimeMap::Knot& knot : maps[d].knots()) {
            if (run.begin < knot.to && knot.to < run.end) plot.fit.push_back({knot.to, knot.from - knot.to});
        }
        plot.fit.push_back({run.end, reading(run.end) - run.end});
    }
}

}  // namespace

std::optional<Duration> Alignment::largest_bound(const clocksync::Estimate& some) const {
    Duration largest = 0;
    for (ClockId domain = 0; domain < domains.size(); ++domain) {
        if (!domains.has_events(domain)) continue;
        if (!some.models[domain].bound) return std::nullopt;
        largest = std::max(largest, *some.models[domain].bound);
    }
    return largest;
}

Alignment align(const Trace& trace, const Evidence& evidence, Domains domains, const ClockSettings& settings) {
    constexpr int most_refits = 2;
    Alignment alignment{std::move(domains)};
    Evidence::Survey survey = evidence.survey(alignment.domains);
    alignment.raw = alignment.left = survey.violations;
    if (alignment.domains.size() == 1) {
        fit(alignment, {}, settings.method);
        return alignment;
    }
    alignment.by_source = {std::move(survey.messages), std::move(survey.collectives),
                           exchange_pairs(trace.definitions, alignment.domains), tcp_pairs(trace, alignment.domains)};
    for (int refits = 0;; ++refits) {
        fit_what_agrees(alignment, settings.sources, settings.method);
        // Pairs that the survey did not keep may be out of order. Then they join the others for another fit.
        PairSet& messages = alignment.by_source[index(PairSource::messages)];
        const bool can_refit =
            refits < most_refits && alignment.estimate.consistent && settings.method != SyncMethod::regression;
        PairSources wanted = can_refit ? alignment.used : PairSources{};
        if (messages.left_out() == 0) wanted[index(PairSource::messages)] = false;
        const Evidence::Survey check = evidence.check(
            alignment.domains, by_domain(trace.definitions, alignment.domains, maps_of(alignment.estimate)), wanted);
        alignment.left = check.violations;
        if (check.messages.count() + check.collectives.count() == 0) return alignment;
        messages.restore(check.messages);
        alignment.by_source[index(PairSource::collectives)].merge(check.collectives);
    }
}

Correction by_domain(const Definitions& definitions, const Domains& domains, std::vector<TimeMap> maps) {
    Correction correction{{}, std::move(maps), {}};
    while (correction.index.size() < definitions.threads.size())
        correction.index.add(domains.of(correction.index.next_id()));
    return correction;
}

std::vector<TimeMap> maps_of(const clocksync::Estimate& estimate) {
    std::vector<TimeMap> maps;
    maps.reserve(estimate.models.size());
    for (const clocksync::Model& model : estimate.models) maps.push_back(model.map);
    return maps;
}

std::vector<ClockSource> compare_sources(const Team& team, const Alignment& alignment, SyncMethod method) {
    std::vector<ClockSource> sources(alignment.by_source.size());
    team.parallel(sources.size(), [&](std::size_t source) {
        const PairSet& pairs = alignment.by_source[source];
        sources[source] = {pair_source_names[source], pairs.count(), std::nullopt, alignment.used[source]};
        if (pairs.count() == 0) return;
        const bool alone = alignment.used[source] && pairs.count() == alignment.pairs.count();
        sources[source].bound =
            alone ? alignment.largest_bound(alignment.estimate)
                  : alignment.largest_bound(clocksync::estimate(alignment.domains.clocks(), pairs, method_for(method)));
    });
    std::erase_if(sources, [](const ClockSource& source) { return source.pairs == 0; });
    return sources;
}

std::vector<ClockDomain> describe_domains(const Trace& trace, const Alignment& alignment,
                                          const Correction& correction) {
    const Domains& domains = alignment.domains;
    std::vector<TimeMap> maps;
    Interval run{clocksync::time_limit, -clocksync::time_limit};
    for (ClockId domain = 0; domain < domains.size(); ++domain) {
        const RankDefinition& rank = trace.definitions.ranks[domains.ranks(domain).front()];
        maps.push_back(rank.threads > 0 ? correction.models[correction.index[rank.first_thread]] : TimeMap());
        if (!domains.has_events(domain)) continue;
        run.begin = std::min(run.begin, maps.back()(domains.clocks()[domain].first));
        run.end = std::max(run.end, maps.back()(domains.clocks()[domain].last));
    }
    if (run.end < run.begin) run = {};

    std::vector<ClockDomain> described;
    const TimeMap reference = maps.front().inverse();
    for (ClockId domain = 0; domain < domains.size(); ++domain) {
        const TimeMap reading = maps[domain].inverse();
        const auto ahead = [&](Time time) {
            return std::clamp(reading(time) - reference(time), -clocksync::time_limit, clocksync::time_limit);
        };
        const double drift = run.empty() ? 0
                                         : 1e6 * static_cast<double>(ahead(run.end) - ahead(run.begin)) /
                                               static_cast<double>(run.length());
        described.push_back({domains.name(domain),
                             domains.ranks(domain),
                             ahead(run.begin + run.length() / 2),
                             drift,
                             std::nullopt,
                             {}});
    }
    if (trace.team.leads() && domains.size() > 1) plot(described, alignment.pairs, maps, run);
    return described;
}

}  // namespace analyzer
