// The processes of a recording, and the programs among them that hold most of the critical path.
#include "analyzer/model/processes.hpp"

#include <fmt/core.h>

#include <set>

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/model/handovers.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/process_names.hpp"
#include "otf2writer/summary.hpp"

namespace analyzer {
namespace {

constexpr std::size_t most_programs_in_text = 5;

struct ProcessRow {
    RankId rank;
    std::string name;
    std::int64_t pid;
    std::string_view node;
    RankId parent;
    bool is_mpi;
    Duration start, end, on_path;
    std::string_view command;
};
using ProcessRows = std::vector<ProcessRow>;

const Table<ProcessRow> processes_table(
    "processes", "Each rank, as a process.",
    {{"rank", &ProcessRow::rank, Unit::id, "Its rank; processes without MPI follow those of MPI"},
     {"name", &ProcessRow::name, Unit::text, "The last program that it ran"},
     {"pid", &ProcessRow::pid, Unit::id, "Its process id; -1 if it is not known"},
     {"node", &ProcessRow::node, Unit::text, "Where it ran"},
     {"parent", &ProcessRow::parent, Unit::id, "The rank that started it; -1 if that was not recorded"},
     {"mpi", &ProcessRow::is_mpi, Unit::other, "1 if it is a rank of MPI"},
     {"start", &ProcessRow::start, Unit::seconds, "Its first event, from the start of the trace"},
     {"end", &ProcessRow::end, Unit::seconds, "Its last event"},
     {"on_path", &ProcessRow::on_path, Unit::seconds, "Its time on the critical path"},
     {"command", &ProcessRow::command, Unit::text, "The command line of that program"}});

constexpr AnomalyKind unrecorded_children{
    "unrecorded_children", Severity::note,
    "Some child processes were not recorded. They may be static, setuid or another user's, have failed to start, or "
    "have come after the limit of size."};

constexpr AnomalyKind later_programs{"unrecorded_children", Severity::note,
                                     "Programs without MPI that started after the limit of size were not recorded."};

void count_unrecorded_children(Trace& trace) {
    const Definitions& definitions = trace.definitions;
    std::set<std::pair<std::uint32_t, std::uint64_t>> recorded;  // node and pid
    for (RankId rank{}; number(rank) < trace.rank_count(); rank = RankId{number(rank) + 1})
        recorded.emplace(definitions.ranks[rank].node, pid_of(definitions, rank).value_or(0));
    each_rank(trace, [&](Rank& rank) {
        if (definitions.property(rank.id, otf2writer::names::process_property::started).empty()) return;
        if (!definitions.property(rank.id, otf2writer::names::rank_property::cut_short).empty())
            rank.anomalies.add(later_programs);
        std::uint64_t count = 0;
        each_handover(rank, [&](const Handover& one) {
            if (one.action == Action::reap && one.channel != 0 &&
                !recorded.contains({definitions.ranks[rank.id].node, one.channel}))
                ++count;
        });
        rank.anomalies.add(unrecorded_children, count);
    });
}

/// The rows are the leader's.
ProcessRows list_processes(Trace& trace, const Summary& summary) {
    count_unrecorded_children(trace);
    const Definitions& definitions = trace.definitions;
    const std::vector<Interval> lives = per_rank(trace, [&](const Rank& rank) {
        std::optional<Interval> life;
        for (const Thread& thread : rank.threads) {
            if (!thread.times.empty()) life = life.value_or(thread.extent()).hull(thread.extent());
        }
        return life.value_or(Interval{trace.extent.begin, trace.extent.begin});
    });
    ProcessRows rows;
    for (std::uint32_t at = 0; trace.team.leads() && at < lives.size(); ++at) {
        const RankId rank{at};
        const std::optional<std::uint32_t> pid = pid_of(definitions, rank);
        rows.push_back({rank, program_of(definitions, rank), pid ? std::int64_t{*pid} : -1,
                        definitions.nodes[definitions.ranks[rank].node], parent_of(definitions, rank),
                        is_mpi_rank(definitions, rank), lives[at].begin - trace.extent.begin,
                        lives[at].end - trace.extent.begin, summary.critical_path.sum.per_rank[rank],
                        definitions.property(rank, otf2writer::names::rank_property::command)});
    }
    return rows;
}

/// The processes that ran one program.
struct ProgramTotal {
    std::vector<RankId> ranks;
    Duration on_path = 0;
    Duration lives = 0;
    const ProcessRow* most_on_path = nullptr;
};

std::string program_text(const Definitions& definitions, const ProgramTotal& total) {
    constexpr std::size_t longest_command = 100;
    const ProcessRow& leading = *total.most_on_path;
    std::string text = fmt::format("{} lived {}{}", name_ranks(definitions, total.ranks),
                                   time_text(seconds(total.lives)), total.ranks.size() > 1 ? " in all" : "");
    if (total.ranks.size() == 1 || leading.is_mpi || leading.on_path == 0) return text;
    return fmt::format("{}. Rank {} has {} of the path: {}{}", text, number(leading.rank),
                       time_text(seconds(leading.on_path)), leading.command.substr(0, longest_command),
                       leading.command.size() > longest_command ? " ..." : "");
}

void write_programs(Page& page, const Trace& trace, const Summary& summary, const ProcessRows& rows) {
    if (rows.size() < 2 || rows.back().is_mpi) return;
    std::map<std::string_view, ProgramTotal> by_name;
    for (const ProcessRow& row : rows) {
        ProgramTotal& total = by_name[row.name];
        total.ranks.push_back(row.rank);
        total.on_path += row.on_path;
        total.lives += row.end - row.start;
        if (total.most_on_path == nullptr || row.on_path > total.most_on_path->on_path) total.most_on_path = &row;
    }
    std::vector<ProgramTotal> totals;
    totals.reserve(by_name.size());
    for (auto& [name, total] : by_name) totals.push_back(std::move(total));
    std::ranges::stable_sort(totals, std::greater(),
                             [](const ProgramTotal& one) { return std::pair(one.on_path, one.lives); });
    page.heading("Programs, with their time on the critical path");
    page.list(totals, most_programs_in_text, [&](const ProgramTotal& total) {
        page.line(time_and_percent(seconds(total.on_path), seconds(summary.critical_path.interval.length())),
                  program_text(trace.definitions, total));
    });
}

void write_processes(JsonWriter& json, const ProcessRows& rows) {
    json.key("processes").objects(rows, [&](const ProcessRow& row) {
        json.key("name").value(row.name);
        row.pid >= 0 ? json.key("pid").value(row.pid) : json.key("pid").null();
        json.key("node").value(row.node);
        row.parent != none<RankId> ? json.key("parent").value(row.parent) : json.key("parent").null();
        json.key("mpi").value(row.is_mpi);
        if (json.abridged) return;
        json.key("start").time(row.start);
        json.key("end").time(row.end);
    });
}

void write_processes(TableSink& sink, const ProcessRows& rows) {
    sink.write(processes_table, rows);
}

}  // namespace

void add_processes(Catalogue& all) {
    all.stages.add(list_processes);
    all.add_text(write_programs);
    all.add_json(write_processes);
    all.add_tables({&processes_table}, write_processes);
}

}  // namespace analyzer
