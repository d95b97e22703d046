#include "analyzer/apps/command.hpp"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

namespace analyzer::cli {
namespace {

namespace po = boost::program_options;

std::string_view long_name(const Option& option) {
    const std::string_view name = option.name;
    return name.substr(0, name.find(','));
}

po::options_description description_of(const std::vector<Option>& options) {
    constexpr unsigned width = 110;
    po::options_description description(width);
    for (const Option& option : options) {
        if (option.value_name) {
            description.add_options()(option.name, po::value<std::string>()->value_name(option.value_name),
                                      option.help);
        } else {
            description.add_options()(option.name, option.help);
        }
    }
    return description;
}

std::vector<std::string> with_bare_values(std::vector<std::string> words, const std::vector<Option>& options) {
    for (std::size_t at = 0; at < words.size() && words[at] != "--"; ++at) {
        if (at + 1 < words.size() && !words[at + 1].starts_with("--")) continue;
        for (const Option& option : options) {
            if (option.bare_value && words[at] == "--" + std::string(long_name(option)))
                words[at].append("=").append(option.bare_value);
        }
    }
    return words;
}

}  // namespace

std::optional<std::string> Arguments::value(std::string_view name) const {
    const std::vector<std::string> all = values(name);
    return all.empty() ? std::nullopt : std::optional(all.back());
}

std::vector<std::string> Arguments::values(std::string_view name) const {
    const auto found = options.find(name);
    return found == options.end() ? std::vector<std::string>() : found->second;
}

Arguments parse_arguments(const std::vector<std::string>& words, const std::vector<Option>& options) {
    const po::options_description description = description_of(options);
    std::vector<po::option> parsed;
    try {
        // An abbreviation would stop working when a later version adds a similar option.
        const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
        parsed =
            po::command_line_parser(with_bare_values(words, options)).options(description).style(style).run().options;
    } catch (const po::unknown_option& error) {
        std::vector<std::string_view> names(options.size());
        std::transform(options.begin(), options.end(), names.begin(), long_name);
        const std::string given = error.get_option_name();
        const std::string bare = given.substr(std::min(given.find_first_not_of('-'), given.size()));
        const std::string hint = support::suggestion(bare.substr(0, bare.find('=')), names, " Did you mean --");
        throw UsageError("unknown option " + given + "." + (hint.empty() ? " --help lists them all." : hint));
    } catch (const po::error& error) {
        throw UsageError(error.what());
    }

    Arguments arguments;
    for (const po::option& found : parsed) {
        const auto option =
            std::ranges::find_if(options, [&](const Option& o) { return long_name(o) == found.string_key; });
        std::vector<std::string>& values =
            option == options.end() ? arguments.operands : arguments.options[found.string_key];
        if (option != options.end() && option->value_name) {
            if (!values.empty() && !option->repeatable) throw UsageError("--" + found.string_key + " is given twice");
            if (found.value.empty() || found.value[0].empty() || found.value[0].starts_with("--")) {
                throw UsageError("--" + found.string_key + " needs a value: " + option->value_name);
            }
        }
        values.insert(values.end(), found.value.begin(), found.value.end());
    }
    return arguments;
}

std::string describe_options(const std::vector<Option>& options) {
    std::ostringstream text;
    text << description_of(options);
    return text.str();
}

Duration Arguments::timeout(std::string_view name, Duration fallback) const {
    const std::optional<std::string> text = value(name);
    const Duration time = text ? support::parse_duration(*text).value_or(0) : fallback;
    if (time <= 0)
        throw UsageError("--" + std::string(name) + " takes a time, such as 30s or 5min, not '" + *text + "'");
    return std::min(time, latest_time / 4);
}

}  // namespace analyzer::cli
