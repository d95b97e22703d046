#include "analyzer/analyses/plugins/plugins.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "analyzer/analyses/plugins/collector.hpp"
#include "analyzer/analyses/plugins/reader.hpp"
#include "support/file.hpp"

namespace analyzer::plugins {
namespace {

/// While one lives, what a plugin prints goes to standard error, and so cannot spoil a report on standard output.
class OutputDiverted {
public:
    OutputDiverted() {
        std::fflush(stdout);
        if (before_) dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    ~OutputDiverted() {
        std::fflush(stdout);
        if (before_) dup2(before_.get(), STDOUT_FILENO);
    }

private:
    support::Descriptor before_{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
};

}  // namespace

Plugins::Plugins(const std::vector<std::string>& options, const Team& team, Say say)
    : any_(!options.empty()), say_(std::move(say)) {
    if (!any_ || !team.leads()) return;
    const std::string shipped = support::installation() + "/lib/mpianalyze/plugins";
    const OutputDiverted diverted;
    for (const std::string& option : options) {
        for (const support::PluginRequest& request : support::parse_plugins(option)) {
            try {
                void* start = support::open_plugin(request, shipped, "mpianalyze", MPIANALYZE_PLUGIN_VERSION);
                loaded_.push_back({request, unused_name(request.name()), start});
            } catch (const std::runtime_error& error) {
                warn("plugin_not_loaded", "The plugin " + request.file + " was not loaded: " + error.what() + ".");
            }
        }
    }
}

std::string Plugins::unused_name(std::string wanted) const {
    for (char& letter : wanted) letter = name_letters.find(letter) == std::string_view::npos ? '_' : letter;
    if (wanted.empty()) wanted = "plugin";
    for (int count = 1;; ++count) {
        std::string name = count == 1 ? wanted : wanted + "-" + std::to_string(count);
        if (std::ranges::none_of(loaded_, [&](const Loaded& other) { return other.name == name; })) return name;
    }
}

void Plugins::warn(std::string_view kind, std::string message, std::uint64_t count) {
    say_(message);
    warnings_.push_back({std::string(kind), Severity::warning, count, {}, std::move(message)});
}

Outputs Plugins::run(const Inputs& inputs, std::vector<Anomaly>& anomalies, const Progress& progress) {
    Outputs outputs;
    if (!any_) return outputs;
    Reader reader(inputs.trace);
    if (!inputs.trace.team.leads()) {
        reader.serve();
        return outputs;
    }
    for (const Loaded& plugin : loaded_) {
        progress("running the plugin " + plugin.name, 0);
        const OutputDiverted diverted;
        Outcome outcome = run_plugin(plugin, inputs, reader);
        for (const auto& [sentence, count] : outcome.warnings) warn("plugin_warning", sentence, count);
        if (outcome.output) {
            outputs.push_back(std::move(*outcome.output));
        } else {
            warn("plugin_failed", "The plugin " + plugin.name + " failed, and its results are left out: " +
                                      outcome.failure + (outcome.failure.ends_with('.') ? "" : "."));
        }
    }
    reader.finish();

    const auto after_losses =
        std::ranges::find_if(anomalies, [](const Anomaly& anomaly) { return anomaly.severity != Severity::loss; });
    anomalies.insert(after_losses, warnings_.begin(), warnings_.end());
    return outputs;
}

}  // namespace analyzer::plugins
