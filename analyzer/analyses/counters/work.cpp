#include "analyzer/analyses/counters/work.hpp"

#include <fmt/core.h>

#include <set>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/model/timeline.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

/// The first counter whose name, without PAPI's prefix and modifiers, is one of these.
CounterId counter_called(const Definitions& definitions, std::initializer_list<std::string_view> names) {
    for (const std::string_view wanted : names) {
        for (std::uint32_t id = 0; id < definitions.counters.size(); ++id) {
            std::string name = support::lower_case(definitions.counters[CounterId{id}].name);
            if (const std::size_t prefix = name.rfind("::"); prefix != std::string::npos) name.erase(0, prefix + 2);
            const bool is_total = definitions.counters[CounterId{id}].mode == Counter::Mode::accumulated;
            if (is_total && name.substr(0, name.find(':')) == wanted) return CounterId{id};
        }
    }
    return none<CounterId>;
}

WorkProfile profile_work(const Trace& trace) {
    const Definitions& definitions = trace.definitions;
    const CounterId instructions =
        counter_called(definitions, {"papi_tot_ins", "instructions", "perf_count_hw_instructions"});
    if (instructions == none<CounterId>) return {};
    const CounterId cycles =
        counter_called(definitions, {"papi_tot_cyc", "cycles", "cpu-cycles", "perf_count_hw_cpu_cycles"});
    const CounterId misses =
        counter_called(definitions, {"papi_l3_tcm", "cache-misses", "perf_count_hw_cache_misses", "llc-load-misses",
                                     "papi_l3_dcm", "papi_l2_tcm", "papi_l2_dcm", "papi_l1_tcm", "papi_l1_dcm",
                                     "papi_l1_ldm", "l1-dcache-load-misses"});

    const auto add_rows = [&](const Rank& rank, std::vector<WorkProfile::Row>& rows) {
        std::map<PathId, Work> sums;
        for (const Thread& thread : rank.threads) {
            Timeline timeline(thread);
            each_counter_level(trace, thread, [&](CounterId counter, Interval interval, double rate) {
                if (counter != instructions && counter != cycles && counter != misses) return;
                timeline.each_piece(interval, [&](StepIndex step, Interval piece) {
                    // What MPI executes is mostly its waiting.
                    if (trace.region_of(timeline.path(step)).does != Does::compute) return;
                    const double time = seconds(piece.length()), count = rate * time;
                    sums[timeline.path(step)] += counter == instructions ? Work{time, count}
                                                 : counter == cycles     ? Work{.cycles = count}
                                                                         : Work{.misses = count};
                });
            });
        }
        for (const auto& [path, work] : sums) rows.push_back({rank.id, path, work});
    };
    return {gather_rows<WorkProfile::Row>(trace, add_rows),
            misses == none<CounterId> ? "" : definitions.counters[misses].name};
}

struct NamedWork {
    std::string name;
    double time, instructions, cycles, misses;
};

const Table<NamedWork> work_table(
    "counted_code", "The program's own code, with its hardware counts summed over the ranks.",
    {{"name", &NamedWork::name, Unit::text, "A region, or the function that takes most of the time before an MPI call"},
     {"time", &NamedWork::time, Unit::seconds, "The time in it, without that of other rows"},
     {"instructions", &NamedWork::instructions, Unit::other, "Instructions"},
     {"cycles", &NamedWork::cycles, Unit::other, "Cycles; 0 if they were not counted"},
     {"misses", &NamedWork::misses, Unit::other, "Misses of the outermost cache that was counted; 0 if none was"}});

/// The longest first.
using CountedCode = std::vector<NamedWork>;

CountedCode name_work(const Trace& trace, const WorkProfile& profile, Symbols& symbols, const SampledCauses& causes) {
    std::map<PathId, Work> by_path;
    for (const WorkProfile::Row& row : profile.rows) by_path[row.path] += row.work;
    std::map<std::string, Work> by_name;
    for (const auto& [path, work] : by_path) {
        const auto cause = causes.of_path.find(path);
        const bool is_instrumented = trace.region_of(path).kind != RegionKind::artificial;
        by_name[is_instrumented                 ? trace.region_of(path).name
                : cause != causes.of_path.end() ? "mostly " + causes.list[cause->second].where
                                                : symbols.describe(path)] += work;
    }
    CountedCode code;
    for (const auto& [name, work] : by_name)
        code.push_back({name, work.seconds, work.instructions, work.cycles, work.misses});
    std::ranges::stable_sort(code, std::greater(), &NamedWork::time);
    return code;
}

void write_work(Page& page, const WorkProfile& profile, const CountedCode& code) {
    constexpr std::size_t longest_list = 5;
    if (code.empty() || (code[0].cycles <= 0 && profile.misses_counter.empty())) return;
    page.heading("How well the code runs, summed over the ranks" +
                 (profile.misses_counter.empty() ? "" : "; misses are " + profile.misses_counter));
    page.list(code, longest_list, [&](const NamedWork& one) {
        std::string rates;
        if (one.cycles > 0) rates = fmt::format("{:.2f} instructions a cycle", one.instructions / one.cycles);
        if (!profile.misses_counter.empty() && one.instructions > 0) {
            rates += fmt::format("{}{:.1f} misses in 1,000 instructions", rates.empty() ? "" : ", ",
                                 1000 * one.misses / one.instructions);
        }
        page.line(fmt::format("  {:>8}  ", time_text(one.time)), one.name + (rates.empty() ? "" : ": " + rates));
    });
}

void write_work(JsonWriter& json, const CountedCode& code) {
    if (!code.empty()) json.key("counted_code").rows(work_table, code);
}

void write_work(TableSink& sink, const CountedCode& code) {
    if (!code.empty()) sink.write(work_table, code);
}

}  // namespace

std::string WorkProfile::compare(const PatternSearch& search, std::span<const std::uint32_t> profile_rows,
                                 const std::vector<RankId>& ranks, bool& is_same_work) const {
    constexpr double notable = 1.1;
    is_same_work = false;
    if (rows.empty() || ranks.empty() || ranks.size() == search.trace.rank_count()) return {};
    std::set<PathId> paths;
    for (const std::uint32_t row : profile_rows) paths.insert(search.row(row).path);
    Work theirs, others;
    for (const Row& row : rows) {
        if (paths.contains(row.path)) (std::ranges::binary_search(ranks, row.rank) ? theirs : others) += row.work;
    }
    if (theirs.instructions <= 0 || others.instructions <= 0) return {};

    // Their time is longer by the product of these two.
    const double more = theirs.instructions / static_cast<double>(ranks.size()) /
                        (others.instructions / static_cast<double>(search.trace.rank_count() - ranks.size()));
    const double slower = theirs.seconds / theirs.instructions / (others.seconds / others.instructions);
    if (more * slower < notable) return {};
    const std::string amount = fmt::format("{:.2f} times the instructions of the others", more);
    if (slower < notable) return " It is more work: " + amount + ".";

    is_same_work = more < notable;
    std::string how = fmt::format("{:.2f} times as slowly", slower);
    if (theirs.cycles > 0 && others.cycles > 0) {
        const double per_cycle = theirs.instructions / theirs.cycles, usual = others.instructions / others.cycles;
        const double clock = theirs.cycles / theirs.seconds, usual_clock = others.cycles / others.seconds;
        how = usual / per_cycle >= usual_clock / clock
                  ? fmt::format("at {:.2f} a cycle against {:.2f}", per_cycle, usual)
                  : fmt::format("on {:.2f} billion cycles a second against {:.2f}", clock / 1e9, usual_clock / 1e9);
    }
    const double missed = theirs.misses / theirs.instructions, usually_missed = others.misses / others.instructions;
    if (usually_missed > 0 && missed > notable * usually_missed)
        how += fmt::format(", with {:.1f} times the cache misses for each", missed / usually_missed);
    return fmt::format(" It is {}: {}, {}.", is_same_work ? "the same work, done more slowly" : "more work, and slower",
                       amount, how);
}

void add_work(Catalogue& all) {
    all.stages.add(profile_work);
    all.stages.add(name_work);
    all.add_text(write_work, Position::closing);
    all.add_json(write_work);
    all.add_tables({&work_table}, write_work);
}

}  // namespace analyzer
