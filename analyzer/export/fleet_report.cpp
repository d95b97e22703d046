#include "analyzer/export/fleet_report.hpp"

#include <fmt/core.h>

#include <cmath>

#include "analyzer/analyses/summaries/job_times.hpp"
#include "analyzer/base/text/json_writer.hpp"
#include "analyzer/base/text/wording.hpp"
#include "analyzer/export/plain_page.hpp"
#include "analyzer/export/report.hpp"

namespace analyzer {
namespace {

constexpr int fleet_schema = 1;
constexpr std::size_t most_jobs_in_text = 10, most_unread_in_text = 5, most_jobs_on_page = 1000;

/// At least three digits, and never an exponent.
std::string hours_text(double hours) {
    constexpr int most_decimals = 6;
    if (hours >= 100) return count_text(static_cast<std::uint64_t>(std::min(hours + 0.5, 1e18)));
    return hours <= 0 ? "0"
                      : fmt::format("{:.{}f}", hours,
                                    std::min(most_decimals, 2 - static_cast<int>(std::floor(std::log10(hours)))));
}

std::string cause_text(std::string cause) {
    if (cause == "none") return "no single cause";
    if (cause == "os_noise") return "operating system noise";
    if (cause == "file_io") return "file I/O";
    if (cause == "shared_core") return "shared cores";
    std::ranges::replace(cause, '_', ' ');
    return cause;
}

std::string fleet_sentence(const Fleet& fleet) {
    return fmt::format("{} of {} used {} core-hours, and lost {} of them ({}).", count_text(fleet.jobs.size(), "job"),
                       count_text(fleet.programs.size(), "program"), hours_text(fleet.core_hours),
                       hours_text(fleet.lost_core_hours), percent_text(fleet.lost_core_hours, fleet.core_hours));
}

constexpr const char* meaning_of_lost =
    "Lost is the time in MPI, in calls on files and without a core. For the details of a job, run mpianalyze on its "
    "path.";

std::string lost_lead(double lost, double used) {
    return fmt::format("  {:>9} {:>5}  ", hours_text(lost), percent_text(lost, used));
}

}  // namespace

std::string fleet_text(const Fleet& fleet) {
    Page page;
    page.heading(fleet.folder + ": " + (fleet.jobs.empty() ? "no recording could be read." : fleet_sentence(fleet)));
    if (!fleet.jobs.empty()) page.heading("Programs by core-hours lost, with the share of their own");
    page.list(fleet.programs, most_jobs_in_text, [&](const FleetProgram& one) {
        page.line(lost_lead(one.lost_core_hours, one.core_hours),
                  fmt::format("{}, in {}: {}", one.program, count_text(one.jobs, "job"), cause_text(one.cause)));
    });
    if (!fleet.jobs.empty()) page.heading("Jobs by core-hours lost");
    page.list(fleet.jobs, most_jobs_in_text, [&](const FleetJob& one) {
        page.line(lost_lead(one.lost_core_hours, one.core_hours),
                  fmt::format("{} ({} of {}, {} for {}{}): {}", one.path, one.program, one.user,
                              count_text(one.cores, "core"), time_text(one.duration),
                              one.complete ? "" : ", incomplete", cause_text(one.cause)));
    });
    if (!fleet.jobs.empty()) page.heading(meaning_of_lost);
    if (!fleet.unread.empty()) page.heading(fmt::format("Left out: {}", count_text(fleet.unread.size(), "path")));
    page.list(fleet.unread, most_unread_in_text, [&](const UnreadRecording& one) {
        page.line("  ", one.reason.find(one.path) == std::string::npos ? one.path + ": " + one.reason : one.reason);
    });
    return page.text();
}

std::string fleet_json(const Fleet& fleet) {
    JsonWriter json;
    const auto write_hours = [&](const auto& one) {
        json.key("core_hours").value(one.core_hours);
        json.key("lost_core_hours").value(one.lost_core_hours);
    };
    json.object([&] {
        json.key("schema").value(fleet_schema);
        write_hours(fleet);
        json.key("programs").objects(fleet.programs, [&](const FleetProgram& one) {
            json.key("program").value(one.program);
            json.key("jobs").value(one.jobs);
            write_hours(one);
            json.key("cause").value(one.cause);
        });
        json.key("jobs").objects(fleet.jobs, [&](const FleetJob& one) {
            json.key("path").value(one.path);
            json.key("program").value(one.program);
            write_hours(one);
            json.key("cause").value(one.cause);
            json.key("mode").value(one.mode);
            json.key("user").value(one.user);
            json.key("job").value(one.job);
            json.key("ranks").value(one.ranks);
            json.key("cores").value(one.cores);
            json.key("duration").value(one.duration);
            json.key("complete").value(one.complete);
        });
        json.key("unread").objects(fleet.unread, [&](const UnreadRecording& one) {
            json.key("path").value(one.path);
            json.key("reason").value(one.reason);
        });
    });
    return json.finish();
}

std::string fleet_page(const Fleet& fleet) {
    using Row = std::vector<PlainPage::Cell>;
    const auto hours_of = [](const auto& one, double most) {
        return Row{{hours_text(one.lost_core_hours), true, most > 0 ? one.lost_core_hours / most : 0},
                   {hours_text(one.core_hours), true},
                   {percent_text(one.lost_core_hours, one.core_hours), true},
                   {cause_text(one.cause)},
                   {one.program}};
    };
    PlainPage page("Core-hours lost below " + fleet.folder);
    page.paragraph(fleet_sentence(fleet) + " " + meaning_of_lost);
    std::vector<Row> programs, jobs, unread;
    for (const FleetProgram& one : first_few(fleet.programs, most_jobs_on_page))
        programs.emplace_back(hours_of(one, fleet.programs[0].lost_core_hours)).push_back({count_text(one.jobs), true});
    for (const FleetJob& one : first_few(fleet.jobs, most_jobs_on_page)) {
        Row& row = jobs.emplace_back(hours_of(one, fleet.jobs[0].lost_core_hours));
        row.insert(row.end(), {{one.user},
                               {count_text(one.cores), true},
                               {time_text(one.duration), true},
                               {one.complete ? one.path : one.path + " (incomplete)"}});
    }
    for (const UnreadRecording& one : first_few(fleet.unread, most_jobs_on_page))
        unread.push_back({{one.path}, {one.reason}});

    const auto add = [&](const char* title, std::size_t count, const std::vector<std::string_view>& columns,
                         const std::vector<Row>& rows) {
        if (rows.empty()) return;
        page.heading(rows.size() == count
                         ? title
                         : fmt::format("{}: the first {} of {}", title, count_text(rows.size()), count_text(count)));
        page.table(columns, rows);
    };
    add("Programs", fleet.programs.size(), {"Core-hours lost", "Used", "Share", "Main cause", "Program", "Jobs"},
        programs);
    add("Jobs", fleet.jobs.size(),
        {"Core-hours lost", "Used", "Share", "Main cause", "Program", "User", "Cores", "Time", "Path"}, jobs);
    add("Left out", fleet.unread.size(), {"Path", "Reason"}, unread);
    return page.finish();
}

std::string summary_page(Results& results) {
    const JobTimes& times = results.get<JobTimes>();
    PlainPage page("Summary of " + results.get<Trace>().definitions.regions[program_region].name);
    std::vector<PlainPage::Layer> layers{
        {"working", {}}, {"in MPI and other calls", {}}, {"on files", {}}, {"preempted", {}}};
    for (const SeriesRow& row : times.series) {
        const double length = row.end - row.begin;
        const std::array parts{row.working, row.in_calls - row.in_files, row.in_files, row.preempted};
        for (std::size_t at = 0; at < parts.size(); ++at) layers[at].shares.push_back(parts.at(at) / length);
    }
    if (!times.series.empty()) page.chart(layers, "0", time_text(times.duration));
    page.preformatted(text_report(results));

    std::vector<RankTimes> ranks = times.ranks;
    std::ranges::stable_sort(ranks, std::greater(), &RankTimes::work);
    std::vector<std::vector<PlainPage::Cell>> rows;
    for (const RankTimes& rank : first_few(ranks, most_jobs_on_page)) {
        std::vector<PlainPage::Cell>& row = rows.emplace_back();
        row = {{std::to_string(number(rank.rank)), true}, {std::string(rank.node)}};
        for (const double time : {rank.work(), rank.communicating, rank.in_files, rank.preempted})
            row.push_back({time_text(time), true, times.length > 0 ? std::min(1.0, time / times.length) : 0});
    }
    page.heading(rows.size() == ranks.size() ? "Ranks, the busiest first"
                                             : "The " + count_text(rows.size()) + " busiest ranks");
    page.table({"Rank", "Node", "Working", "In MPI", "On files", "Preempted"}, rows);
    return page.finish();
}

}  // namespace analyzer
