#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "analyzer/apps/session.hpp"
#include "support/text.hpp"

namespace analyzer::cli {
namespace {

/// The first is taken when no other is named.
std::vector<Command> all_commands() {
    return {
        report_command(), predict_command(), compare_command(), scaling_command(), chain_command(), export_command(),
        query_command(),  events_command(),  fleet_command(),   watch_command(),   probe_command(),
    };
}

std::string usage_of(const Command& command) {
    return fmt::format("mpianalyze {}{}{}", command.name, command.name.empty() ? "" : " ", command.usage);
}

void print_help(const Command& chosen, const std::vector<Command>& commands, const std::vector<Option>& options) {
    fmt::print("Usage:\n");
    for (const Command& command : commands) {
        if (chosen.name.empty() || &command == &chosen)
            fmt::print("  {}\n      {}\n", usage_of(command), command.summary);
    }
    fmt::print("\nTRACE is an OTF2 anchor file or its directory, also that of a killed job.\n\nOptions:\n{}",
               describe_options(options));
}

void check_operands(const Command& command, const std::vector<Command>& commands,
                    const std::vector<std::string>& operands) {
    if (command.name.empty() && operands.size() > 1 && operands[0].find('/') == std::string::npos &&
        access(operands[0].c_str(), F_OK) != 0) {
        std::vector<std::string_view> names(commands.size() - 1);
        std::transform(commands.begin() + 1, commands.end(), names.begin(),
                       [](const Command& other) { return other.name; });
        const std::string hint = support::suggestion(operands[0], names);
        throw UsageError(
            fmt::format("unknown command '{}'.{}", operands[0], hint.empty() ? " --help lists them all." : hint));
    }
    if (operands.size() >= command.fewest_operands && operands.size() <= command.most_operands) return;
    throw UsageError(fmt::format("too {} arguments. Usage: {} (--help says more)",
                                 operands.size() < command.fewest_operands ? "few" : "many", usage_of(command)));
}

ExitStatus run(std::vector<std::string> words, std::optional<Session>& session) {
    const std::vector<Command> commands = all_commands();
    auto command = std::find_if(commands.begin() + 1, commands.end(),
                                [&](const Command& c) { return !words.empty() && c.name == words[0]; });
    if (command == commands.end()) {
        command = commands.begin();
    } else {
        words.erase(words.begin());
    }
    std::vector<Option> options = command->options;
    for (const Option& option : Session::options()) options.push_back(option);
    const Arguments arguments = parse_arguments(words, options);
    if (arguments.has("help")) {
        print_help(*command, commands, options);
    } else if (arguments.has("version")) {
        fmt::print("mpianalyze {}\n", MPIANALYZE_VERSION);
    } else {
        check_operands(*command, commands, arguments.operands);
        return command->run(arguments, session.emplace(arguments));
    }
    return ExitStatus::success;
}

/// If only this process has failed, it ends the others.
int fail(const std::optional<Session>& session, const char* message, ExitStatus status, bool shared) {
    if (session) session->clear_progress();
    if (!session || !shared || session->team().leads()) say(message);
    if (session && !shared) session->team().transport().abort(static_cast<int>(status));
    return static_cast<int>(status);
}

}  // namespace
}  // namespace analyzer::cli

int main(int argc, char** argv) {
    using namespace analyzer::cli;
    // A debuginfod server that cannot be reached would otherwise cost 90 seconds for each library.
    setenv("DEBUGINFOD_TIMEOUT", "10", /*overwrite=*/0);
    // A file that grows past its limit gets an error message, like one on a full disk.
    std::signal(SIGXFSZ, SIG_IGN);

    std::optional<Session> session;
    try {
        reserve_standard_descriptors();
        return static_cast<int>(run({argv + 1, argv + argc}, session));
    } catch (const UsageError& error) {
        return fail(session, error.what(), ExitStatus::usage, true);
    } catch (const SharedFailure& error) {
        return fail(session, error.what(), ExitStatus::failure, true);
    } catch (const std::bad_alloc&) {
        return fail(session, "out of memory. With a lower --memory, more of the data goes to disk.",
                    ExitStatus::failure, false);
    } catch (const std::exception& error) {
        return fail(session, error.what(), ExitStatus::failure, false);
    }
}
