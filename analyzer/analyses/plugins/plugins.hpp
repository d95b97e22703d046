#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/analyses/plugins/output.hpp"
#include "analyzer/core/profile/profile.hpp"
#include "analyzer/model/settings.hpp"
#include "support/plugin_file.hpp"

namespace analyzer::plugins {

class Reader;

/// The results that a plugin can read.
struct Inputs {
    const Trace& trace;
    Symbols& symbols;
    const Profile& profile;
    Interval critical_path;
    bool complete;
};

struct Loaded {
    support::PluginRequest request;
    std::string name;
    void* start;  // its function mpianalyze_plugin_start
};

struct Outcome {
    std::optional<Output> output;
    std::string failure;                            // why there is none
    std::map<std::string, std::uint64_t> warnings;  // sentences, and how often each came
};

/// Calls a plugin's `start` with the functions of <mpianalyze/plugin.h>. Throws if the trace itself cannot be read.
Outcome run_plugin(const Loaded& plugin, const Inputs& inputs, Reader& reader);

/// The plugins of one report. Only the leader loads and runs them.
class Plugins {
public:
    /// Hears each warning at once. The reports get them too.
    using Say = std::function<void(std::string_view)>;

    Plugins() = default;
    /// Takes the values of --plugin. It loads them now, so that a mistake is known before a long analysis.
    Plugins(const std::vector<std::string>& options, const Team& team, Say say);

    /// Collective. Adds their warnings to the anomalies.
    Outputs run(const Inputs& inputs, std::vector<Anomaly>& anomalies, const Progress& progress);

private:
    std::string unused_name(std::string wanted) const;
    void warn(std::string_view kind, std::string message, std::uint64_t count = 1);

    bool any_ = false;
    Say say_;
    std::vector<Loaded> loaded_;
    std::vector<Anomaly> warnings_;
};

}  // namespace analyzer::plugins
