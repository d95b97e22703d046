// Runs the users' patterns, and makes a finding of each of their rows.
#include <fmt/core.h>

#include <cmath>

#include "analyzer/analyses/findings/user_findings.hpp"
#include "analyzer/analyses/patterns/patterns.hpp"
#include "analyzer/analyses/sql/tables.hpp"
#include "support/text.hpp"

namespace analyzer::patterns {
namespace {

constexpr std::size_t most_findings = 1000;

constexpr AnomalyKind failed_pattern{"pattern_failed", Severity::warning, "A pattern was left out:"};
constexpr AnomalyKind cut_pattern{"pattern_cut", Severity::note,
                                  "Only the costliest 1,000 rows of a pattern are findings. These were left out:"};

std::string text_of_value(const sql::Value& value) {
    if (const auto* text = std::get_if<std::string_view>(&value)) return std::string(*text);
    if (const auto* whole = std::get_if<std::int64_t>(&value)) return std::to_string(*whole);
    const auto* real = std::get_if<double>(&value);
    return real ? fmt::format("{}", *real) : "NULL";
}

/// The current row of a pattern, whose values it checks.
class PatternRow {
public:
    PatternRow(const PatternQuery& query, const Trace& trace) : query_(query), trace_(trace) {}

    /// Nothing for NULL, which is the sum of no rows.
    std::optional<double> cost() const {
        const std::optional<double> cost = real(query_.cost, "cost");
        if (cost && (*cost < 0 || !std::isfinite(*cost))) refuse("cost", "seconds, 0 or more", query_.cost);
        return cost;
    }

    Finding finding(const UserPattern& pattern, double its_cost) const {
        if (is_null(query_.message)) refuse("message", "text", query_.message);
        Finding finding{.kind = pattern.kind,
                        .variant = user_variant,
                        .title = pattern.text.title,
                        .cost = its_cost,
                        .ranks = ranks(),
                        .path = path(),
                        .message = text(query_.message),
                        .advice = pattern.text.advice};
        const std::optional<Time> begin = point_in_time(query_.begin, "begin");
        const std::optional<Time> end = point_in_time(query_.end, "end");
        if (begin && end && !finding.ranks.empty())
            finding.worst = {finding.ranks[0], Interval{*begin, *end}.within(trace_.window), 0};
        return finding;
    }

private:
    bool is_null(std::size_t column) const { return query_.statement->value(column).index() == 0; }
    std::string text(std::size_t column) const { return text_of_value(query_.statement->value(column)); }

    std::optional<double> real(std::size_t column, const char* name) const {
        const sql::Value value = query_.statement->value(column);
        if (std::holds_alternative<std::string_view>(value)) refuse(name, "a number of seconds", column);
        if (const auto* whole = std::get_if<std::int64_t>(&value)) return static_cast<double>(*whole);
        return is_null(column) ? std::nullopt : std::optional(std::get<double>(value));
    }

    std::optional<Time> point_in_time(std::optional<std::size_t> column, const char* name) const {
        const std::optional<double> given = column ? real(*column, name) : std::nullopt;
        if (!given) return std::nullopt;
        return trace_.extent.begin + std::llround(std::clamp(*given, 0.0, seconds(trace_.extent.length())) * 1e9);
    }

    /// One rank, or a list such as group_concat makes.
    std::vector<RankId> ranks() const {
        std::vector<RankId> ranks;
        if (is_null(query_.rank)) return ranks;
        for (const std::string& word : support::split_list(text(query_.rank))) {
            const std::uint32_t rank = support::parse_number<std::uint32_t>(word).value_or(UINT32_MAX);
            if (rank >= trace_.rank_count())
                refuse("rank", fmt::format("from 0 to {}, a list of such, or NULL", trace_.rank_count() - 1),
                       query_.rank);
            ranks.push_back(RankId{rank});
        }
        std::ranges::sort(ranks);
        ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
        return ranks;
    }

    PathId path() const {
        if (!query_.path || is_null(*query_.path) || text(*query_.path) == "-1") return none<PathId>;
        const std::uint32_t path = support::parse_number<std::uint32_t>(text(*query_.path)).value_or(UINT32_MAX);
        if (path >= trace_.paths.size()) refuse("path", "a number from call_paths, or NULL", *query_.path);
        return PathId{path};
    }

    [[noreturn]] void refuse(const char* name, const std::string& wanted, std::size_t column) const {
        constexpr std::size_t longest = 60;
        throw sql::Error(fmt::format("a row's {} must be {}, not '{}'", name, wanted, text(column).substr(0, longest)),
                         query_.statement->line);
    }

    const PatternQuery& query_;
    const Trace& trace_;
};

/// Throws sql::Error.
std::vector<Finding> run_pattern(const UserPattern& pattern, sql::Tables& tables, Trace& trace,
                                 const Settings& settings) {
    sql::Database database(tables);
    const PatternQuery query(database, tables, pattern.text);
    for (const std::size_t table : query.statement->tables()) tables.rows(table);
    settings.progress("running the pattern " + support::printable(pattern.kind), 0);
    std::vector<Finding> found;
    const auto keep_costliest = [&] {
        sort_descending(found, &Finding::cost);
        found.resize(std::min(found.size(), most_findings));
    };
    std::uint64_t rows = 0;
    for (const PatternRow row(query, trace); query.statement->next();) {
        const std::optional<double> cost = row.cost();
        if (!cost) continue;
        ++rows;
        found.push_back(row.finding(pattern, *cost));
        if (found.size() == 2 * most_findings) keep_costliest();
    }
    keep_costliest();
    trace.anomalies.add(cut_pattern, rows > found.size() ? 1 : 0,
                        fmt::format("{} of {}.", count_text(rows - found.size(), "row"), pattern.file));
    return found;
}

void name_place(Finding& finding, Symbols& symbols) {
    if (finding.path == none<PathId>) return;
    finding.where = symbols.describe(finding.path);
    finding.source = symbols.locate(finding.path);
    for (const SourceLocation* frame : symbols.stack(finding.path).frames) finding.stack.push_back(*frame);
    std::ranges::reverse(finding.stack);
}

UserPatterns no_patterns() {
    return {};
}

UserFindings run_patterns(Results& results, const Catalogue& all, const UserPatterns& patterns, Trace& trace,
                          Symbols& symbols, const Settings& settings) {
    UserFindings findings;
    for (const std::string& problem : patterns.problems) trace.anomalies.add(failed_pattern, 1, problem);
    sql::Tables tables(all, &results);
    tables.serve([&] {
        for (const UserPattern& pattern : patterns.list) {
            try {
                for (Finding& finding : run_pattern(pattern, tables, trace, settings)) {
                    name_place(finding, symbols);
                    findings.list.push_back(std::move(finding));
                }
            } catch (const sql::Error& error) {
                if (pattern.was_named) throw std::runtime_error(located(pattern.file, error));
                trace.anomalies.add(failed_pattern, 1, located(pattern.file, error));
            }
        }
    });
    sort_descending(findings.list, &Finding::cost);
    return findings;
}

/// Those that have findings are among the others.
void name_idle_patterns(Page& page, const UserPatterns& patterns, const UserFindings& findings) {
    std::string idle;
    for (const UserPattern& pattern : patterns.list) {
        if (pattern.was_named && std::ranges::count(findings.list, pattern.kind, &Finding::kind) == 0)
            idle += (idle.empty() ? "" : ", ") + pattern.kind;
    }
    if (!idle.empty()) page.heading("Patterns that found nothing: " + idle);
}

}  // namespace
}  // namespace analyzer::patterns

namespace analyzer {

void add_patterns(Catalogue& all) {
    all.stages.add(patterns::no_patterns);
    all.stages.add(patterns::run_patterns);
    all.add_text(patterns::name_idle_patterns, Position::closing);
}

}  // namespace analyzer
