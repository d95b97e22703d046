#include "kernelbridge/daemon/options.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <stdexcept>
#include <vector>

#include "kernelbridge/protocol.hpp"
#include "support/text.hpp"

namespace kernelbridge::daemon {
namespace {

namespace po = boost::program_options;
using Text = const std::string&;
using Mode = Options::Mode;

constexpr const char* usual_configuration = "/etc/mpirecordd.conf";

[[noreturn]] void reject(Text value, Text wanted) {
    throw std::invalid_argument("'" + support::printable(value) + "' is not " + wanted);
}

unsigned number(Text value, Text wanted) {
    const unsigned result = support::parse_number<unsigned>(value).value_or(UINT32_MAX);
    if (result == UINT32_MAX) reject(value, wanted);
    return result;
}

uid_t user(Text value) {
    // Slurm's prolog gives a number, and must not wait for a directory service.
    const passwd* entry =
        value.find_first_not_of("0123456789") != std::string::npos ? getpwnam(value.c_str()) : nullptr;
    return entry != nullptr ? entry->pw_uid : number(value, "a user's name or id");
}

void set_job(Options& options, Text value) {
    const std::size_t dot = value.find('.');
    number(value.substr(0, dot), "a job id");
    if (dot != std::string::npos) number(value.substr(dot + 1), "a step id");
    options.job = value;
}

void set_allowed(Options& options, Text value) {
    std::vector<std::string> problems;
    options.allowed = Classes::parse(value, problems).privileged();
    if (!problems.empty()) throw std::invalid_argument(problems.front());
    // Whoever holds back a class is not taken to want more than it.
    if (!options.probes_chosen) options.probes = Options().allowed.without(options.allowed).empty();
}

bool is_on(Text value) {
    const std::optional<bool> on = support::parse_switch(value);
    if (!on) reject(value, "yes or no");
    return *on;
}

struct Option {
    std::string_view name;
    std::string_view value;  // empty for a flag
    bool in_file;
    std::string_view help;
    void (*apply)(Options&, Text);
};

constexpr Option all_options[] = {
    {"user", "USER", false, "serve only this user (default: anyone, for their own threads)",
     [](Options& o, Text v) { o.user = user(v); }},
    {"job", "ID[.STEP]", false, "serve only processes of this Slurm job", set_job},
    {"allow", "CLASSES", true, "classes and SYSTEM:EVENT tracepoints to serve (default: all classes)", set_allowed},
    {"probes", "yes|no", true, "let users probe the functions of their own processes (default: if all is allowed)",
     [](Options& o, Text v) {
         o.probes = is_on(v);
         o.probes_chosen = true;
     }},
    {"lend", "", true, "open the unprivileged classes for users whom perf_event_paranoid forbids them",
     [](Options& o, Text v) { o.lend = is_on(v); }},
    {"show-names", "", true, "name other users' processes", [](Options& o, Text v) { o.show_names = is_on(v); }},
    {"max-threads", "N", true, "threads that one user may have watched (default: 1024)",
     [](Options& o, Text v) { o.max_threads = number(v, "a count"); }},
    {"run-as", "USER", true, "the identity to take after starting (default: 65534)",
     [](Options& o, Text v) { o.run_as = user(v); }},
    {"config", "FILE", false, "read NAME = VALUE lines from here (default: /etc/mpirecordd.conf)",
     [](Options&, Text) {}},
    {"socket", "PATH", false, "listen here (default: node.sock or job-ID.sock in /run/mpirecordd)",
     [](Options& o, Text v) { o.socket = v; }},
    {"while", "PID", false, "end when this process does",
     [](Options& o, Text v) { o.companion = static_cast<pid_t>(number(v, "a process id")); }},
    {"detach", "", false, "go into the background once ready", [](Options& o, Text) { o.mode = Mode::detach; }},
    {"stop", "", false, "end the daemon with this --job or --socket, and wait for that",
     [](Options& o, Text) { o.mode = Mode::stop; }},
    {"private", "", false, "used by a recorder that has the privilege itself",
     [](Options& o, Text) { o.mode = Mode::private_daemon; }},
    {"help", "", false, "show this", [](Options& o, Text) { o.mode = Mode::help; }},
};

const Option& find_option(std::string_view name, bool in_file) {
    std::vector<std::string_view> names;
    for (const Option& option : all_options) {
        if (in_file && !option.in_file) continue;
        if (option.name == name) return option;
        names.push_back(option.name);
    }
    throw std::invalid_argument("unknown setting '" + support::printable(name) + "'" +
                                support::suggestion(name, names, "; the nearest is '", "'"));
}

/// Without what editors and web pages add. A line end that was missed would turn settings into a comment, and the
/// default allows more.
std::string plain_text(Text path) {
    std::string text = support::read_file(path);
    if (text.find('\0') != std::string::npos) {
        throw std::invalid_argument(path + " is not plain text, or is UTF-16; save it as UTF-8");
    }
    using Replacement = std::pair<std::string_view, std::string_view>;
    for (const auto& [odd, plain] : {Replacement{"\ufeff", ""}, {"\u00a0", " "}, {"\r\n", "\n"}, {"\r", "\n"}}) {
        for (std::size_t at = 0; (at = text.find(odd, at)) != std::string::npos;) text.replace(at, odd.size(), plain);
    }
    return text + "\n";
}

std::string unquoted(std::string_view value) {
    const bool quoted = value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
    return std::string(quoted ? value.substr(1, value.size() - 2) : value);
}

void apply_file(Text path, Options& options) {
    const std::string text = plain_text(path);
    for (std::size_t start = 0, count = 1; start < text.size(); start = text.find('\n', start) + 1, ++count) {
        const auto line = support::trim(std::string_view(text).substr(start, text.find_first_of("#\n", start) - start));
        if (line.empty()) continue;
        const std::size_t equals = line.find('=');
        try {
            if (equals == std::string_view::npos) reject(std::string(line), "NAME = VALUE");
            std::string name = support::lower_case(support::trim(line.substr(0, equals)));
            std::replace(name.begin(), name.end(), '_', '-');
            find_option(name, true).apply(options, unquoted(support::trim(line.substr(equals + 1))));
        } catch (const std::invalid_argument& error) {
            throw std::invalid_argument(path + ":" + std::to_string(count) + ": " + error.what());
        }
    }
}

/// A flag stands for "yes", and also takes a value as in --show-names=no.
std::vector<std::pair<const Option*, std::string>> read_arguments(std::span<const std::string> arguments) {
    po::options_description description;
    for (const Option& option : all_options) {
        auto* value = po::value<std::string>();
        description.add_options()(std::string(option.name).c_str(),
                                  option.value.empty() ? value->implicit_value("") : value);
    }
    // Boost rejects "--config=", but takes an empty value as a word of its own.
    std::vector<std::string> words;
    for (Text word : arguments) {
        const bool has_empty_value = word.starts_with("--") && word.find('=') == word.size() - 1;
        words.push_back(word.substr(0, word.size() - (has_empty_value ? 1 : 0)));
        if (has_empty_value) words.emplace_back();
    }
    std::vector<std::pair<const Option*, std::string>> given;
    try {
        const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
        po::command_line_parser parser(words);
        for (const po::option& found : parser.options(description).style(style).allow_unregistered().run().options) {
            if (!found.original_tokens.at(0).starts_with("--")) reject(found.original_tokens[0], "an option");
            const Option& option = find_option(found.string_key, false);
            if (option.value.empty() && found.original_tokens.size() > 1) reject(found.original_tokens[1], "an option");
            given.emplace_back(&option, found.value.empty() ? "yes" : found.value[0]);
        }
    } catch (const po::error& error) {
        throw std::invalid_argument(support::printable(error.what()));
    }
    return given;
}

}  // namespace

Options parse_options(std::span<const std::string> arguments) {
    const std::vector<std::pair<const Option*, std::string>> given = read_arguments(arguments);
    std::string file = access(usual_configuration, F_OK) == 0 ? usual_configuration : "";
    for (const auto& [option, value] : given) {
        if (option->name == "config") file = value;
    }
    const auto apply_arguments = [&](Options options) {
        for (const auto& [option, value] : given) option->apply(options, value);
        if (options.socket.empty()) options.socket = protocol::socket_path(options.job);
        return options;
    };
    // A mistake in the file must not keep a daemon from being stopped.
    Options options = apply_arguments({});
    if (file.empty() || (options.mode != Mode::foreground && options.mode != Mode::detach)) return options;
    options = {};
    apply_file(file, options);
    return apply_arguments(options);
}

std::string usage() {
    std::string text =
        "usage: mpirecordd [options]\nLets ordinary users record the privileged kernel classes of their own "
        "threads.\n\n";
    for (const Option& option : all_options) {
        std::string line = "  --" + std::string(option.name) + " " + std::string(option.value);
        line.resize(22, ' ');
        text.append(line).append(option.help).append("\n");
    }
    return text;
}

}  // namespace kernelbridge::daemon
