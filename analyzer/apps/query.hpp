// What the commands that run SQL share.
#pragma once

#include "analyzer/analyses/patterns/patterns.hpp"
#include "analyzer/analyses/sql/tables.hpp"
#include "analyzer/apps/session.hpp"
#include "analyzer/export/query_result.hpp"

namespace analyzer::cli {

inline constexpr Option format_option{"format", "FORMAT",
                                      "table (the default), csv, json, or arrays: a JSON array on each line"};
/// Throws UsageError.
ResultFormat requested_format(const Arguments& arguments);

/// `options`, and then --pattern and --no-patterns.
std::vector<Option> with_pattern_options(std::vector<Option> options);
/// Collective. Throws SharedFailure for a fault in a pattern that was named.
patterns::UserPatterns requested_patterns(const Arguments& arguments, const Session& session);
/// Has the analysis run them. A summary runs none, and throws SharedFailure if one was named.
void provide_patterns(Results& results, const patterns::UserPatterns& patterns, const Arguments& arguments);

/// Collective. The leader does `work` on the tables, and then tells what the trace lacks.
void work_on_tables(Results& results, const Session& session, const std::function<void(sql::Tables&)>& work);

/// Runs the stages that a statement needs, so that their progress shows before its rows.
void make_tables(sql::Tables& tables, const sql::Statement& statement);

}  // namespace analyzer::cli
