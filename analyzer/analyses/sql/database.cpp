#include "analyzer/analyses/sql/database.hpp"

#include <sqlite3.h>

#include <set>

#include "analyzer/analyses/sql/virtual_tables.hpp"
#include "support/text.hpp"

namespace analyzer::sql {
namespace {

constexpr const char* only_reading = "a query can only read: use SELECT, WITH or CREATE VIEW";

bool is_any_of(const char* name, std::initializer_list<const char*> names) {
    return name != nullptr &&
           std::ranges::any_of(names, [&](const char* one) { return sqlite3_stricmp(name, one) == 0; });
}

/// Views change the table of the schema, which SQLite lets no statement name as its target.
int authorize(void* dropped, int action, const char* first, const char* second, const char* /*database*/,
              const char* /*view*/) {
    std::string& dropped_view = *static_cast<std::string*>(dropped);
    const auto allow_if = [](bool allowed) { return allowed ? SQLITE_OK : SQLITE_DENY; };
    switch (action) {
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_RECURSIVE:
    case SQLITE_CREATE_VIEW:
    case SQLITE_CREATE_TEMP_VIEW: return SQLITE_OK;
    case SQLITE_DROP_VIEW:
    case SQLITE_DROP_TEMP_VIEW: dropped_view = first; return SQLITE_OK;
    case SQLITE_INSERT:
    case SQLITE_UPDATE:
    case SQLITE_DELETE:
        return allow_if(is_any_of(first, {"sqlite_master", "sqlite_temp_master", dropped_view.c_str()}));
    case SQLITE_FUNCTION: return allow_if(!is_any_of(second, {"load_extension", "fts3_tokenizer"}));
    case SQLITE_PRAGMA: return allow_if(is_any_of(first, {"table_info", "table_list", "function_list"}));
    default: return SQLITE_DENY;
    }
}

std::size_t line_at(std::string_view text, std::size_t position) {
    return 1 + std::ranges::count(text.substr(0, position), '\n');
}

/// The name in "no such table: x" or 'near "x": syntax error'.
std::string_view culprit_of(std::string_view message) {
    if (const std::size_t quote = message.find('"'); quote != std::string_view::npos)
        return message.substr(quote + 1, message.rfind('"') - quote - 1);
    const std::size_t colon = message.find(": ");
    return colon == std::string_view::npos ? std::string_view() : message.substr(colon + 2);
}

/// Where that word first stands by itself outside comments and strings; else `from`.
std::size_t find_word(std::string_view text, std::size_t from, std::string_view word) {
    const auto in_word = [&](std::size_t at) {
        return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
    };
    for (std::size_t at = from; !word.empty() && at < text.size(); at = skip_comments(text, at + 1)) {
        if (text.substr(at).starts_with(word) && !in_word(at - 1) && !in_word(at + word.size())) return at;
        if (text[at] == '\'') at = std::min(text.find('\'', at + 1), text.size());
    }
    return from;
}

/// For the statement that starts at `start`, and was given to SQLite from there.
std::size_t position_of_error(sqlite3* connection, std::string_view text, std::size_t start) {
#if SQLITE_VERSION_NUMBER >= 3038000
    if (const int offset = sqlite3_error_offset(connection); offset >= 0) return start + offset;
#endif
    const std::string_view message = sqlite3_errmsg(connection);
    if (message == "incomplete input") return text.find_last_not_of(" \t\r\n");
    return find_word(text, start, culprit_of(message));
}

/// Suggests a table, or a column of the tables that the text names.
std::string hint_for(std::string_view message, std::string_view text, const Tables& tables) {
    for (const std::string_view pasted : {"\u00a0", "\u2018", "\u2019", "\u201c", "\u201d"}) {
        if (message.find(pasted) != std::string_view::npos)
            return ". It has a no-break space or a curly quote, as pasted text may. Type a plain one.";
    }
    const bool lacks_table = message.starts_with("no such table");
    const std::string_view culprit = culprit_of(message);
    if (lacks_table &&
        std::ranges::count(declared_tables(catalogue()), support::lower_case(culprit), &DeclaredTable::name) > 0)
        return ". This is a summary, which keeps no events. `mpianalyze query TRACE --tables` lists what it has.";
    const std::string words = " " + support::lower_case(text);
    std::vector<std::string_view> names;
    for (const DeclaredTable& table : tables.all()) {
        if (lacks_table) {
            names.push_back(table.name);
        } else if (find_word(words, 0, table.name) > 0) {
            for (const Field& field : table.schema->fields) names.emplace_back(field.name);
        }
    }
    if (message.ends_with("syntax error") && std::ranges::count(names, culprit) > 0)
        return ". The column of that name needs double quotes.";
    if (!lacks_table && !message.starts_with("no such column")) return "";
    const std::string_view name = culprit.substr(culprit.rfind('.') + 1);
    const std::string hint = std::ranges::count(names, name) > 0 ? "" : support::suggestion(name, names);
    return "." + (hint.empty() ? " `mpianalyze query TRACE --tables` lists the tables and their columns." : hint);
}

}  // namespace

void configure(std::uint64_t bytes, const std::string& directory) {
    sqlite3_hard_heap_limit64(static_cast<sqlite3_int64>(bytes));
    // From here on, page caches and sorts go to their files and do not grow.
    sqlite3_soft_heap_limit64(static_cast<sqlite3_int64>(bytes / 2));
    sqlite3_free(std::exchange(sqlite3_temp_directory, sqlite3_mprintf("%s", directory.c_str())));
}

std::size_t skip_comments(std::string_view text, std::size_t position) {
    while ((position = text.find_first_not_of(" \t\r\n\f", position)) != std::string_view::npos) {
        const std::string_view opening = text.substr(position, 2);
        if (opening != "--" && opening != "/*") return position;
        const std::string_view closing = opening == "--" ? "\n" : "*/";
        position = text.find(closing, position + 2);
        if (position != std::string_view::npos) position += closing.size();
    }
    return text.size();
}

std::string quoted_text(std::string_view text) {
    std::string quoted = "'";
    for (const char letter : text) quoted.append(letter == '\'' ? 2 : 1, letter);
    return quoted + "'";
}

Database::Database(Tables& tables) : virtual_tables_(new VirtualTables{tables}), connection_(nullptr, sqlite3_close) {
    sqlite3* connection = nullptr;
    const int opened = sqlite3_open_v2(":memory:", &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(connection);
    if (opened != SQLITE_OK || virtual_tables_->create(connection) != SQLITE_OK ||
        add_functions(connection) != SQLITE_OK ||
        sqlite3_exec(connection, "PRAGMA temp_store = FILE", nullptr, nullptr, nullptr) != SQLITE_OK)
        throw std::runtime_error(std::string("cannot start SQLite: ") + sqlite3_errmsg(connection));
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
    sqlite3_limit(connection, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_set_authorizer(connection, authorize, &dropped_view_);
}

Database::~Database() = default;

std::unique_ptr<Statement> Database::prepare(const std::string& text, std::size_t& position) {
    if (const std::size_t zero = text.find('\0', position); zero != std::string::npos)
        throw Error("there is a zero byte here, so this is not SQL", line_at(text, zero));
    while ((position = skip_comments(text, position)) < text.size()) {
        const std::size_t start = position;
        virtual_tables_->plans.clear();
        dropped_view_.clear();
        sqlite3_stmt* prepared = nullptr;
        const char* rest = nullptr;
        if (sqlite3_prepare_v2(connection_.get(), &text[start], -1, &prepared, &rest) != SQLITE_OK) {
            fail(line_at(text, position_of_error(connection_.get(), text, start)),
                 hint_for(sqlite3_errmsg(connection_.get()), text, virtual_tables_->tables));
        }
        position = rest - text.data();
        if (prepared) return std::make_unique<Statement>(*this, prepared, line_at(text, start));
    }
    return nullptr;
}

void Database::interrupt() const {
    sqlite3_interrupt(connection_.get());
}

bool Database::is_complete(const std::string& text) {
    return sqlite3_complete(text.c_str()) != 0;
}

void Database::fail(std::size_t line, const std::string& hint) const {
    if (virtual_tables_->failure) std::rethrow_exception(std::exchange(virtual_tables_->failure, nullptr));
    const std::string message = sqlite3_errmsg(connection_.get());
    const int status = sqlite3_errcode(connection_.get());
    if (status == SQLITE_AUTH || message.ends_with("may not be modified")) throw Error(only_reading, line);
    if (status == SQLITE_NOMEM)
        throw Error("the statement holds more in memory at once than --memory leaves to SQL", line);
    if (status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_CANTOPEN)
        throw std::runtime_error("cannot spill a query's rows: " + message +
                                 ". Name another directory with --spill-dir.");
    throw Error(message + hint, line);
}

Statement::Statement(Database& database, sqlite3_stmt* prepared, std::size_t its_line)
    : line(its_line), database_(database), prepared_(prepared) {}

Statement::~Statement() {
    sqlite3_finalize(prepared_);
    database_.virtual_tables_->plans.clear();
}

std::vector<std::string> Statement::columns() const {
    std::vector<std::string> names(sqlite3_column_count(prepared_));
    for (std::size_t at = 0; at < names.size(); ++at) names[at] = sqlite3_column_name(prepared_, static_cast<int>(at));
    return names;
}

std::vector<std::size_t> Statement::tables() const {
    std::set<std::size_t> tables;
    for (const Plan& plan : database_.virtual_tables_->plans) tables.insert(plan.table);
    return {tables.begin(), tables.end()};
}

bool Statement::next() {
    const int status = sqlite3_step(prepared_);
    if (status != SQLITE_ROW && status != SQLITE_DONE) database_.fail(line);
    return status == SQLITE_ROW;
}

Value Statement::value(std::size_t column) const {
    const int at = static_cast<int>(column);
    switch (sqlite3_column_type(prepared_, at)) {
    case SQLITE_NULL: return {};
    case SQLITE_INTEGER: return std::int64_t{sqlite3_column_int64(prepared_, at)};
    case SQLITE_FLOAT: return sqlite3_column_double(prepared_, at);
    default:
        const auto* text = static_cast<const char*>(sqlite3_column_blob(prepared_, at));
        return std::string_view(text, sqlite3_column_bytes(prepared_, at));
    }
}

}  // namespace analyzer::sql
