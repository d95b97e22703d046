#include "analyzer/analyses/mpit/settings.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace analyzer {
namespace {

/// What a launcher fills in.
constexpr std::array incidental{
    "*_session_dir",
    "*tmpdir_base",
    "*_tmp_dir",
    "*_uri",
    "*_jobid",
    "*_vpid",
    "*_node_rank",
    "*ess_num_procs",
    "ess_base_num_procs",
    "orte_num_nodes",
    "orte_node_regex",
    "*precondition_transports",
    "mca_base_param_file_path",  // ends in the working directory
    "btl_tcp_bandwidth_*",       // one for each interface of the node
    "btl_tcp_latency_*",
    "mpi_ft_verbose",  // Open MPI 5 keeps it on a stack that has been reused
    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
};

bool is_incidental(const std::string& name) {
    return std::ranges::any_of(incidental, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

/// Where /dev/shm cannot be written, shared memory is backed by files in the job's own directory.
bool is_in_session(const LibrarySettings& settings, const std::string& value) {
    const auto session = settings.find("orte_top_session_dir");
    return session != settings.end() && !session->second.empty() && value.starts_with(session->second + "/");
}

}  // namespace

std::optional<std::int64_t> as_integer(std::string_view text) {
    std::int64_t value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return std::to_string(value) == text ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> integer_setting(const LibrarySettings& settings, std::string_view name) {
    const auto found = settings.find(name);
    return found == settings.end() ? std::nullopt : as_integer(found->second);
}

std::vector<SettingChange> changed_settings(const LibrarySettings& before, const LibrarySettings& after) {
    std::vector<SettingChange> changes;
    if (before.empty() || after.empty()) return changes;
    for (const auto& [name, value] : before) {
        const auto other = after.find(name);
        if (other == after.end()) {
            changes.push_back({name, value, std::nullopt});
        } else if (other->second != value && !(is_in_session(before, value) && is_in_session(after, other->second))) {
            changes.push_back({name, value, other->second});
        }
    }
    for (const auto& [name, value] : after) {
        if (!before.contains(name)) changes.push_back({name, std::nullopt, value});
    }
    std::erase_if(changes, [](const SettingChange& change) { return is_incidental(change.name); });
    std::stable_partition(changes.begin(), changes.end(),
                          [](const SettingChange& change) { return change.before && change.after; });
    return changes;
}

}  // namespace analyzer
