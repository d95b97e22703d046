// mpianalyze events TRACE. It is one query over all tables of events, so it lists those of every subject.
#include <fmt/core.h>

#include <cmath>

#include "analyzer/apps/query.hpp"

namespace analyzer::cli {
namespace {

/// A table whose rows have a rank, a time and a name.
struct ListedTable {
    const TableSchema* schema;
    EventColumns columns;
    std::size_t name;
    std::vector<std::size_t> details{};  // the columns that the list has no place of their own for
};

/// What the query selects from each table. The details follow.
enum Selected : std::uint8_t { its_begin, its_end, its_rank, its_thread, its_table, its_name, its_path, its_details };

/// The lines of logs are not read by rank, since some have none. They are events all the same.
std::optional<EventColumns> event_columns(const TableSchema& table) {
    if (table.events || table.name != std::string_view("logs")) return table.events;
    const std::size_t time = find_column(table, "time").value();
    return EventColumns{find_column(table, "rank").value(), time, time};
}

std::vector<ListedTable> listed_tables(const sql::Tables& tables) {
    std::vector<ListedTable> listed;
    for (const sql::DeclaredTable& table : tables.all()) {
        const std::vector<Field>& fields = table.schema->fields;
        const std::size_t first_text = std::ranges::find(fields, Field::text, &Field::type) - fields.begin();
        const std::optional<EventColumns> columns = event_columns(*table.schema);
        if (!columns || first_text == fields.size()) continue;
        ListedTable one{table.schema, *columns, find_column(*table.schema, "name").value_or(first_text)};
        for (std::size_t at = 0; at < fields.size(); ++at) {
            const std::string_view name = fields[at].name;
            if (at != one.name && at != one.columns.rank && at != one.columns.begin && at != one.columns.end &&
                name != "thread" && name != "path" && name != "time")
                one.details.push_back(at);
        }
        listed.push_back(std::move(one));
    }
    return listed;
}

void keep_requested_tables(const Arguments& arguments, std::vector<ListedTable>& tables) {
    std::vector<std::string> wanted;
    for (const std::string& list : arguments.values("table")) {
        for (const std::string& name : support::split_list(support::lower_case(list))) wanted.push_back(name);
    }
    for (const std::string& name : wanted) {
        if (std::ranges::any_of(tables, [&](const ListedTable& table) { return table.schema->name == name; })) continue;
        std::string known;
        for (const ListedTable& table : tables) known.append(known.empty() ? "" : ", ").append(table.schema->name);
        throw UsageError(fmt::format("--table takes any of {}, not '{}'", known, name));
    }
    std::erase_if(tables, [&](const ListedTable& table) {
        return !wanted.empty() && std::ranges::count(wanted, table.schema->name) == 0;
    });
}

using RankRanges = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

RankRanges requested_ranks(const Arguments& arguments) {
    RankRanges ranges;
    for (const std::string& list : arguments.values("rank")) {
        const std::vector<std::string> words = support::split_list(list);
        for (const std::string& word : words.empty() ? std::vector{list} : words) {
            const std::size_t dash = word.find('-');
            const auto first = parse_number<std::uint32_t>(std::string_view(word).substr(0, dash));
            const auto last = parse_number<std::uint32_t>(std::string_view(word).substr(dash + 1));
            if (!first || !last || *last < *first)
                throw UsageError("--rank takes ranks, such as 3 or 0,4-7, not '" + list + "'");
            ranges.emplace_back(*first, *last);
        }
    }
    return ranges;
}

/// A list with commas is also tried whole, since the names of C++ templates have them.
std::string name_condition(const Arguments& arguments, const std::string& column) {
    std::string condition;
    for (const std::string& list : arguments.values("name")) {
        std::vector<std::string> patterns{list};
        for (std::size_t from = 0, comma = 0; list.find(',') != std::string::npos && comma != std::string::npos;
             from = comma + 1) {
            comma = list.find(',', from);
            patterns.push_back(list.substr(from, comma - from));
        }
        for (const std::string& pattern : patterns) {
            condition += fmt::format("{0}lower({1}) GLOB {2} OR lower({1}) = {2}", condition.empty() ? "" : " OR ",
                                     column, sql::quoted_text(support::lower_case(support::trim(pattern))));
        }
    }
    return condition.empty() ? "1" : condition;
}

std::string events_query(const std::vector<ListedTable>& tables, const RankRanges& ranks, const Arguments& arguments) {
    std::size_t most_details = 0;
    for (const ListedTable& table : tables) most_details = std::max(most_details, table.details.size());
    std::string query;
    for (std::size_t at = 0; at < tables.size(); ++at) {
        const ListedTable& table = tables[at];
        const auto column = [&](std::optional<std::size_t> place) {
            return place ? fmt::format("\"{}\"", table.schema->fields[*place].name) : "NULL";
        };
        const std::string rank = column(table.columns.rank);
        query += fmt::format("{}SELECT {}, {}, {}, {}, {}, {}, {}", at == 0 ? "" : " UNION ALL ",
                             column(table.columns.begin),
                             table.columns.end == table.columns.begin ? "NULL" : column(table.columns.end), rank,
                             column(find_column(*table.schema, "thread")), at, column(table.name),
                             column(find_column(*table.schema, "path")));
        for (std::size_t detail = 0; detail < most_details; ++detail)
            query += ", " + (detail < table.details.size() ? column(table.details[detail]) : "NULL");
        std::string of_ranks = ranks.empty() ? "1" : "";
        for (const auto& [first, last] : ranks)
            of_ranks += fmt::format("{}{} BETWEEN {} AND {}", of_ranks.empty() ? "" : " OR ", rank, first, last);
        query += fmt::format(" FROM \"{}\" WHERE ({}) AND ({})", table.schema->name, of_ranks,
                             name_condition(arguments, column(table.name)));
    }
    // One sort for all tables, and not a merge of one for each.
    return "SELECT * FROM (" + query + " LIMIT -1) ORDER BY 1, 3, 4, 5, 2 DESC";
}

/// "peer=1 tag=0 bytes=8", without what is absent.
std::string details_of(const ListedTable& table, const sql::Statement& row) {
    std::string details;
    for (std::size_t at = 0; at < table.details.size(); ++at) {
        const Field& field = table.schema->fields[table.details[at]];
        const sql::Value value = row.value(its_details + at);
        std::string text;
        if (const auto* words = std::get_if<std::string_view>(&value)) {
            text = *words;
        } else if (const auto* real = std::get_if<double>(&value)) {
            text = fmt::format("{}", *real);
        } else if (const auto* whole = std::get_if<std::int64_t>(&value)) {
            const bool is_absent = field.unit == Unit::id ? *whole == -1 : field.unit == Unit::other && *whole == 0;
            if (!is_absent) text = std::to_string(*whole);
        }
        if (!text.empty()) details += fmt::format("{}{}={}", details.empty() ? "" : " ", field.name, text);
    }
    return details;
}

/// Returns how many there were.
std::uint64_t write_event_list(const std::vector<ListedTable>& tables, sql::Statement& events, Symbols& symbols,
                               ResultFormat format, const Session::Write& write) {
    std::map<std::int64_t, std::string> places;
    const auto place_of = [&](const sql::Value& value) -> sql::Value {
        const auto* path = std::get_if<std::int64_t>(&value);
        if (!path || *path < 0) return {};
        const auto [known, is_new] = places.try_emplace(*path);
        if (is_new) known->second = symbols.locate(static_cast<PathId>(*path)).brief();
        return known->second;
    };
    std::uint64_t count = 0;
    std::string details;
    const auto next = [&](std::vector<sql::Value>& row) {
        if (!events.next()) return false;
        const ListedTable& table = tables.at(std::get<std::int64_t>(events.value(its_table)));
        details = details_of(table, events);
        row = {
            events.value(its_begin), events.value(its_end),  events.value(its_rank),           events.value(its_thread),
            table.schema->name,      events.value(its_name), place_of(events.value(its_path)), details};
        const auto* begin = std::get_if<double>(&row[its_begin]);
        if (auto* end = std::get_if<double>(&row[its_end]); begin && end)
            *end = seconds(std::llround((*end - *begin) * 1e9));
        ++count;
        return true;
    };
    write_result(format, {"begin", "duration", "rank", "thread", "table", "name", "where", "details"}, next, write);
    return count;
}

ExitStatus run_events(const Arguments& arguments, Session& session) {
    const ResultFormat format = requested_format(arguments);
    const RankRanges ranks = requested_ranks(arguments);
    std::vector<ListedTable> listed = listed_tables(sql::Tables(catalogue()));
    keep_requested_tables(arguments, listed);
    session.analyze(arguments.operands[0], [&](Results& results) {
        const std::size_t rank_count = results.get<Trace>().rank_count();
        for (const auto& [first, last] : ranks) {
            if (last >= rank_count)
                throw UsageError(fmt::format("the trace has no rank {}: its last is {}", last, rank_count - 1));
        }
        work_on_tables(results, session, [&](sql::Tables& tables) {
            sql::Database database(tables);
            std::size_t position = 0;
            const auto events = database.prepare(events_query(listed, ranks, arguments), position);
            make_tables(tables, *events);
            std::uint64_t count = 0;
            session.write_pieces("-", [&](const Session::Write& write) {
                count = write_event_list(listed, *events, results.get<Symbols>(), format, write);
            });
            if (count == 0 && arguments.has("name"))
                say("no event there has such a name. --name matches whole names, and * stands for any text.");
        });
    });
    return ExitStatus::success;
}

}  // namespace

Command events_command() {
    return {
        "events",
        "TRACE [OPTION...]",
        "List the events of some ranks, or from --from to --to, in the order of time",
        1,
        1,
        {
            {"rank", "N", "only those of these ranks: 3, or 0,4-7", true},
            {"name", "PATTERN", "only those of these names, in any letter case: MPI_Recv, or 'MPI_Wait*,late_*'", true},
            {"table", "NAME", "only those of these tables: calls, or waits,cpu_samples", true},
            format_option,
        },
        run_events};
}

}  // namespace analyzer::cli
