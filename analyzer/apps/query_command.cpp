// mpianalyze query TRACE [SQL]
#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <iterator>
#include <sstream>

#include "analyzer/analyses/summaries/summaries.hpp"
#include "analyzer/apps/query.hpp"

namespace analyzer::cli {
namespace {

void list_tables(const std::vector<sql::DeclaredTable>& tables, ResultFormat format, const Session& session) {
    session.write_pieces("-", [&](const Session::Write& write) { describe_tables(format, tables, write); });
}

/// While one lives, Ctrl-C ends the running statement, and not the program.
class Interruptible {
public:
    explicit Interruptible(const sql::Database& database) {
        running = &database;
        before_ = std::signal(SIGINT, [](int) { running.load()->interrupt(); });
    }
    ~Interruptible() { std::signal(SIGINT, before_); }

private:
    static inline std::atomic<const sql::Database*> running;
    void (*before_)(int);
};

class QueryShell {
public:
    QueryShell(sql::Tables& tables, ResultFormat format, const Session& session)
        : tables_(tables), database_(tables), format_(format), session_(session) {}

    /// Each statement of the text in turn. Returns whether there was one. Throws sql::Error.
    bool run(const std::string& text) {
        std::size_t position = 0;
        bool any = false;
        for (; const std::unique_ptr<sql::Statement> statement = database_.prepare(text, position); any = true) {
            make_tables(tables_, *statement);
            std::optional<Interruptible> interruptible;
            if (at_prompt_) interruptible.emplace(database_);
            write_rows(*statement);
        }
        return any;
    }

    /// Runs each statement as soon as its line has come. Only at a prompt does it go on after an error.
    void read_standard_input() {
        at_prompt_ = isatty(STDIN_FILENO) != 0;
        if (at_prompt_) say("end each statement with a semicolon. .tables explains the tables, and Ctrl-D leaves.");
        std::istringstream decoded;
        std::istream* input = &std::cin;
        constexpr int least_of_utf16_mark = 0xFE;
        if (!at_prompt_ && std::cin.peek() >= least_of_utf16_mark) {
            decoded.str(patterns::plain_text(std::string(std::istreambuf_iterator(std::cin), {})));
            input = &decoded;
        }
        std::string pending;
        std::size_t lines_before = 0;
        for (bool has_more = true; has_more;) {
            const bool is_between = sql::skip_comments(pending, 0) == pending.size();
            if (at_prompt_) std::fputs(is_between ? "sql> " : "...> ", stderr);
            std::string line;
            has_more = !std::getline(*input, line).fail();
            line = patterns::plain_text(line);
            const std::string_view word = is_between ? support::trim(line) : "";
            if (word == ".quit" || word == ".exit") return;
            if (word == ".tables") {
                list_tables(tables_.all(), format_, session_);
                line = "\n";
            }
            pending += line;
            if (pending.size() > patterns::most_file_bytes)
                throw std::runtime_error("a statement may have at most 1 MiB");
            if (has_more && (line.find(';') == std::string::npos || !sql::Database::is_complete(pending))) continue;
            run_or_tell(pending, lines_before);
            lines_before += std::ranges::count(std::exchange(pending, {}), '\n');
        }
        if (at_prompt_) std::fputs("\n", stderr);
    }

private:
    void run_or_tell(const std::string& text, std::size_t lines_before) {
        try {
            run(text);
        } catch (const sql::Error& error) {
            if (!at_prompt_) throw sql::Error(error.what(), lines_before + error.line);
            session_.clear_progress();
            say(error.what());
        }
    }

    void write_rows(sql::Statement& statement) {
        const std::vector<std::string> columns = statement.columns();
        const auto next = [&](std::vector<sql::Value>& row) {
            if (!statement.next()) return false;
            for (std::size_t at = 0; at < row.size(); ++at) row[at] = statement.value(at);
            return true;
        };
        if (columns.empty()) {
            statement.next();
            return;
        }
        session_.write_pieces("-", [&](const Session::Write& write) {
            if (std::exchange(has_written_, true) && format_ != ResultFormat::json && !at_prompt_) write("\n");
            write_result(format_, columns, next, write);
        });
    }

    sql::Tables& tables_;
    sql::Database database_;
    ResultFormat format_;
    const Session& session_;
    bool at_prompt_ = false;
    bool has_written_ = false;
};

ExitStatus run_query(const Arguments& arguments, Session& session) {
    const ResultFormat format = requested_format(arguments);
    const std::vector<std::string>& operands = arguments.operands;
    if (arguments.has("tables") && operands.size() > 1) throw UsageError("query takes either SQL or --tables");
    if (operands.empty() && !arguments.has("tables"))
        throw UsageError("too few arguments. Usage: mpianalyze query TRACE [SQL] (--help says more)");
    session.accept_summaries();
    if (arguments.has("tables")) {
        const bool of_summary = !operands.empty() && is_summary(session.resolve(operands[0]));
        list_tables(sql::declared_tables(of_summary ? summary_catalogue() : catalogue()), format, session);
        return ExitStatus::success;
    }
    const patterns::UserPatterns patterns = requested_patterns(arguments, session);
    session.analyze(operands[0], [&](Results& results) {
        provide_patterns(results, patterns, arguments);
        work_on_tables(results, session, [&](sql::Tables& tables) {
            QueryShell shell(tables, format, session);
            try {
                if (operands.size() == 1) return shell.read_standard_input();
                if (!shell.run(patterns::plain_text(operands[1]))) throw SharedFailure("the SQL has no statement");
            } catch (const sql::Error& error) {
                const bool is_one_line = operands.size() > 1 && operands[1].find('\n') == std::string::npos;
                throw SharedFailure((is_one_line ? "" : fmt::format("line {}: ", error.line)) + error.what());
            }
        });
    });
    return ExitStatus::success;
}

}  // namespace

ResultFormat requested_format(const Arguments& arguments) {
    const std::string text = arguments.value("format").value_or("table");
    const auto& names = result_format_names;
    const auto* found = std::find(names.begin(), names.end(), support::lower_case(support::trim(text)));
    if (found != names.end()) return static_cast<ResultFormat>(found - names.begin());
    throw UsageError(
        fmt::format("--format takes table, csv, json or arrays, not '{}'.{}", text, support::suggestion(text, names)));
}

std::vector<Option> with_pattern_options(std::vector<Option> options) {
    options.push_back(
        {"pattern", "FILE", "add the findings of a .sql file, a folder of them, or a shipped example", true});
    options.push_back({"no-patterns", nullptr, "leave out the patterns in the site's and the user's folders"});
    return options;
}

patterns::UserPatterns requested_patterns(const Arguments& arguments, const Session& session) {
    patterns::UserPatterns loaded;
    std::string failure;
    try {
        if (session.team().leads()) {
            const auto folders =
                arguments.has("no-patterns") ? std::vector<std::string>() : patterns::standard_folders();
            loaded = patterns::load_patterns(folders, arguments.values("pattern"));
        }
        for (const patterns::UserPattern& pattern : loaded.list)
            session.outputs().protect_file(pattern.file, "a pattern");
    } catch (const std::runtime_error& error) {
        failure = error.what();
    }
    failure = session.team().broadcast(failure);
    if (!failure.empty()) throw SharedFailure(failure);
    return loaded;
}

void provide_patterns(Results& results, const patterns::UserPatterns& patterns, const Arguments& arguments) {
    if (arguments.has("pattern") && is_summary(results.get<TraceFile>().anchor))
        throw needs_events(arguments.operands[0], "--pattern needs them");
    results.provide(patterns);
}

void work_on_tables(Results& results, const Session& session, const std::function<void(sql::Tables&)>& work) {
    sql::Tables tables(results.get<Catalogue>(), &results);
    // The others hear of a mistake, since MPI_Abort may lose its message.
    std::string failure;
    tables.serve([&] {
        try {
            work(tables);
        } catch (const SharedFailure& error) {
            failure = error.what();
        }
    });
    failure = session.team().broadcast(failure);
    if (!failure.empty()) throw SharedFailure(failure);
    const AnomalyReport& anomalies = results.get<AnomalyReport>();
    session.clear_progress();
    for (const Anomaly& anomaly : anomalies.list) {
        if (anomaly.severity != Severity::note) say(anomaly.message);
    }
}

void make_tables(sql::Tables& tables, const sql::Statement& statement) {
    for (const std::size_t table : statement.tables()) tables.rows(table);
}

Command query_command() {
    return {"query",
            "TRACE [SQL] [OPTION...]",
            "Answer a question in SQL; without one, read statements from a prompt or standard input",
            0,
            2,
            with_pattern_options({format_option, {"tables", nullptr, "explain every table and column"}}),
            run_query};
}

}  // namespace analyzer::cli
