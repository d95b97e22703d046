#include "analyzer/analyses/findings/search.hpp"

#include <fmt/core.h>

#include <numeric>

#include "analyzer/model/processes.hpp"

namespace analyzer {
namespace {

/// A finding costs at least this part of the time between MPI_Init and MPI_Finalize,
constexpr double least_share = 0.02;
/// and this part of the whole trace, so that a program that only starts and ends has none.
constexpr double least_share_of_trace = 0.002;

/// The ranks with nine tenths of the sum, and those that are not far behind them.
std::vector<RankId> leading_ranks(std::vector<std::pair<RankId, double>> costs, double sum) {
    constexpr double least_covered = 0.9;
    constexpr double far_behind = 0.5;
    std::ranges::stable_sort(costs, std::greater(), [](const auto& one) { return one.second; });
    std::vector<RankId> ranks;
    double covered = 0;
    for (const auto& [rank, cost] : costs) {
        if (covered >= least_covered * sum && cost < far_behind * costs[0].second) break;
        ranks.push_back(rank);
        covered += cost;
    }
    std::sort(ranks.begin(), ranks.end());
    return ranks;
}

/// The recorder's own work, or a pause in the recording. Neither is the program's to fix.
bool is_measurement(const Trace& trace, PathId path) {
    const RegionId region = trace.paths[path].region;
    return trace.region_of(path).kind == RegionKind::artificial && !is_program(trace.definitions, region) &&
           region != thread_region;
}

Load spread(IdVector<RankId, double> per_rank) {
    const double sum = std::accumulate(per_rank.begin(), per_rank.end(), 0.0);
    const double mean = sum / static_cast<double>(per_rank.size());
    const double most = std::ranges::max(per_rank);
    return {std::move(per_rank), mean, most};
}

}  // namespace

const SampledCause* PatternSearch::cause_of(PathId path) const {
    const auto found = causes_.of_path.find(path);
    return found == causes_.of_path.end() ? nullptr : &causes_.list[found->second];
}

/// What the paths of one Place have in common.
WideKey PatternSearch::place_of(PathId path, std::map<std::string, std::uint32_t>& descriptions) const {
    const CallPath& place = trace.paths[path];
    if (const SampledCause* cause = cause_of(path)) return {UINT64_MAX, std::uint64_t(cause - causes_.list.data())};
    if (place.stack != none<ContextId>) {
        const std::string text = place.leads_to == none<RegionId> ? symbols.call_site(path) : symbols.describe(path);
        return {UINT64_MAX - 1,
                joined(number(place.region), descriptions.try_emplace(text, descriptions.size()).first->second)};
    }
    // Without a call site, the caller tells the calls of one MPI function apart.
    const bool by_caller = place.site == none<StringId> && trace.region_of(path).is_call();
    const RegionId caller = by_caller ? trace.paths[place.parent].region : none<RegionId>;
    return {joined(number(caller), number(place.region)), joined(number(place.leads_to), number(place.site))};
}

std::string ranks_do(const std::vector<RankId>& ranks, std::string_view verb) {
    std::string text = fmt::format("{} {}{}", name_ranks(ranks), verb, ranks.size() == 1 ? "s" : "");
    text[0] = 'R';
    return text;
}

std::pair<double, double> Load::split(const std::vector<RankId>& ranks) const {
    double theirs = 0;
    double others = 0;
    for (std::uint32_t rank = 0; rank < per_rank.size(); ++rank)
        (std::ranges::binary_search(ranks, RankId{rank}) ? theirs : others) += per_rank[RankId{rank}];
    const auto mean_of = [](double sum, std::size_t count) { return count > 0 ? sum / static_cast<double>(count) : 0; };
    return {mean_of(theirs, ranks.size()), mean_of(others, per_rank.size() - ranks.size())};
}

PatternSearch::PatternSearch(const Trace& analyzed, Symbols& names, const Profile& rows, const Summary& sums,
                             const DelayCosts& costs, const SampledCauses& causes, Duration run)
    : trace(analyzed),
      symbols(names),
      profile(rows),
      summary(sums),
      length(run),
      causes_(causes),
      width_(std::max<std::size_t>(1, mpi_rank_count(trace.definitions))) {
    constexpr int most_cost_per_work = 4;
    for (const DelayDetail& entry : costs.details) details_[joined(number(entry.thread), number(entry.path))] = &entry;
    FlatMap<WideKey, std::size_t> known;
    std::map<std::string, std::uint32_t> descriptions;
    IdVector<PathId, std::optional<std::size_t>> place_of_path(trace.paths.size());
    unclaimed_.reserve(profile.rows.size());
    for (const ProfileRow& entry : profile.rows) {
        const auto index = static_cast<std::uint32_t>(unclaimed_.size());
        // Work cannot keep each other thread waiting for much longer than it lasts. More than that is charged to it
        // when its thread merely started late, which the program cannot help.
        const Duration work = std::max<Duration>(0, entry.time - entry.waiting);
        const bool plausible =
            trace.region_of(entry.path).does == Does::synchronize ||
            entry.delay.total() / static_cast<Duration>(most_cost_per_work * trace.definitions.threads.size()) <= work;
        unclaimed_.push_back({plausible ? entry.delay.total() - detail(entry).among_threads : 0, work});
        const Region& region = trace.region_of(entry.path);
        if (!entry.takes_part || region.does == Does::start_or_end || is_measurement(trace, entry.path)) continue;
        std::vector<Place>& places = region.is_call() ? calls_ : code_;
        std::optional<std::size_t>& place = place_of_path[entry.path];
        if (!place) place = known.find_or_add(place_of(entry.path, descriptions), places.size());
        if (place == places.size()) places.push_back({entry.path, {}, cause_of(entry.path)});
        places[*place].rows.push_back(index);
    }
}

const DelayDetail& PatternSearch::detail(const ProfileRow& entry) const {
    static constexpr DelayDetail nothing;
    const DelayDetail* const* found = details_.find(joined(number(entry.thread), number(entry.path)));
    return found ? **found : nothing;
}

std::vector<std::uint32_t> PatternSearch::rows_where(const std::function<bool(const ProfileRow&)>& wanted) const {
    std::vector<std::uint32_t> rows;
    for (std::uint32_t index = 0; index < unclaimed_.size(); ++index) {
        if (row(index).takes_part && wanted(row(index))) rows.push_back(index);
    }
    return rows;
}

Blame PatternSearch::weigh(std::span<const std::uint32_t> rows,
                           const std::function<RowCost(const ProfileRow&)>& wanted) const {
    Blame blame;
    for (const std::uint32_t index : rows) {
        const RowCost asked = wanted(row(index));
        const RowCost claim{std::min(asked.waiting, unclaimed_[index].waiting),
                            std::min(asked.own, unclaimed_[index].own)};
        if (claim.waiting + claim.own > 0) blame.parts.emplace_back(index, claim);
    }
    sum_up(blame);
    return blame;
}

void PatternSearch::sum_up(Blame& blame) const {
    std::vector<std::pair<RankId, double>> by_rank;
    Duration largest = 0;
    for (const auto& [index, claim] : blame.parts) {
        const ProfileRow& entry = row(index);
        blame.waiting += seconds(claim.waiting);
        blame.own += seconds(claim.own);
        if (by_rank.empty() || by_rank.back().first != entry.rank) by_rank.emplace_back(entry.rank, 0);
        by_rank.back().second += seconds(claim.waiting + claim.own);
        if (claim.waiting + claim.own > largest) {
            largest = claim.waiting + claim.own;
            blame.path = entry.path;
            blame.late_call = detail(entry).late_call;
        }
        const Duration caused = claim.waiting + (detail(entry).among_threads > 0 ? claim.own : 0);
        if (const Duration lost = std::min(detail(entry).worst, caused); lost > blame.worst.lost) {
            blame.worst = {entry.rank, detail(entry).worst_interval, lost};
        }
    }
    double at_that_call = 0;
    for (const auto& [index, claim] : blame.parts)
        at_that_call += detail(row(index)).late_call == blame.late_call ? seconds(claim.waiting) : 0;
    if (at_that_call < majority * blame.waiting) blame.late_call = none<PathId>;
    blame.ranks = leading_ranks(std::move(by_rank), blame.cost());
}

Blame PatternSearch::waiting_caused(std::span<const std::uint32_t> rows) const {
    return weigh(rows, [](const ProfileRow& entry) { return RowCost{entry.delay.total(), 0}; });
}

Blame PatternSearch::waiting_caused(std::span<const std::uint32_t> rows, Duration DelayDetail::*kind) const {
    return weigh(rows, [&](const ProfileRow& entry) {
        return RowCost{entry.delay.total() > 0 ? detail(entry).*kind : 0, 0};
    });
}

Blame PatternSearch::behind(std::span<const LostTime> losses) const {
    FlatMap<std::uint64_t, Duration> lost;
    for (const LostTime& loss : losses) lost[joined(number(loss.rank), number(loss.path))] += loss.time;
    IdVector<RankId, Duration> work(trace.rank_count());
    FlatMap<std::uint64_t, Duration> work_there;
    for (const ProfileRow& entry : profile.rows) {
        if (!entry.takes_part) continue;
        work[entry.rank] += entry.time - entry.waiting;
        work_there[joined(number(entry.rank), number(entry.path))] += entry.time - entry.waiting;
    }
    const auto others = static_cast<double>(trace.rank_count() - 1);
    return weigh(rows_where([](const ProfileRow&) { return true; }), [&](const ProfileRow& entry) {
        const Duration* here = lost.find(joined(number(entry.rank), number(entry.path)));
        const Duration* anywhere = lost.find(joined(number(entry.rank), number(none<PathId>)));
        // Threads in the same code have a row each, and share the loss.
        const Duration all = work_there[joined(number(entry.rank), number(entry.path))];
        Duration own = here && all > 0 ? scaled(*here, entry.time - entry.waiting, all) : 0;
        if (anywhere && work[entry.rank] > 0) own += scaled(*anywhere, entry.time - entry.waiting, work[entry.rank]);
        // At worst, all other ranks wait for as long as this one was held up.
        const double waiting = std::min(static_cast<double>(own) * others, static_cast<double>(entry.delay.total()));
        return RowCost{static_cast<Duration>(waiting), own};
    });
}

WaitingRanks PatternSearch::waiting_ranks(const std::function<Duration(const WaitRow&)>& waited) const {
    WaitingRanks found;
    std::vector<std::pair<RankId, double>> by_rank;
    FlatMap<std::uint64_t, double> by_path;
    double sum = 0;
    double most = 0;
    for (const WaitRow& entry : profile.waits) {
        const double time = seconds(waited(entry));
        if (time <= 0) continue;
        if (by_rank.empty() || by_rank.back().first != entry.rank) by_rank.emplace_back(entry.rank, 0);
        by_rank.back().second += time;
        sum += time;
        if (const double so_far = by_path[number(entry.path)] += time; so_far > most) {
            most = so_far;
            found.path = entry.path;
        }
        if (const Duration lost = std::min(entry.longest.length(), waited(entry)); lost > found.worst.lost)
            found.worst = {entry.rank, entry.longest, lost};
    }
    found.ranks = leading_ranks(std::move(by_rank), sum);
    return found;
}

Load PatternSearch::load(std::span<const std::uint32_t> rows) const {
    IdVector<RankId, double> per_rank(trace.rank_count());
    for (const std::uint32_t index : rows)
        per_rank[row(index).rank] += seconds(unclaimed_[index].own) / row(index).team_size;
    return spread(std::move(per_rank));
}

Load PatternSearch::load(const Place& place) const {
    return place.cause ? spread(place.cause->per_rank) : load(place.rows);
}

double PatternSearch::gain_if_removed(const Place& place) const {
    IdVector<RankId, double> other_work = load(place).per_rank;
    for (double& work : other_work) work = -work;
    for (const std::vector<Place>* places : {&code_, &calls_}) {
        for (const Place& some : *places) {
            // Code before MPI_Init is no part of the run.
            const RegionId next = trace.paths[some.path].leads_to;
            if (next != none<RegionId> && trace.definitions.regions[next].role == CallRole::init) continue;
            for (const std::uint32_t index : some.rows)
                other_work[row(index).rank] += seconds(unclaimed_[index].own) / row(index).team_size;
        }
    }
    double on_path = 0;
    for (const std::uint32_t index : place.rows) on_path += seconds(row(index).on_path);
    return std::min(place.cause ? place.cause->on_path : on_path, seconds(length) - std::ranges::max(other_work));
}

std::string PatternSearch::describe(PathId path) const {
    const SampledCause* cause = cause_of(path);
    return cause ? cause->where : symbols.describe(path);
}

double PatternSearch::share(const Blame& blame, const std::function<Duration(const ProfileRow&)>& part) const {
    double picked = 0;
    double whole = 0;
    for (const auto& [index, claim] : blame.parts) {
        picked += seconds(part(row(index)));
        whole += seconds(row(index).delay.total() - detail(row(index)).among_threads);
    }
    return whole > 0 ? picked / whole : 0;
}

bool PatternSearch::is_overload(const Place& place, const Blame& blame) const {
    constexpr double least_share_in_region = 0.25;
    // A cause that samples show may be only the largest part of the work that is uneven.
    const bool stands_out = place.cause && blame.ranks.size() < trace.rank_count();
    if (load(place).imbalance() < (stands_out ? least_share_in_region : majority) * blame.waiting) return false;
    if (place.cause) return true;
    const CallPath& path = trace.paths[place.path];
    if (path.leads_to == none<RegionId> || blame.ranks.size() * 2 <= trace.rank_count()) return true;
    // The same code may lead up to a send on some ranks and to a receive on others.
    const auto in_region = [&](const ProfileRow& entry) { return trace.paths[entry.path].region == path.region; };
    return load(rows_where(in_region)).imbalance() >= least_share_in_region * blame.waiting;
}

double PatternSearch::rank_time() const {
    return seconds(length) * static_cast<double>(width_);
}

Duration PatternSearch::recorded_length() const {
    return trace.window.length() - (summary.critical_path.interval.length() - length);
}

bool PatternSearch::matters(double cost) const {
    const double whole_trace = seconds(recorded_length()) * static_cast<double>(width_);
    return cost > 0 && cost >= least_share * rank_time() && cost >= least_share_of_trace * whole_trace;
}

void PatternSearch::report_work(Finding finding, const Place& place, const Blame& blame) {
    const double shared = blame.cost() / static_cast<double>(width_);
    if (const double removed = gain_if_removed(place); removed > shared) finding.gain_if_removed = removed;
    report(std::move(finding), blame);
}

/// A process without MPI shares its loss with nobody, and those that wait for it lose the same seconds again.
double PatternSearch::gain_among_processes(const Blame& blame) const {
    double gain = 0;
    double on_path = 0;
    for (const auto& [index, claim] : blame.parts) {
        on_path += seconds(row(index).on_path);
        gain += is_mpi_rank(trace.definitions, row(index).rank)
                    ? seconds(claim.own + claim.waiting) / static_cast<double>(width_)
                    : seconds(blame.own > 0 ? claim.own : claim.waiting);
    }
    return std::min(gain, blame.on_path.value_or(on_path));
}

void PatternSearch::report(Finding finding, const Blame& blame) {
    const auto width = static_cast<double>(width_);
    if (finding.gain <= 0 && mpi_rank_count(trace.definitions) < trace.rank_count()) {
        finding.gain = finding.cost / width + gain_among_processes(blame);
        if (finding.gain <= 0) return;
    }
    finding.cost += blame.cost();
    if (!matters(finding.gain > 0 ? finding.gain * width : finding.cost)) return;
    for (const auto& [index, claim] : blame.parts) {
        unclaimed_[index].waiting -= claim.waiting;
        unclaimed_[index].own -= claim.own;
    }
    if (finding.ranks.empty()) finding.ranks = blame.ranks;
    if (finding.path == none<PathId>) finding.path = blame.path;
    if (finding.worst.rank == none<RankId>) finding.worst = blame.worst;
    if (finding.worst.rank == none<RankId> && !finding.ranks.empty())
        finding.worst = {finding.ranks[0], summary.critical_path.interval, 0};
    if (finding.path != none<PathId>) {
        const SampledCause* cause = finding.where.empty() ? cause_of(finding.path) : nullptr;
        if (finding.where.empty()) finding.where = describe(finding.path);
        if (cause) {
            finding.stack = cause->stack;
            finding.source = cause->stack[0];
        } else if (finding.stack.empty()) {
            for (const SourceLocation* frame : symbols.stack(finding.path).frames) finding.stack.push_back(*frame);
            std::ranges::reverse(finding.stack);
        }
        if (finding.source.file.empty()) finding.source = symbols.locate(finding.path);
    }
    findings_.push_back(std::move(finding));
}

}  // namespace analyzer
