#include "pmpi/mpit/stored_settings.hpp"

#include <cstdlib>

#include "otf2writer/library_variables.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/mpit/control_rules.hpp"

namespace pmpi {
namespace {

namespace property = otf2writer::names::mpit_property;
using otf2writer::NamedValue;

/// MPICH shows a copy of a text variable's default, whatever the environment has set it to.
std::optional<std::string> value_of(ToolInterface& tools, const ControlVariable& variable) {
    constexpr std::string_view prefix = "MPIR_CVAR_";
    if (variable.is_text && variable.name.starts_with(prefix)) {
        for (const char* spelling : {"MPIR_CVAR_", "MPIR_PARAM_", "MPICH_"}) {
            if (const char* value = std::getenv((spelling + variable.name.substr(prefix.size())).c_str())) return value;
        }
    }
    return tools.read(variable);
}

}  // namespace

void store_settings(Recorder& recorder, ToolInterface& tools, const std::vector<PerformanceVariable>& variables) {
    std::vector<NamedValue> settings;
    for (const ControlVariable& variable : tools.control_variables()) {
        if (const std::optional<std::string> value = value_of(tools, variable))
            settings.push_back({variable.name, variable.is_text ? storable_text(variable.name, *value) : *value});
    }
    // Where UCX carries the messages, these do what control variables do elsewhere.
    for (const char* name : {"UCX_RNDV_THRESH", "UCX_TLS"}) {
        if (const char* value = std::getenv(name)) settings.push_back({name, storable_text(name, value)});
    }
    // A string must fit into a chunk of OTF2's definitions.
    constexpr std::size_t longest = 200 << 10;
    std::string words = otf2writer::to_words(settings);
    if (words.size() > longest) {
        words.resize(words.rfind(' ', longest));
        recorder.warn("the MPI library has more control variables than a trace holds, so some are left out");
    }
    recorder.note(property::settings, words);

    std::vector<NamedValue> offered;
    offered.reserve(variables.size());
    for (const PerformanceVariable& variable : variables) offered.push_back({variable.name});
    recorder.note(property::offered, otf2writer::to_words(offered));
}

}  // namespace pmpi
