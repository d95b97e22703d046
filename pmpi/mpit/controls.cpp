#include "pmpi/mpit/controls.hpp"

#include <cstdlib>
#include <stdexcept>

#include "otf2writer/library_variables.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/mpit/control_rules.hpp"
#include "support/text.hpp"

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

ControlVariable Controls::find(std::string_view name) {
    // Open MPI adds variables as it loads its parts.
    if (!known_.contains(name)) {
        for (const ControlVariable& variable : tools_->control_variables()) known_[variable.name] = variable;
    }
    if (const auto found = known_.find(name); found != known_.end()) return found->second;
    std::vector<std::string_view> names;
    names.reserve(known_.size());
    for (const auto& [other, variable] : known_) names.emplace_back(other);
    throw std::invalid_argument("the MPI library has no control variable " + std::string(name) +
                                support::suggestion(name, names, ". The nearest is ", ""));
}

std::string Controls::read(std::string_view name) {
    const ControlVariable variable = find(name);
    const std::optional<std::string> value = tools_->read(variable);
    if (!value) throw std::invalid_argument("the MPI library gives no value of " + variable.name);
    return *value;
}

void Controls::write(std::string_view name, std::string_view value, bool from_start) {
    const ControlVariable variable = find(name);
    const WriteRule rule = write_rule(variable);
    if (rule.when == WriteRule::never) throw std::invalid_argument(variable.name + " " + std::string(rule.reason));
    const std::string number(support::trim(value));
    if (!tools_->fits(variable, number))
        throw std::invalid_argument("'" + number + "' is not a number that " + variable.name + " can hold");
    if (rule.when == WriteRule::at_any_time) {
        if (!write_now(variable, number))
            throw std::invalid_argument("the MPI library refuses to set " + variable.name);
    } else if (settled_ || !from_start) {
        throw std::invalid_argument(variable.name + " must be equal on all ranks, so it can be written only in start");
    } else {
        unsettled_[variable.name] = number;
    }
}

bool Controls::write_now(const ControlVariable& variable, const std::string& value) {
    if (!tools_->write(variable, value)) return false;
    constexpr std::size_t most_notes = 256;
    const std::string word = otf2writer::to_words({{variable.name, value}});
    if (noted_writes_.size() < most_notes && noted_writes_.insert(word).second) recorder_.note(property::written, word);
    return true;
}

/// Tries each write and takes it back. Returns a checksum of them all, or -1 if the library refuses one.
std::int64_t Controls::try_writes() {
    std::vector<NamedValue> writes;
    for (const auto& [name, value] : unsettled_) {
        const ControlVariable& variable = known_.at(name);
        const std::optional<std::string> before = tools_->read(variable);
        if (!before || !tools_->write(variable, value) || !tools_->write(variable, *before)) return -1;
        writes.push_back({name, value});
    }
    const std::string words = otf2writer::to_words(writes);
    return static_cast<std::int64_t>(otf2writer::checksum(words.data(), words.size()) >> 1);
}

void Controls::settle(Peers& peers) noexcept {
    settled_ = true;
    if (peers.all_agree(unsettled_.empty())) return;
    std::int64_t digest = -1;
    guarded([&] { digest = try_writes(); });
    const std::int64_t lowest = peers.minimum(digest);
    // Every rank writes between the same two collectives.
    const bool agreed = peers.all_agree(digest == lowest && digest >= 0);
    for (const auto& write : unsettled_) {
        guarded([&] {
            if (agreed && write_now(known_.at(write.first), write.second)) return;
            recorder_.warn(write.first + " was left as it is: " +
                           (lowest < 0 ? "the MPI library refuses what a plugin wrote"
                                       : "it must be equal on all ranks, and their plugins wrote different things"));
        });
    }
}

}  // namespace pmpi
