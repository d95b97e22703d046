#include "analyzer/core/clocks/clocks.hpp"

#include <charconv>

#include "analyzer/core/clocks/alignment.hpp"

namespace analyzer {
namespace {

using Bounds = std::vector<std::optional<Duration>>;

constexpr AnomalyKind split_clocks{"split_clocks", Severity::note,
                                   "Ranks on one node do not share a clock, so each was synchronized on its own."};
constexpr AnomalyKind unbounded_clocks{
    "unbounded_clocks", Severity::warning,
    "Nothing limits the error of some clocks, so waits between them and the others may be wrong."};
constexpr AnomalyKind conflicting_pairs{
    "conflicting_clock_pairs", Severity::warning,
    "Some operations contradict the others about the clocks, and were not used for them. Events may be missing."};
constexpr AnomalyKind uncertain_waits{
    "uncertain_waits", Severity::warning,
    "Most of the waiting is within the possible error of the clocks, so who waited for whom is uncertain."};

constexpr AnomalyKind unconfirmed_offsets{
    "unconfirmed_clock_offsets", Severity::note,
    "Most of the waiting rests on the trace's own clocks, which its messages say too little to confirm."};

/// A tracer's own measurement of offsets is better than pairs that leave more room than this.
constexpr Duration loose_bound = 50'000;
/// Recorded offsets that are wrong by more than this are no measurement at all.
constexpr Duration largest_recorded_error = 1'000'000;

/// One way to correct the trace.
struct Choice {
    std::string_view method;
    std::string reason;
    Correction correction;
    Violations left;
    Bounds bounds;
};

class Synchronizer {
public:
    Synchronizer(Trace& trace, const ClockSettings& settings)
        : trace_(trace),
          settings_(settings),
          evidence_(trace),
          threads_(trace),
          alignment_{Domains(trace.definitions, threads_, false)} {}

    Clocks run() {
        const Definitions& definitions = trace_.definitions;
        const bool automatic = settings_.method == SyncMethod::automatic;
        const bool exported = automatic && !definitions.property(RankId{0}, synchronized_property).empty();
        const bool fits = !exported && settings_.method != SyncMethod::recorded && settings_.method != SyncMethod::none;

        Clocks clocks;
        clocks.checked = !definitions.from_mpirecord || domains().size() > 1;
        if (!clocks.checked) {
            alignment_.estimate = clocksync::estimate(domains().clocks(), alignment_.pairs);
        } else if (exported) {
            alignment_.raw = evidence_.survey(domains()).violations;
        } else {
            find_alignment();
        }
        Choice choice = exported ? as_exported() : fits ? fitted() : as_told();
        if (fits && settings_ == ClockSettings{} && !definitions.from_mpirecord) prefer_recorded_if_better(choice);
        if (fits) repair(choice, clocks);

        clocks.method = choice.method;
        clocks.reason = choice.reason;
        clocks.pieces = choice.method == "piecewise" ? alignment_.estimate.pieces : 1;
        clocks.violations_before = alignment_.raw.count;
        clocks.violations_after = choice.left.count;
        clocks.sources = compare_sources(trace_.team, alignment_, settings_.method);
        clocks.domains = describe_domains(trace_, alignment_, choice.correction);
        clocks.domain_of.resize(trace_.rank_count());
        for (ClockId domain = 0; domain < domains().size(); ++domain) {
            clocks.domains[domain].bound = choice.bounds[domain];
            for (const RankId rank : domains().ranks(domain)) clocks.domain_of[rank] = domain;
        }
        note_anomalies(clocks);
        clocks.correction = std::move(choice.correction);
        return clocks;
    }

private:
    const Domains& domains() const { return alignment_.domains; }

    /// Violations within a node mean either several clocks or wrong matches. Only the former yield to a split.
    void find_alignment() {
        alignment_ = align(trace_, evidence_, domains(), settings_);
        if (!domains().guessed() || alignment_.left.within_domains == 0) return;
        // Whether a split helps is not for a coarse method or for a part of the sources to say.
        const Domains each_rank_alone(trace_.definitions, threads_, true);
        Alignment split = align(trace_, evidence_, each_rank_alone, ClockSettings{});
        if (2 * split.left.count >= alignment_.left.count) return;
        alignment_ =
            settings_ == ClockSettings{} ? std::move(split) : align(trace_, evidence_, each_rank_alone, settings_);
        trace_.anomalies.add(split_clocks);
    }

    Choice fitted() const {
        const clocksync::Estimate& estimate = alignment_.estimate;
        Choice choice{"hull",
                      "Straight lines through the fastest messages.",
                      by_domain(trace_.definitions, domains(), maps_of(estimate)),
                      alignment_.left,
                      {}};
        for (const clocksync::Model& model : estimate.models) choice.bounds.push_back(model.bound);
        if (domains().size() == 1) {
            choice.method = settings_.method == SyncMethod::automatic
                                ? "none"
                                : sync_method_names[static_cast<std::size_t>(settings_.method)];
            choice.reason = "All ranks share one clock.";
        } else if (estimate.method == clocksync::Method::regression) {
            choice.method = "regression";
            choice.reason = "Straight lines through the average messages.";
        } else if (estimate.method == clocksync::Method::piecewise) {
            choice.method = "piecewise";
            choice.reason =
                "No straight line fits, so the drift changes in " + std::to_string(estimate.pieces) + " pieces.";
        }
        return choice;
    }

    Choice as_told() const {
        if (settings_.method == SyncMethod::none) {
            return given("none", "The times are as each clock gave them.",
                         by_domain(trace_.definitions, domains(), std::vector<TimeMap>(domains().size())));
        }
        Correction correction{{}, threads_.recorded, {}};
        while (correction.index.size() < correction.models.size()) correction.index.add(correction.index.size());
        return given("recorded", "The trace's own clock offsets.", std::move(correction));
    }

    Choice as_exported() const {
        Choice choice{"none",
                      "The trace was synchronized when it was exported.",
                      by_domain(trace_.definitions, domains(), std::vector<TimeMap>(domains().size())),
                      alignment_.raw,
                      {}};
        for (ClockId domain = 0; domain < domains().size(); ++domain) {
            const std::string_view text =
                trace_.definitions.property(domains().ranks(domain).front(), synchronized_property);
            Duration bound = 0;
            const bool known = std::from_chars(text.data(), text.data() + text.size(), bound).ec == std::errc();
            choice.bounds.push_back(known ? std::optional(std::clamp<Duration>(bound, 0, clocksync::time_limit))
                                          : std::nullopt);
        }
        return choice;
    }

    /// A correction that does not come from the pairs. It is as wrong as the estimate, and as far from that.
    Choice given(std::string_view method, std::string reason, Correction correction) const {
        const Violations left =
            correction.is_identity() ? alignment_.raw : evidence_.check(domains(), correction).violations;
        Choice choice{method, std::move(reason), std::move(correction), left, {}};
        const auto map_of = [&](RankId rank) {
            const RankDefinition& definition = trace_.definitions.ranks[rank];
            return definition.threads > 0 ? choice.correction.map(definition.first_thread) : TimeMap();
        };
        const TimeMap reference = map_of(RankId{0});
        for (ClockId domain = 0; domain < domains().size(); ++domain) {
            clocksync::Model model = alignment_.estimate.models[domain];
            model.map = model.map.then(reference);
            std::optional<Duration>& bound = choice.bounds.emplace_back(model.bound);
            for (const RankId rank : domains().ranks(domain)) {
                bound = std::max(bound, clocksync::bound_of(map_of(rank), model, domains().clocks()[domain]));
            }
        }
        return choice;
    }

    /// Loose pairs put their middle anywhere, while the tracer may have measured, or the clocks may simply agree.
    void prefer_recorded_if_better(Choice& choice) const {
        const std::optional<Duration> bound = alignment_.largest_bound(alignment_.estimate);
        if (bound && *bound <= loose_bound) return;
        const std::vector<TimeMap>& maps = domains().recorded();
        const auto extent = [&](ClockId domain) {
            return Interval{maps[domain](domains().clocks()[domain].first),
                            maps[domain](domains().clocks()[domain].last)};
        };
        for (ClockId domain = 1; domain < domains().size(); ++domain) {
            const bool apart = extent(domain).begin > extent(0).end || extent(domain).end < extent(0).begin;
            if (apart && domains().has_events(domain) && domains().has_events(0)) return;
        }
        Choice recorded =
            given("recorded", "The trace's own times, since its messages say too little about the clocks.",
                  by_domain(trace_.definitions, domains(), maps));
        const Duration tolerated = std::min(bound.value_or(latest_time) / 10, largest_recorded_error);
        const bool fewer = !alignment_.estimate.consistent && recorded.left.count < choice.left.count;
        if (recorded.left.worst_between_domains <= tolerated || fewer) choice = std::move(recorded);
    }

    /// Only orderings that the shifts might break take part. Shifts can add up, so that may take a few tries.
    void repair(Choice& choice, Clocks& clocks) const {
        constexpr int most_tries = 6;
        if (choice.left.count == choice.left.within_domains) return;
        Duration spare = choice.left.worst_between_domains;
        if (std::ranges::all_of(choice.bounds, [](auto& bound) { return bound.has_value(); })) {
            spare = std::min(spare, 2 * **std::max_element(choice.bounds.begin(), choice.bounds.end()));
        }
        for (int tries = 0; tries < most_tries; ++tries) {
            spare = 2 * std::min(spare, clocksync::time_limit);
            const auto orderings = evidence_.close_calls(domains(), choice.correction, spare, choice.bounds);
            if (!orderings) return;
            clocksync::Repair repair = clocksync::repair(domains().size(), *orderings);
            if (repair.largest_shift == 0) return;
            if (repair.largest_shift > spare) {
                spare = repair.largest_shift;
                continue;
            }
            choice.correction.repairs = std::move(repair.maps);
            const std::uint64_t before = choice.left.count;
            choice.left = evidence_.check(domains(), choice.correction).violations;
            clocks.violations_repaired = before - std::min(before, choice.left.count);
            clocks.largest_repair = repair.largest_shift;
            for (ClockId domain = 0; domain < domains().size(); ++domain) {
                const TimeMap& shift = choice.correction.repairs[domain];
                if (shift.is_identity() || !choice.bounds[domain]) continue;
                *choice.bounds[domain] +=
                    clocksync::distance(shift, TimeMap(), shift.knots().front().from, shift.knots().back().from);
            }
            return;
        }
    }

    void note_anomalies(const Clocks& clocks) {
        std::vector<RankId> unbounded;
        for (ClockId domain = 0; domain < domains().size(); ++domain) {
            if (clocks.domains[domain].bound || !domains().has_events(domain)) continue;
            unbounded.insert(unbounded.end(), domains().ranks(domain).begin(), domains().ranks(domain).end());
        }
        std::sort(unbounded.begin(), unbounded.end());
        if (!unbounded.empty()) {
            const char* why = alignment_.estimate.consistent
                                  ? "It takes traffic both to rank 0's clock and from it, which is lacking for "
                                  : "The operations contradict each other about ";
            trace_.anomalies.add(unbounded_clocks, unbounded.size(), why + name_ranks(unbounded) + ".");
        }
        for (std::size_t source = 0; source < pair_source_names.size(); ++source) {
            if (settings_.sources[source] && !alignment_.used[source] && alignment_.by_source[source].count() > 0) {
                trace_.anomalies.add(conflicting_pairs, 1, "Left out: " + std::string(pair_source_names[source]) + ".");
            }
        }
    }

    Trace& trace_;
    const ClockSettings& settings_;
    Evidence evidence_;
    ThreadClocks threads_;
    Alignment alignment_;
};

}  // namespace

std::optional<Duration> Clocks::bound() const {
    Duration largest = 0;
    for (const ClockDomain& domain : domains) {
        if (!domain.bound) return std::nullopt;
        largest = std::max(largest, *domain.bound);
    }
    return largest;
}

std::optional<Duration> Clocks::uncertainty(RankId one, RankId other) const {
    if (domain_of[one] == domain_of[other]) return 0;
    const std::optional<Duration>& first = domains[domain_of[one]].bound;
    const std::optional<Duration>& second = domains[domain_of[other]].bound;
    return first && second ? std::optional(*first + *second) : std::nullopt;
}

void weigh_uncertainty(Trace& trace, std::uint64_t messages_out_of_order, Clocks& clocks) {
    if (!clocks.checked) clocks.violations_before = clocks.violations_after = messages_out_of_order;

    if (clocks.domains.size() == 1) return;
    struct Waiting {
        Duration all = 0;
        Duration uncertain = 0;
    };
    const std::vector<Waiting> waiting = per_rank(trace, [&](const Rank& rank) {
        Waiting sum;
        for (const Thread& thread : rank.threads) {
            for (const Wait& wait : thread.waits) {
                sum.all += wait.amount;
                if (wait.cause == none<ThreadId>) continue;
                const auto uncertainty = clocks.uncertainty(rank.id, trace.definitions.rank_of(wait.cause));
                sum.uncertain += std::min(wait.amount, uncertainty.value_or(wait.amount));
            }
        }
        return sum;
    });
    Duration all = 0;
    for (const Waiting& part : waiting) {
        all += part.all;
        clocks.uncertain_waiting += part.uncertain;
    }
    if (!clocks.bound() || clocks.uncertain_waiting <= all / 2) return;
    trace.anomalies.add(clocks.method == "recorded" ? unconfirmed_offsets : uncertain_waits);
}

Clocks synchronize_clocks(Trace& trace, const ClockSettings& settings) {
    Clocks clocks = Synchronizer(trace, settings).run();
    const Correction& correction = clocks.correction;
    clocks.retimed = !correction.is_identity();
    if (!clocks.retimed) return clocks;
    each_rank(trace, [&](Rank& rank) {
        const auto moves = [&](const Thread& thread) { return !correction.map(thread.id).is_identity(); };
        if (std::ranges::none_of(rank.threads, moves)) return;
        retime(rank, [&](const Thread& thread, Time time) { return correction(thread.id, time); });
    });
    return clocks;
}

}  // namespace analyzer
