// What a subcommand of mpianalyze is, and what it is given.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/base/time.hpp"
#include "support/text.hpp"

namespace analyzer::cli {

enum class ExitStatus : int { success = 0, failure = 1, usage = 2, threshold_exceeded = 3 };

/// Ends the program with ExitStatus::usage. Any other exception ends it with ExitStatus::failure.
class UsageError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct Option {
    const char* name;        // "json", or "threads,j" with a short form
    const char* value_name;  // null for a switch
    const char* help;
    bool repeatable = false;
    const char* bare_value = nullptr;  // stands in if the option is last, or another follows it
};

struct Arguments {
    std::vector<std::string> operands;
    std::map<std::string, std::vector<std::string>, std::less<>> options;  // by long name; a switch has no values

    bool has(std::string_view name) const { return options.contains(name); }
    std::optional<std::string> value(std::string_view name) const;
    std::vector<std::string> values(std::string_view name) const;
    /// Throws UsageError unless it is a time above 0.
    Duration timeout(std::string_view name, Duration fallback) const;
};

/// `suffix` may follow the number.
template <class Number>
std::optional<Number> parse_number(std::string_view text, std::string_view suffix = {}) {
    text = support::trim(text);
    if (text.ends_with(suffix)) text = support::trim(text.substr(0, text.size() - suffix.size()));
    return support::parse_number<Number>(text);
}

class Session;

struct Command {
    std::string_view name;   // empty for the report
    std::string_view usage;  // what follows the name
    std::string_view summary;
    std::size_t fewest_operands;
    std::size_t most_operands;
    std::vector<Option> options;  // beside Session::options()
    ExitStatus (*run)(const Arguments&, Session&);
};

/// Throws UsageError, which names the nearest valid option for an unknown one.
Arguments parse_arguments(const std::vector<std::string>& words, const std::vector<Option>& options);

/// A table of the options, for --help.
std::string describe_options(const std::vector<Option>& options);

Command report_command();
Command predict_command();
Command compare_command();
Command scaling_command();
Command chain_command();
Command export_command();
Command query_command();
Command events_command();
Command fleet_command();
Command watch_command();
Command probe_command();

}  // namespace analyzer::cli
