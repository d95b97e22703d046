// The functions that questions about time need, and that SQLite lacks.
#include <sqlite3.h>

#include <cmath>

#include "analyzer/analyses/sql/database.hpp"
#include "analyzer/base/store/sorter.hpp"
#include "analyzer/base/text/wording.hpp"

namespace analyzer::sql {
namespace {

constexpr double all_percent = 100;

struct Percentile {
    Sorter<double> values;
    std::uint64_t count = 0;
    double percent = 0;
};

template <class Work>
void as_function(sqlite3_context* context, Work work) {
    try {
        work();
    } catch (const std::exception& error) {
        sqlite3_result_error(context, error.what(), -1);
    }
}

bool is_number(sqlite3_value* value) {
    const int type = sqlite3_value_numeric_type(value);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

void add_to_percentile(sqlite3_context* context, int count, sqlite3_value** arguments) {
    as_function(context, [&] {
        const double percent = count == 1 ? all_percent / 2 : sqlite3_value_double(arguments[1]);
        if ((count > 1 && !is_number(arguments[1])) || percent < 0 || percent > all_percent)
            throw std::runtime_error("the second argument of percentile must be from 0 to 100");
        if (sqlite3_value_type(arguments[0]) == SQLITE_NULL) return;
        if (!is_number(arguments[0])) throw std::runtime_error("a median or percentile needs numbers");
        auto* state = static_cast<Percentile**>(sqlite3_aggregate_context(context, sizeof(void*)));
        if (state == nullptr) throw std::bad_alloc();
        if (*state == nullptr) *state = new Percentile;
        (*state)->values.add(sqlite3_value_double(arguments[0]));
        (*state)->percent = percent;
        ++(*state)->count;
    });
}

/// Interpolates between the two nearest values, as NumPy does.
void finish_percentile(sqlite3_context* context) {
    auto* kept = static_cast<Percentile**>(sqlite3_aggregate_context(context, 0));
    const std::unique_ptr<Percentile> state(kept ? *kept : nullptr);
    if (!state) return;
    as_function(context, [&] {
        const double place = state->percent / all_percent * static_cast<double>(state->count - 1);
        const auto below = static_cast<std::uint64_t>(place);
        const double beyond = place - static_cast<double>(below);
        double result = 0;
        std::uint64_t at = 0;
        state->values.drain([&](double value) {
            if (at == below) result = value;
            if (at++ == below + 1 && beyond > 0) result += beyond * (value - result);
        });
        sqlite3_result_double(context, result);
    });
}

template <std::string (*text_of)(double)>
void give_text(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
    if (!is_number(arguments[0])) return;
    as_function(context, [&] {
        sqlite3_result_text(context, text_of(sqlite3_value_double(arguments[0])).c_str(), -1, SQLITE_TRANSIENT);
    });
}

}  // namespace

int add_functions(sqlite3* connection) {
    constexpr int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    const auto aggregate = [&](const char* name, int arguments) {
        return sqlite3_create_function(connection, name, arguments, flags, nullptr, nullptr, add_to_percentile,
                                       finish_percentile);
    };
    const auto scalar = [&](const char* name, void (*function)(sqlite3_context*, int, sqlite3_value**)) {
        return sqlite3_create_function(connection, name, 1, flags, nullptr, function, nullptr, nullptr);
    };
    return std::max({aggregate("percentile", 2), aggregate("median", 1), scalar("time_text", give_text<time_text>),
                     scalar("size_text", give_text<size_text>)});
}

}  // namespace analyzer::sql
