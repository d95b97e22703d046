// The patterns that users write in SQL: where they are found, and how their rows become findings.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analyzer/analyses/patterns/pattern_file.hpp"

namespace analyzer::patterns {

struct UserPattern {
    std::string file;
    std::string kind;
    bool was_named;  // by --pattern, so that its failure is the command's
    PatternText text;
};

/// Only the leader has any. A command that has patterns provides this.
struct UserPatterns {
    std::vector<UserPattern> list{};
    /// Of the patterns of a folder that were left out.
    std::vector<std::string> problems{};
};

/// The folders whose patterns every report runs: the site's, the user's, and those of MPIANALYZE_PATTERNS.
std::vector<std::string> standard_folders();

/// Reads and checks the patterns of the folders, and those that are `named`: files, folders or shipped examples. One
/// of a folder gives way to a later one of its kind. Throws std::runtime_error for a fault in a named one.
UserPatterns load_patterns(const std::vector<std::string>& folders, const std::vector<std::string>& named);

/// The one SELECT of a pattern, and where its columns are.
struct PatternQuery {
    /// Throws sql::Error.
    PatternQuery(sql::Database& database, const sql::Tables& tables, const PatternText& text);

    std::unique_ptr<sql::Statement> statement;
    std::size_t cost = 0, rank = 0, message = 0;
    std::optional<std::size_t> path, begin, end;
};

/// "FILE:LINE: what is wrong".
std::string located(const std::string& file, const sql::Error& error);

}  // namespace analyzer::patterns
