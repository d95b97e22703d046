#include "analyzer/import/logs/stamps.hpp"

#include <array>
#include <chrono>
#include <span>

namespace analyzer {
namespace {

constexpr int first_year = 1970, last_year = 2199;
/// How far into a line a stamp may start, after a level, a host or a key.
constexpr std::size_t farthest_stamp = 80;

constexpr std::array<std::string_view, 12> month_names{"jan", "feb", "mar", "apr", "may", "jun",
                                                       "jul", "aug", "sep", "oct", "nov", "dec"};
constexpr std::array<std::string_view, 7> day_names{"mon", "tue", "wed", "thu", "fri", "sat", "sun"};
constexpr std::array<std::string_view, 3> utc_names{"utc", "gmt", "z"};

bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

char lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

bool is_letter(char letter) {
    return lower(letter) >= 'a' && lower(letter) <= 'z';
}

std::chrono::year_month_day date_of(int year, unsigned month, unsigned day) {
    return {std::chrono::year(year), std::chrono::month(month), std::chrono::day(day)};
}

/// Takes things off the front of a text. What fails takes nothing.
struct Scanner {
    std::string_view rest;

    char peek(std::size_t ahead = 0) const { return ahead < rest.size() ? rest[ahead] : '\0'; }
    std::size_t digits_ahead(std::size_t from = 0) const {
        std::size_t end = from;
        while (is_digit(peek(end))) ++end;
        return end - from;
    }

    bool one_of(std::string_view letters) {
        const bool found = !rest.empty() && letters.find(rest[0]) != std::string_view::npos;
        rest.remove_prefix(found ? 1 : 0);
        return found;
    }
    bool all_of(std::string_view letters) {
        const bool found = one_of(letters);
        while (one_of(letters)) {
        }
        return found;
    }

    /// Of `fewest` to `most` digits, and below `limit`.
    template <class Number>
    bool number(Number& value, std::size_t fewest, std::size_t most, std::int64_t limit) {
        const std::size_t count = std::min(digits_ahead(), most);
        std::int64_t sum = 0;
        for (const char digit : rest.substr(0, count)) sum = sum * 10 + (digit - '0');
        if (count < fewest || sum >= limit) return false;
        value = static_cast<Number>(sum);
        rest.remove_prefix(count);
        return true;
    }

    /// The place of the whole word that comes next among `names`, from 1; or 0.
    unsigned word(std::span<const std::string_view> names) {
        for (unsigned at = 0; at < names.size(); ++at) {
            const std::string_view name = names[at];
            if (rest.size() < name.size() || is_letter(peek(name.size())) ||
                !std::equal(name.begin(), name.end(), rest.begin(), [](char a, char b) { return a == lower(b); }))
                continue;
            rest.remove_prefix(name.size());
            return at + 1;
        }
        return 0;
    }
};

/// The digits that follow, as the next decimal places.
void take_decimals(Scanner& in, Stamp& stamp) {
    for (int digit = 0; in.number(digit, 1, 1, 10);) {
        if (stamp.resolution > 1) stamp.since_midnight += digit * (stamp.resolution /= 10);
    }
}

bool take_time(Scanner& in, Stamp& stamp, bool with_colons) {
    int hour = 0, minute = 0, second = 0;
    if (!in.number(hour, with_colons ? 1 : 2, 2, 25) || (with_colons && !in.one_of(":")) ||
        !in.number(minute, 2, 2, 60))
        return false;
    const bool has_seconds =
        with_colons ? in.peek() == ':' && is_digit(in.peek(1)) && in.one_of(":") : is_digit(in.peek());
    if ((has_seconds && !in.number(second, 2, 2, 61)) || is_digit(in.peek())) return false;
    stamp.since_midnight = hour * one_hour + (minute * 60 + second) * one_second;
    stamp.resolution = has_seconds ? one_second : 60 * one_second;
    if (has_seconds && is_digit(in.peek(1)) && in.one_of(".,")) take_decimals(in, stamp);

    Scanner after = in;
    after.one_of(" ");
    const unsigned half = hour >= 1 && hour <= 12 ? after.word(std::array<std::string_view, 2>{"am", "pm"}) : 0;
    if (half == 0) return true;
    stamp.since_midnight += (hour % 12 - hour + (half == 2 ? 12 : 0)) * one_hour;
    in = after;
    return true;
}

/// "Z", "+02", "-0330", " +02:00", " UTC" or " UTC+2". After a space, "-12" and "Z" are taken for the message.
void take_zone(Scanner& in, Stamp& stamp) {
    Scanner zone = in;
    const bool is_apart = zone.one_of(" ");
    const bool is_named = zone.word(std::span(utc_names).first(is_apart ? 2 : 3)) != 0;
    if (is_named) {
        stamp.zone = 0;
        in = zone;
    }
    const int sign = zone.peek() == '-' ? -1 : 1;
    int hours = 0, minutes = 0;
    if (!zone.one_of("+-") || !zone.number(hours, is_named ? 1 : 2, 2, 15)) return;
    if (zone.peek() == ':' && is_digit(zone.peek(1))) zone.one_of(":");
    const bool has_minutes = zone.number(minutes, 2, 2, 60);
    if (is_digit(zone.peek()) || minutes % 15 != 0 || (is_apart && !is_named && !has_minutes)) return;
    stamp.zone = sign * (hours * one_hour + minutes * (60 * one_second));
    in = zone;
}

bool take_iso(Scanner& in, Stamp& stamp) {
    int year = 0;
    if (!in.number(year, 4, 4, last_year + 1) || year < first_year) return false;
    stamp.year = year;
    const bool is_extended = in.one_of("-/.");
    const std::size_t fewest = is_extended ? 1 : 2;
    if (!in.number(stamp.month, fewest, 2, 13) || (is_extended && !in.one_of("-/.")) ||
        !in.number(stamp.day, fewest, 2, 32) || !(in.one_of("Tt_") || in.all_of(" \t")) ||
        !take_time(in, stamp, is_extended || in.peek(2) == ':'))
        return false;
    take_zone(in, stamp);
    return true;
}

/// "Dec  9 07:46:10", and with a weekday "Wed Dec  9 07:46:10 UTC 2026".
bool take_syslog(Scanner& in, Stamp& stamp) {
    const bool has_weekday = in.word(day_names) != 0;
    if (has_weekday && !in.all_of(" ")) return false;
    stamp.month = in.word(month_names);
    if (stamp.month == 0 || !in.all_of(" \t") || !in.number(stamp.day, 1, 2, 32) || !in.all_of(" \t")) return false;
    const auto take_year = [&](Scanner from) {
        int year = 0;
        if (from.digits_ahead() != 4 || !from.number(year, 4, 4, last_year + 1) || year < first_year) return;
        stamp.year = year;
        in = from;
    };
    take_year(in);
    in.all_of(" ");
    if (!take_time(in, stamp, true)) return false;
    take_zone(in, stamp);
    if (has_weekday && in.peek() == ' ') {
        // A zone's abbreviation has several meanings, and is passed over.
        Scanner after{in.rest.substr(1)};
        if (after.all_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ")) after.one_of(" ");
        take_year(after);
    }
    return true;
}

/// Seconds, or with 3, 6 or 9 more digits the smaller units.
bool take_epoch(Scanner& in, Stamp& stamp) {
    constexpr std::size_t digits_of_seconds = 10, digits_of_nanoseconds = 19;
    constexpr std::int64_t last_second = 7'000'000'000;
    const std::size_t digits = in.digits_ahead();
    if (digits < digits_of_seconds || digits > digits_of_nanoseconds || (digits - digits_of_seconds) % 3 != 0 ||
        !in.number(stamp.since_midnight, digits_of_seconds, digits_of_seconds, last_second))
        return false;
    stamp.since_midnight *= one_second;
    stamp.year = first_year;
    stamp.zone = 0;
    stamp.is_certain = false;
    // Some locales have a decimal comma, but in a list of values a comma ends the number.
    const char after_decimals = in.peek(1 + in.digits_ahead(1));
    const bool may_be_comma = after_decimals != ',' && after_decimals != '.' && !is_letter(after_decimals);
    if (digits == digits_of_seconds && is_digit(in.peek(1))) in.one_of(may_be_comma ? ".," : ".");
    take_decimals(in, stamp);
    return !is_letter(in.peek());
}

/// Passes what may come before a stamp that leads its line: a byte order mark, syslog's priority and version, a
/// bracket.
void skip_lead(Scanner& in) {
    in.all_of("\xef\xbb\xbf\xff\xfe \t");
    if (Scanner priority = in; priority.one_of("<") && priority.all_of("0123456789") && priority.one_of(">")) {
        in = priority;
        if (in.rest.starts_with("1 ")) in.rest.remove_prefix(2);
    }
    in.all_of("[(\"'@ ");
}

}  // namespace

Time Stamp::clock_time(Time near) const {
    const auto in_year = [&](int number) {
        return std::chrono::sys_days(date_of(number, month, day)).time_since_epoch().count() * one_day + since_midnight;
    };
    if (year) return in_year(*year);
    const std::chrono::year_month_day then{std::chrono::sys_days(std::chrono::days(near / one_day))};
    const int middle = std::clamp(static_cast<int>(then.year()), first_year, last_year);
    return std::min({in_year(middle - 1), in_year(middle), in_year(middle + 1)},
                    [&](Time a, Time b) { return std::abs(a - near) < std::abs(b - near); });
}

std::optional<Stamp> find_stamp(std::string_view line) {
    constexpr int leap_year = 2000;
    Scanner lead{line};
    skip_lead(lead);
    const std::string_view from = lead.rest;
    for (std::size_t at = 0; at < std::min(from.size(), farthest_stamp); ++at) {
        if (at > 0 && (is_digit(from[at - 1]) || (is_letter(from[at - 1]) && !is_digit(from[at])))) continue;
        for (const auto take : {take_iso, take_syslog, take_epoch}) {
            Scanner in{from.substr(at)};
            Stamp stamp;
            if ((at > 0 && take == take_epoch) || !take(in, stamp) ||
                !date_of(stamp.year.value_or(leap_year), stamp.month, stamp.day).ok())
                continue;
            in.all_of("])\"'");
            in.all_of(" \t");
            if (in.peek(1) == ' ' || in.peek() == ',' || in.peek() == ';') in.one_of(":|-,;");
            in.all_of(" \t");
            stamp.is_certain = stamp.is_certain && at == 0;
            stamp.text = at == 0 ? in.rest : line;
            return stamp;
        }
    }
    return std::nullopt;
}

}  // namespace analyzer
