#include "analyzer/analyses/sql/virtual_tables.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cmath>
#include <set>

namespace analyzer::sql {
namespace {

using Relation = Plan::Relation;

/// The planner is told the same for every trace, so a statement can be checked before one is read. Only the ratios
/// matter: tables of events belong in the outer loops, unless they are looked up by time.
namespace guess {
constexpr double rows_of_events = 1e7;
constexpr double rows_of_others = 1e3;
constexpr double share_of_a_rank = 0.02;
constexpr double share_of_a_value = 0.1;
constexpr double share_of_a_value_in_others = 0.002;
constexpr double share_of_a_period = 1e-4;
constexpr double share_beyond_a_bound = 0.5;
}  // namespace guess

struct VirtualTable : sqlite3_vtab {
    VirtualTables& shared;
    std::size_t table;

    const TableSchema& schema() const { return *shared.tables.all()[table].schema; }
};

struct TableCursor : sqlite3_vtab_cursor {
    Conditions conditions{};
    std::deque<std::string> texts{};  // of the conditions
    std::unique_ptr<RowReader> rows{};
};

/// No exception may pass through SQLite.
template <class Work>
int guarded(sqlite3_vtab* table, Work work) {
    try {
        work();
        return SQLITE_OK;
    } catch (...) {
        static_cast<VirtualTable*>(table)->shared.failure = std::current_exception();
        return SQLITE_ERROR;
    }
}

int connect_table(sqlite3* connection, void* all, int /*count*/, const char* const* arguments, sqlite3_vtab** made,
                  char** /*error*/) {
    constexpr std::array types{"INTEGER", "INTEGER", "REAL", "TEXT"};
    auto table = std::make_unique<VirtualTable>(
        VirtualTable{{}, *static_cast<VirtualTables*>(all), std::strtoul(arguments[3], nullptr, 10)});
    std::string columns;
    for (const Field& field : table->schema().fields)
        columns += fmt::format("{}{} {}", columns.empty() ? "" : ", ", quoted_name(field.name), types.at(field.type));
    const int status = sqlite3_declare_vtab(connection, ("CREATE TABLE x(" + columns + ")").c_str());
    if (status == SQLITE_OK) *made = table.release();
    return status;
}

std::optional<Relation> relation_of(unsigned char operation) {
    switch (operation) {
    case SQLITE_INDEX_CONSTRAINT_EQ: return Relation::equal;
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE: return Relation::at_least;
    case SQLITE_INDEX_CONSTRAINT_LT:
    case SQLITE_INDEX_CONSTRAINT_LE: return Relation::at_most;
    default: return std::nullopt;
    }
}

bool is_rank(const TableSchema& table, std::size_t column) {
    return table.events && column == table.events->rank;
}

bool is_time(const TableSchema& table, std::size_t column) {
    return table.events && (column == table.events->begin || column == table.events->end);
}

/// SQLite would scan the table once for each value of such a list.
bool is_in_list([[maybe_unused]] sqlite3_index_info* info, [[maybe_unused]] int constraint) {
#if SQLITE_VERSION_NUMBER >= 3038000
    return sqlite3_vtab_in(info, constraint, -1) != 0;
#else
    return false;
#endif
}

/// Asks for the values of the constraints that a scan can use.
std::vector<Plan::Constraint> choose_constraints(const TableSchema& table, sqlite3_index_info* info) {
    std::vector<Plan::Constraint> chosen;
    for (int at = 0; at < info->nConstraint; ++at) {
        const auto& offered = info->aConstraint[at];
        const std::optional<Relation> relation = relation_of(offered.op);
        if (offered.usable == 0 || offered.iColumn < 0 || !relation) continue;
        const auto column = static_cast<std::size_t>(offered.iColumn);
        const bool is_key = relation == Relation::equal && table.fields[column].type != Field::real &&
                            !(table.events && is_in_list(info, at)) &&
                            sqlite3_stricmp(sqlite3_vtab_collation(info, at), "BINARY") == 0;
        if (!is_key && !is_rank(table, column) && !is_time(table, column)) continue;
        chosen.push_back({column, *relation});
        info->aConstraintUsage[at].argvIndex = static_cast<int>(chosen.size());
    }
    return chosen;
}

/// Empty unless a scan can give the order that is wanted.
std::vector<std::size_t> choose_order(const TableSchema& table, const sqlite3_index_info* info) {
    std::vector<std::size_t> order;
    for (const auto& term : std::span(info->aOrderBy, info->nOrderBy)) {
        if (term.desc != 0 || term.iColumn < 0) return {};
        order.push_back(term.iColumn);
    }
    return Scan::can_order(table, order) ? order : std::vector<std::size_t>();
}

double guess_rows(const TableSchema& table, const std::vector<Plan::Constraint>& constraints) {
    double rows = table.events ? guess::rows_of_events : guess::rows_of_others;
    bool has_from = false;
    bool has_to = false;
    for (const auto& [column, relation] : constraints) {
        has_from |= is_time(table, column) && relation != Relation::at_most;
        has_to |= is_time(table, column) && relation != Relation::at_least;
        rows *= relation != Relation::equal ? guess::share_beyond_a_bound
                : is_rank(table, column)    ? guess::share_of_a_rank
                : table.events              ? guess::share_of_a_value
                                            : guess::share_of_a_value_in_others;
    }
    return 1 + (has_from && has_to ? rows * guess::share_of_a_period : rows);
}

int best_index(sqlite3_vtab* base, sqlite3_index_info* info) {
    return guarded(base, [&] {
        const auto& table = *static_cast<VirtualTable*>(base);
        const TableSchema& schema = table.schema();
        const std::vector<Plan::Constraint> constraints = choose_constraints(schema, info);
        const std::vector<std::size_t> order = choose_order(schema, info);
        std::set<std::size_t> used(order.begin(), order.end());
        for (std::size_t column = 0; column < schema.fields.size(); ++column) {
            if ((info->colUsed >> std::min<std::size_t>(column, 63) & 1) != 0) used.insert(column);
        }
        bool has_key = false;
        bool has_time = false;
        for (const auto& [column, relation] : constraints) {
            used.insert(column);
            has_time |= is_time(schema, column);
            has_key |= !is_rank(schema, column);
        }
        info->idxNum = static_cast<int>(table.shared.plans.size());
        info->orderByConsumed = order.empty() ? 0 : 1;
        info->estimatedCost = guess_rows(schema, constraints);
        info->estimatedRows = std::llround(info->estimatedCost);
        table.shared.plans.push_back(
            {table.table, constraints, has_key && !has_time, Scan(schema, {used.begin(), used.end()}, order)});
    });
}

/// False if the value is of another type than the column, which leaves the comparison to SQLite.
bool add_condition(const TableSchema& table, Plan::Constraint constraint, sqlite3_value* value, TableCursor& cursor) {
    const auto [column, relation] = constraint;
    Conditions& conditions = cursor.conditions;
    const int type = sqlite3_value_type(value);
    if (type == SQLITE_NULL) conditions.end_rank = 0;
    if (table.fields[column].type == Field::text) {
        if (type != SQLITE_TEXT) return false;
        const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(value));
        conditions.equal.emplace_back(column,
                                      std::string_view(cursor.texts.emplace_back(text, sqlite3_value_bytes(value))));
        return true;
    }
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) return false;
    const double real = sqlite3_value_double(value);
    if (is_time(table, column)) {
        if (relation != Relation::at_most) conditions.period.from = std::max(conditions.period.from, real);
        if (relation != Relation::at_least) conditions.period.to = std::min(conditions.period.to, real);
        return true;
    }
    if (is_rank(table, column)) {
        const auto rank = [](double any) { return static_cast<std::size_t>(std::clamp<double>(any, 0, UINT32_MAX)); };
        if (relation != Relation::at_most) conditions.first_rank = std::max(conditions.first_rank, rank(real));
        if (relation != Relation::at_least) conditions.end_rank = std::min(conditions.end_rank, rank(real + 1));
    }
    // Any row that equals a real number also equals its whole part.
    if (relation == Relation::equal) conditions.equal.emplace_back(column, std::int64_t{sqlite3_value_int64(value)});
    return true;
}

int next_row(sqlite3_vtab_cursor* base) {
    return guarded(base->pVtab, [&] {
        std::unique_ptr<RowReader>& rows = static_cast<TableCursor*>(base)->rows;
        if (!rows->next()) rows.reset();
    });
}

int start_scan(sqlite3_vtab_cursor* base, int plan_number, const char* /*text*/, int /*count*/,
               sqlite3_value** values) {
    const int status = guarded(base->pVtab, [&] {
        const auto& table = *static_cast<VirtualTable*>(base->pVtab);
        auto& cursor = *static_cast<TableCursor*>(base);
        Plan& plan = table.shared.plans.at(plan_number);
        cursor.rows.reset();
        cursor.conditions = {};
        cursor.texts.clear();
        bool may_index = plan.may_index;
        for (std::size_t at = 0; at < plan.constraints.size(); ++at)
            may_index &= add_condition(table.schema(), plan.constraints[at], values[at], cursor);
        cursor.rows = plan.scan.read(table.shared.tables.rows(table.table), cursor.conditions, may_index);
    });
    return status == SQLITE_OK ? next_row(base) : status;
}

int read_cell(sqlite3_vtab_cursor* base, sqlite3_context* result, int column) {
    return guarded(base->pVtab, [&] {
        const Cell cell = static_cast<TableCursor*>(base)->rows->cell(column);
        if (const auto* text = std::get_if<std::string_view>(&cell)) {
            sqlite3_result_text64(result, text->empty() ? "" : text->data(), text->size(), SQLITE_TRANSIENT,
                                  SQLITE_UTF8);
        } else if (const auto* real = std::get_if<double>(&cell)) {
            sqlite3_result_double(result, *real);
        } else if (const auto* whole = std::get_if<std::int64_t>(&cell)) {
            sqlite3_result_int64(result, *whole);
        } else {
            sqlite3_result_int(result, std::get<bool>(cell) ? 1 : 0);
        }
    });
}

sqlite3_module make_module() {
    sqlite3_module module{};
    // Were the two the same function, the module itself would be a table.
    module.xCreate = [](auto... arguments) { return connect_table(arguments...); };
    module.xConnect = connect_table;
    module.xBestIndex = best_index;
    module.xDisconnect = module.xDestroy = [](sqlite3_vtab* table) {
        delete static_cast<VirtualTable*>(table);
        return SQLITE_OK;
    };
    module.xOpen = [](sqlite3_vtab* table, sqlite3_vtab_cursor** cursor) {
        return guarded(table, [&] { *cursor = new TableCursor{{}}; });
    };
    module.xClose = [](sqlite3_vtab_cursor* cursor) {
        delete static_cast<TableCursor*>(cursor);
        return SQLITE_OK;
    };
    module.xFilter = start_scan;
    module.xNext = next_row;
    module.xEof = [](sqlite3_vtab_cursor* cursor) { return static_cast<TableCursor*>(cursor)->rows ? 0 : 1; };
    module.xColumn = read_cell;
    module.xRowid = [](sqlite3_vtab_cursor* cursor, sqlite3_int64* id) {
        return guarded(cursor->pVtab,
                       [&] { *id = static_cast<sqlite3_int64>(static_cast<TableCursor*>(cursor)->rows->id()); });
    };
    return module;
}

}  // namespace

std::string quoted_name(std::string_view name) {
    return fmt::format("\"{}\"", name);
}

int VirtualTables::create(sqlite3* connection) {
    static const sqlite3_module module = make_module();
    std::string statements = "BEGIN;";
    for (std::size_t table = 0; table < tables.all().size(); ++table) {
        statements +=
            fmt::format("CREATE VIRTUAL TABLE {} USING mpianalyze({});", quoted_name(tables.all()[table].name), table);
    }
    statements += "COMMIT";
    const int status = sqlite3_create_module(connection, "mpianalyze", &module, this);
    return status == SQLITE_OK ? sqlite3_exec(connection, statements.c_str(), nullptr, nullptr, nullptr) : status;
}

}  // namespace analyzer::sql
