// mpianalyze predict, compare and scaling
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/apps/session.hpp"
#include "analyzer/core/profile/summary.hpp"
#include "analyzer/core/replay/overlap.hpp"
#include "analyzer/core/stages.hpp"
#include "analyzer/export/report.hpp"
#include "analyzer/import/summary/job_summary.hpp"
#include "support/text.hpp"

namespace analyzer::cli {
namespace {

constexpr Option json_option{"json", "FILE", "also write the results as JSON; with -, in place of the text"};

void write_reports(const Arguments& arguments, const Session& session, const std::string& text,
                   const std::string& json) {
    const std::optional<std::string> path = arguments.value("json");
    if (path != "-" && arguments.value("html") != "-") session.write("-", text);
    if (path) session.write(*path, json);
}

/// Collective. What the leader passed.
bool agree(const Session& session, bool leaders) {
    return !session.team().broadcast(leaders ? "yes" : "").empty();
}

/// Collective. The result is the leader's.
RunSummary summary_of(Session& session, const std::string& trace, Naming naming, html::Report* page = nullptr) {
    RunSummary run;
    session.accept_summaries();
    const std::unique_ptr<Results> results = session.analyze(trace, [&](Results& some) {
        if (page && is_summary(some.get<TraceFile>().anchor))
            throw needs_events(trace, "the page of a comparison needs them");
        if (page) some.make_all();
        run = summarize_run(some, trace, naming);
    });
    if (page) page->add_run(*results, trace);
    return run;
}

Speedup parse_speedup(const std::string& text) {
    constexpr double least_factor = 1e-6;
    const std::size_t equals = text.rfind('=');
    const std::string_view name = support::trim(std::string_view(text).substr(0, equals));
    const std::optional<double> factor =
        equals == std::string::npos ? std::nullopt : parse_number<double>(text.substr(equals + 1), "x");
    if (name.empty() || !factor || !(*factor >= least_factor))
        throw UsageError("--speedup takes a region and a factor above 0, such as solve=2, not '" + text + "'");
    return {std::string(name), *factor};
}

/// Bytes per second, from "10GB/s", "1.5GiB/s", "100Gbit/s" or "25Gbps". Only KiB and its like are powers of 1024.
double parse_bandwidth(const std::string& text) {
    const std::string_view whole = support::trim(text);
    const std::size_t split = std::min(whole.find_first_not_of("0123456789.eE+"), whole.size());
    std::string_view unit = support::trim(whole.substr(split));
    const auto take_end = [&](std::initializer_list<std::string_view> ends) {
        return std::ranges::any_of(ends, [&](std::string_view end) {
            if (!support::lower_case(unit).ends_with(end)) return false;
            unit.remove_suffix(end.size());
            return true;
        });
    };
    take_end({"/s", "/sec", "ps"});
    // "Gb" is bits, as in the names of networks, while "gb" comes from not caring for letter case.
    const bool is_small_b = unit.size() > 1 && unit.ends_with('b') && unit[0] >= 'A' && unit[0] <= 'Z';
    const bool in_bits = take_end({"bit", "bits"}) || is_small_b || whole.ends_with("bps");
    take_end({"bytes", "byte", "b"});
    const double base = take_end({"i"}) ? 1024 : 1000;
    const std::size_t prefix = unit.size() == 1 ? std::string_view("kmgt").find(support::lower_case(unit)) : 0;
    const double rate = parse_number<double>(whole.substr(0, split)).value_or(0) *
                        (unit.empty() ? 1 : std::pow(base, prefix + 1)) / (in_bits ? 8 : 1);
    if (unit.size() > 1 || prefix == std::string_view::npos || !(rate >= 1) || !std::isfinite(rate))
        throw UsageError("--bandwidth takes a rate above 0, such as 10GB/s or 100Gbit/s, not '" + text + "'");
    return rate;
}

Scenario parse_scenario(const Arguments& arguments) {
    constexpr Duration most_latency = 100'000'000'000;
    Scenario scenario{.without_noise = arguments.has("without-noise"), .ideal_network = arguments.has("ideal-network")};
    for (const std::string& text : arguments.values("speedup")) scenario.speedups.push_back(parse_speedup(text));
    for (const std::string& text : arguments.values("balance")) {
        scenario.balanced.emplace_back(support::trim(text));
        if (scenario.balanced.back().empty()) throw UsageError("--balance takes the name of a function, such as solve");
    }
    if (const std::optional<std::string> text = arguments.value("latency")) {
        scenario.latency = support::parse_duration(*text).value_or(-1);
        if (scenario.latency < 0 || scenario.latency > most_latency)
            throw UsageError("--latency takes a time from 0 to 100 s, such as 5us, not '" + *text + "'");
    }
    scenario.without_io = arguments.has("without-io");
    scenario.shared_memory = arguments.has("shared-memory");
    if (const std::optional<std::string> text = arguments.value("bandwidth"))
        scenario.bandwidth = parse_bandwidth(*text);
    for (const std::string& text : arguments.values("overlap")) {
        scenario.overlapped.emplace_back(support::trim(text));
        if (scenario.overlapped.back().empty())
            throw UsageError("--overlap takes a call's place, such as solver.c:120");
    }
    return scenario;
}

/// What to say about a place that has no blocking call.
std::string unknown_call_message(Results& results, const std::string& name) {
    constexpr std::size_t most_named = 5;
    const Trace& trace = results.get<Trace>();
    std::map<PathId, Duration> by_path;
    for (const Rank& rank : trace.ranks) {
        for (const Thread& thread : rank.threads) {
            for (const Wait& wait : thread.waits) by_path[thread.paths[wait.node]] += wait.amount;
        }
    }
    std::map<std::string, Duration> waiting;
    for (const auto& [path, time] : by_path) {
        if (has_nonblocking_form(trace.region_of(path))) waiting[results.get<Symbols>().call_site(path)] += time;
    }
    const Shares longest = largest_first(waiting);
    std::string list;
    for (const Share& share : first_few(longest, most_named))
        list += (list.empty() ? " Those that wait longest are '" : "', '") + share.name;
    return fmt::format("the trace has no blocking MPI call at '{}'.{}", name, list.empty() ? "" : list + "'.");
}

/// What to say about a name that the trace does not have.
std::string unknown_name_message(Results& results, const std::string& name) {
    const PathSummary& path = results.get<Summary>().critical_path;
    const Shares inclusive = largest_first(results.get<ContextProfile>().inclusive);
    if (name == preempted_state) return "preemption is no code. --without-noise takes it away.";
    std::vector<std::string_view> names;
    for (const Shares* shares : {&path.per_region, &path.per_function, &inclusive}) {
        for (const Share& share : *shares) {
            std::string_view rest = std::string_view(share.name).substr(0, share.name.find('('));
            for (; rest.find("::") != std::string_view::npos; rest.remove_prefix(rest.find("::") + 2))
                names.push_back(rest);
            names.push_back(rest);
        }
    }
    return fmt::format("the trace has no region, function, module or FILE:LINE named '{}'.{}", name,
                       support::suggestion(name, names));
}

ExitStatus run_predict(const Arguments& arguments, Session& session) {
    const Scenario scenario = parse_scenario(arguments);
    const std::unique_ptr<Results> results = session.analyze(arguments.operands[0], [](Results& some) {
        some.make({typeid(CriticalPath), typeid(AnomalyReport)});
    });
    const Trace& trace = results->get<Trace>();
    session.settings().progress("replaying", 0);
    Prediction prediction;
    try {
        prediction = predict(trace, results->get<Symbols>(), results->get<CriticalPath>(), scenario);
    } catch (const UnknownRegion& error) {
        throw UsageError(unknown_name_message(*results, error.what()));
    } catch (const UnknownCallSite& error) {
        throw UsageError(unknown_call_message(*results, error.what()));
    }
    const bool lacks_noise = scenario.without_noise && !results->get<KernelResult>().has_class("sched");
    if (!session.team().leads()) return ExitStatus::success;
    session.clear_progress();
    if (lacks_noise)
        say("this trace does not show when ranks were preempted, so there is no such noise to remove. mpirecord "
            "records it by default.");
    const auto does_io = [](const Region& region) { return region.does == Does::file_io; };
    if (scenario.without_io && std::ranges::none_of(trace.definitions.regions, does_io))
        say("this trace shows no file I/O, so there is none to remove. mpirecord records it by default.");
    const bool complete = results->get<AnomalyReport>().complete;
    write_reports(arguments, session, prediction_text(trace.rank_count(), complete, scenario, prediction),
                  prediction_json(trace.rank_count(), complete, scenario, prediction));
    return ExitStatus::success;
}

/// Why the new run does not pass --fail-above. One that cannot be shown to pass does not.
std::optional<std::string> failure_to_meet(double limit, const Comparison& runs) {
    if (runs.after.ended_early) return "the new run ended early, so it does not pass --fail-above";
    if (runs.after.length <= 0) return "the new run has no critical path to compare; check --from and --to";
    if (runs.percent <= limit) return std::nullopt;
    return fmt::format("the time changes by {:+.1f}%, which is above the limit of {:g}%", runs.percent, limit);
}

ExitStatus run_compare(const Arguments& arguments, Session& session) {
    std::optional<double> limit;
    if (const std::optional<std::string> text = arguments.value("fail-above")) {
        limit = parse_number<double>(*text, "%");
        if (!limit || !std::isfinite(*limit))
            throw UsageError("--fail-above takes a percentage, such as 5 or 2.5%, not '" + *text + "'");
    }
    std::optional<html::Report> page = requested_page(arguments, 2);
    const auto summary_at = [&](std::size_t operand) {
        return summary_of(session, arguments.operands[operand], Naming::without_lines, page ? &*page : nullptr);
    };
    RunSummary before = summary_at(0);
    const Comparison runs = compare(std::move(before), summary_at(1));
    const bool exceeded = agree(session, limit && failure_to_meet(*limit, runs));
    if (session.team().leads()) {
        write_reports(arguments, session, comparison_text(runs), comparison_json(runs));
        if (page) {
            page->add_comparison(comparison_json(runs));
            session.write(*arguments.value("html"), page->page());
        }
        if (exceeded) say(failure_to_meet(*limit, runs).value_or(""));
    }
    return exceeded ? ExitStatus::threshold_exceeded : ExitStatus::success;
}

ExitStatus run_scaling(const Arguments& arguments, Session& session) {
    const std::optional<std::string> text = arguments.value("ranks");
    const std::uint32_t ranks = text ? parse_number<std::uint32_t>(*text).value_or(0) : 0;
    if (ranks == 0) throw UsageError("scaling needs --ranks with the number of ranks to predict, such as --ranks 1024");
    std::vector<RunSummary> runs;
    std::set<std::size_t> sizes;
    for (const std::string& trace : arguments.operands) {
        runs.push_back(summary_of(session, trace, Naming::with_lines));
        sizes.insert(runs.back().ranks);
    }
    if (agree(session, sizes.size() < 2))
        throw UsageError("these runs all have the same number of ranks. Record two sizes at least, and better four.");
    if (session.team().leads()) {
        const Forecast result = forecast(std::move(runs), ranks);
        write_reports(arguments, session, forecast_text(result), forecast_json(result));
    }
    return ExitStatus::success;
}

}  // namespace

Command predict_command() {
    return {"predict",
            "TRACE [OPTION...]",
            "Say how long the run would take after a change",
            1,
            1,
            {
                {"speedup", "REGION=FACTOR",
                 "make a region, a function with its callees, or the code at FILE:LINE that much faster", true},
                {"balance", "FUNCTION", "give each rank the mean rank's time in it, callees included", true},
                {"without-noise", nullptr, "take away preemption and interrupts"},
                {"latency", "TIME", "add this to every message: 5us"},
                {"without-io", nullptr, "let the calls that read and write files take no time"},
                {"ideal-network", nullptr, "let communication take no time"},
                {"bandwidth", "RATE", "move all data at this rate, on a link for each rank: 10GB/s, 100Gbit/s"},
                {"shared-memory", nullptr, "let the ranks of a node pass their messages by pointer"},
                {"overlap", "FILE:LINE", "make that blocking call nonblocking, completed at the next MPI call", true},
                json_option,
            },
            run_predict};
}

Command compare_command() {
    return {"compare",
            "OLD NEW [OPTION...]",
            "Say what differs between two runs, and why",
            2,
            2,
            with_page_options({
                {"fail-above", "PERCENT", "exit with status 3 if NEW takes more than this much longer"},
                json_option,
            }),
            run_compare};
}

Command scaling_command() {
    return {"scaling",
            "TRACE... --ranks N [OPTION...]",
            "Predict a larger run from runs of several sizes",
            2,
            SIZE_MAX,
            {
                {"ranks", "N", "the number of ranks to predict"},
                json_option,
            },
            run_scaling};
}

}  // namespace analyzer::cli
