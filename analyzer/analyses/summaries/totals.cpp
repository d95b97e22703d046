// The lists of a summary: calls, messages and sections.
#include <fmt/core.h>

#include "analyzer/analyses/summaries/summaries.hpp"
#include "analyzer/analyses/traffic/traffic.hpp"
#include "otf2writer/names.hpp"

namespace analyzer {
namespace {

using otf2writer::RankSummary;

constexpr std::size_t most_lines_of_totals = 4;
/// Less of the run than this gets no line.
constexpr double least_share_for_line = 0.01;

CallSums total_calls(const JobSummary& job, const SummaryCode& code, Symbols& symbols) {
    std::map<std::string, CallTotal> functions;
    std::map<std::string, std::pair<SiteTotal, std::vector<double>>> sites;
    std::map<PathId, std::string> descriptions;
    for (std::size_t at = 0; at < job.ranks.size(); ++at) {
        const RankSummary& rank = job.ranks[at];
        std::map<std::string, double> of_rank;
        for (std::size_t row = 0; row < rank.calls.size(); ++row) {
            const RankSummary::Call& call = rank.calls[row];
            const std::string name(rank.text(call.name));
            if (rank.text(call.library) == otf2writer::names::source_file::mpi) {
                CallTotal& total = functions.try_emplace(name, CallTotal{name, 0, 0}).first->second;
                total.count += call.count;
                total.time += static_cast<Duration>(call.time);
            }
            const auto [description, is_new] = descriptions.try_emplace(code.ranks[at].calls[row]);
            if (is_new) description->second = symbols.describe(description->first);
            SiteTotal& site =
                sites.try_emplace(description->second, SiteTotal{name, description->second}, 0).first->second.first;
            site.count += call.count;
            site.bytes += call.bytes;
            site.communicates = class_of(rank, call) == CallClass::communication;
            of_rank[site.description] += static_cast<double>(call.time) / 1e9;
        }
        for (const auto& [description, time] : of_rank) sites[description].second.push_back(time);
    }
    CallSums sums;
    for (auto& [name, total] : functions) sums.functions.push_back(std::move(total));
    for (auto& [description, entry] : sites) {
        auto& [site, times] = entry;
        for (const double time : times) site.time += time;
        site.least = times.size() < job.ranks.size() ? 0 : std::ranges::min(times);
        site.most = std::ranges::max(times);
        sums.sites.push_back(std::move(site));
    }
    sort_descending(sums.functions, &CallTotal::time);
    sort_descending(sums.sites, &SiteTotal::time);
    return sums;
}

Traffic total_traffic(const JobSummary& job) {
    Traffic traffic;
    std::map<std::uint64_t, SizeClass> sizes;
    for (const RankSummary& rank : job.ranks) {
        for (const RankSummary::Peer& peer : rank.peers) {
            if (peer.rank > 0)
                traffic.matrix.push_back({static_cast<RankId>(rank.head.rank), static_cast<RankId>(peer.rank - 1),
                                          peer.messages, peer.bytes});
        }
        for (const RankSummary::Size& size : rank.sizes) {
            const std::uint64_t least = size.width == 0 ? 0 : std::uint64_t{1} << (size.width - 1);
            SizeClass& sum = sizes.try_emplace(least, SizeClass{least, least == 0 ? 0 : 2 * least - 1}).first->second;
            sum.messages += size.messages;
            sum.bytes += size.bytes;
        }
    }
    for (const auto& [least, size] : sizes) traffic.sizes.push_back(size);
    return traffic;
}

struct SectionTotal {
    std::string name;
    std::uint64_t count = 0;
    double mean = 0, most = 0;
};
using SectionTotals = std::vector<SectionTotal>;

SectionTotals total_sections(const JobSummary& job) {
    std::map<std::string_view, SectionTotal> by_name;
    for (const RankSummary& rank : job.ranks) {
        for (const RankSummary::Named& section : rank.sections) {
            SectionTotal& total = by_name[rank.text(section.name)];
            const double time = static_cast<double>(section.time) / 1e9;
            total = {std::string(rank.text(section.name)), total.count + section.count,
                     total.mean + time / job.divisor(), std::max(total.most, time)};
        }
    }
    SectionTotals totals;
    for (auto& [name, total] : by_name) totals.push_back(std::move(total));
    sort_descending(totals, &SectionTotal::mean);
    return totals;
}

const Table<CallTotal> summed_calls_table("calls", "Each MPI function, over all ranks.",
                                          {{"function", &CallTotal::name, Unit::text, "Its name"},
                                           {"count", &CallTotal::count, Unit::count, "Calls"},
                                           {"time", &CallTotal::time, Unit::seconds,
                                            "Time in them, waiting included"}});

const Table<SiteTotal> call_sites_table(
    "call_sites", "Each place from which a function is called, over all ranks.",
    {{"function", &SiteTotal::function, Unit::text, "The function that is called"},
     {"description", &SiteTotal::description, Unit::text, "Its name in the report"},
     {"count", &SiteTotal::count, Unit::count, "Calls"},
     {"bytes", &SiteTotal::bytes, Unit::bytes, "What they send"},
     {"time", &SiteTotal::time, Unit::seconds, "Time in them, waiting included"},
     {"min_time", &SiteTotal::least, Unit::seconds, "That of the rank with the least"},
     {"max_time", &SiteTotal::most, Unit::seconds, "That of the rank with the most"}});

const Table<Flow> summed_traffic_table("traffic", "Each pair of ranks with messages from one to the other.",
                                       {{"from", &Flow::sender, Unit::id, "The sending rank"},
                                        {"to", &Flow::receiver, Unit::id, "The receiving rank"},
                                        {"messages", &Flow::messages, Unit::count, "Point-to-point messages"},
                                        {"bytes", &Flow::bytes, Unit::bytes, "Their total size"}});

const Table<SizeClass> summed_sizes_table("message_sizes", "Each class of sizes that has messages.",
                                          {{"min", &SizeClass::least, Unit::bytes, "The smallest size of the class"},
                                           {"max", &SizeClass::most, Unit::bytes, "The largest"},
                                           {"messages", &SizeClass::messages, Unit::count, "Point-to-point messages"},
                                           {"bytes", &SizeClass::bytes, Unit::bytes, "Their total size"}});

const Table<SectionTotal> summed_sections_table("sections", "Each named section, with all that it calls.",
                                                {{"section", &SectionTotal::name, Unit::text, "Its name"},
                                                 {"count", &SectionTotal::count, Unit::count, "Visits on all ranks"},
                                                 {"time", &SectionTotal::mean, Unit::seconds, "Mean time of a rank"},
                                                 {"max_time", &SectionTotal::most, Unit::seconds,
                                                  "Time of the slowest rank"}});

SizeClass all_messages(const Traffic& traffic) {
    SizeClass all{0, 0};
    for (const SizeClass& size : traffic.sizes) all = {0, 0, all.messages + size.messages, all.bytes + size.bytes};
    return all;
}

void write_totals(Page& page, const JobSummary& job, const JobTimes& times, const CallSums& calls,
                  const Traffic& traffic, const SectionTotals& sections) {
    const double ranks = job.divisor();
    const auto is_worth_a_line = [&](double sum) { return sum / ranks > least_share_for_line * times.length; };
    std::size_t shown = 0;
    for (const SiteTotal& site : calls.sites) {
        if (!site.communicates) continue;
        if (shown == most_lines_of_totals || !is_worth_a_line(site.time)) break;
        const SizeClass all = all_messages(traffic);
        if (shown++ == 0)
            page.heading(fmt::format("The costliest MPI calls, per rank and with their waiting ({} of {} in all)",
                                     count_text(all.messages, "message"), size_text(static_cast<double>(all.bytes))));
        page.line(
            time_and_percent(site.time / ranks, times.length),
            fmt::format(
                "{}: {}{}", site.description, count_text(site.count, "call"),
                ranks > 1 ? fmt::format(", from {} to {} a rank", time_text(site.least), time_text(site.most)) : ""));
    }
    if (!sections.empty()) page.heading("Sections, with their time per rank");
    for (const SectionTotal& section : first_few(sections, most_lines_of_totals)) {
        page.line(time_and_percent(section.mean, times.length),
                  fmt::format("{}: {} on the slowest rank", section.name, time_text(section.most)));
    }
}

void write_totals(JsonWriter& json, const CallSums& calls, const Traffic& traffic, const SectionTotals& sections) {
    json.key("calls").rows_by_name(summed_calls_table, calls.functions);
    json.key("call_sites").rows(call_sites_table, calls.sites);
    json.key("messages").object([&] {
        json.key("sent").value(all_messages(traffic).messages);
        json.key("bytes").value(all_messages(traffic).bytes);
    });
    json.key("traffic").object([&] {
        json.key("matrix").rows(summed_traffic_table, traffic.matrix);
        json.key("sizes").rows(summed_sizes_table, traffic.sizes);
    });
    json.key("sections").rows_by_name(summed_sections_table, sections);
}

void write_totals(TableSink& sink, const CallSums& calls, const Traffic& traffic, const SectionTotals& sections) {
    sink.write(summed_calls_table, calls.functions);
    sink.write(call_sites_table, calls.sites);
    sink.write(summed_traffic_table, traffic.matrix);
    sink.write(summed_sizes_table, traffic.sizes);
    sink.write(summed_sections_table, sections);
}

}  // namespace

void add_summary_totals(Catalogue& all) {
    all.stages.add(total_calls);
    all.stages.add(total_traffic);
    all.stages.add(total_sections);
    all.add_text(write_totals);
    all.add_json(write_totals);
    all.add_tables(
        {&summed_calls_table, &call_sites_table, &summed_traffic_table, &summed_sizes_table, &summed_sections_table},
        write_totals);
}

}  // namespace analyzer
