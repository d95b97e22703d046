// SQLite over the analyzer's tables. A statement can read them and define views, and can do nothing else.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace analyzer::sql {

class Tables;
struct VirtualTables;

/// For all databases of this process. Sorts and other temporary tables go to nameless files in `directory`, and a
/// statement that needs more memory than `bytes` even so fails.
void configure(std::uint64_t bytes, const std::string& directory);

/// A fault of a statement, and not of the trace or the machine.
class Error : public std::runtime_error {
public:
    Error(const std::string& message, std::size_t its_line) : std::runtime_error(message), line(its_line) {}

    std::size_t line;  // in the text that holds the statement, from 1
};

/// The first is NULL. A blob counts as text.
using Value = std::variant<std::monostate, std::int64_t, double, std::string_view>;

class Statement;

/// It runs one statement at a time.
class Database {
public:
    explicit Database(Tables& tables);
    ~Database();

    /// The next statement of `text` from `position` on, which moves past it. Null if only comments are left.
    /// Throws Error.
    std::unique_ptr<Statement> prepare(const std::string& text, std::size_t& position);

    /// Makes the running statement fail. A signal handler may call it.
    void interrupt() const;

    /// Whether the text ends with the semicolon of a whole statement.
    static bool is_complete(const std::string& text);

private:
    friend class Statement;

    [[noreturn]] void fail(std::size_t line, const std::string& hint = {}) const;

    std::unique_ptr<VirtualTables> virtual_tables_;
    std::string dropped_view_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

class Statement {
public:
    Statement(Database& database, sqlite3_stmt* prepared, std::size_t its_line);
    ~Statement();

    const std::size_t line;  // of its first word

    /// Empty for a statement that gives no rows.
    std::vector<std::string> columns() const;
    /// Those that it reads, as places in Tables::all.
    std::vector<std::size_t> tables() const;

    /// Moves to the next row, at first to the first. False if there is none. Throws Error.
    bool next();
    /// Text lasts until the next move.
    Value value(std::size_t column) const;

private:
    Database& database_;
    sqlite3_stmt* prepared_;
};

/// Adds percentile, median, time_text and size_text. Returns SQLite's status.
int add_functions(sqlite3* connection);

/// Where the first word from `position` on begins, after white space and comments.
std::size_t skip_comments(std::string_view text, std::size_t position);

/// Text as SQL writes it.
std::string quoted_text(std::string_view text);

}  // namespace analyzer::sql
