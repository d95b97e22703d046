#pragma once

#include <mpianalyze/plugin.h>

#include <map>
#include <optional>
#include <string>

#include "analyzer/analyses/plugins/output.hpp"
#include "analyzer/core/profile/profile.hpp"
#include "support/plugin_file.hpp"

namespace analyzer::plugins {

class Reader;

using Start = const char* (*)(const mpianalyze_host*);

/// The results that a plugin can read.
struct Inputs {
    const Trace& trace;
    Symbols& symbols;
    const Profile& profile;
    Interval critical_path;
    bool complete;
};

struct Outcome {
    std::optional<Output> output;
    std::string failure;                            // why there is none
    std::map<std::string, std::uint64_t> warnings;  // sentences, and how often each came
};

/// Calls a plugin's `start` with the functions of <mpianalyze/plugin.h>. Throws if the trace itself cannot be read.
Outcome run_plugin(Start start, const std::string& name, const support::PluginRequest& request, const Inputs& inputs,
                   Reader& reader);

}  // namespace analyzer::plugins
