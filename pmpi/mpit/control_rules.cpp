#include "pmpi/mpit/control_rules.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "support/text.hpp"

namespace pmpi {
namespace {

/// The patterns are in lower case.
bool matches(std::string_view text, std::initializer_list<const char*> patterns) {
    const std::string lower = support::lower_case(text);
    return std::ranges::any_of(patterns, [&](const char* pattern) { return fnmatch(pattern, lower.c_str(), 0) == 0; });
}

}  // namespace

std::string storable_text(std::string_view name, std::string_view text) {
    constexpr std::size_t longest = 1024;
    // Lists of environment variables and the arguments of a launch agent can hold anything. A URI is where the job's
    // daemons take orders, and the "precondition" is the key to the job's network traffic.
    const bool by_name = matches(
        name, {"*key*", "*secret*", "*passw*", "*token*", "*credential*", "*auth*", "*cookie*", "*precondition*",
               "*env_list", "*env_list_internal", "*envar*", "*_args", "*_agent", "*_uri", "*_uri[0-9]"});
    const bool by_value =
        matches(text, {"*key*=*", "*secret*=*", "*passw*=*", "*token*=*", "*credential*=*", "*://*:*@*"});
    if (!text.empty() && (by_name || by_value)) return "(hidden)";
    return text.size() > longest ? std::string(text.substr(0, longest)) + "..." : std::string(text);
}

WriteRule write_rule(const ControlVariable& variable) {
    const auto is = [&](std::initializer_list<const char*> patterns) { return matches(variable.name, patterns); };
    if (variable.scope == ControlVariable::Scope::nobody) return {WriteRule::never, "is read-only"};
    // Open MPI frees the old text while other threads use it, and MPICH changes only a copy.
    if (variable.is_text) return {WriteRule::never, "is text, which the library takes only when it starts"};

    const bool local = variable.scope == ControlVariable::Scope::each_rank;
    if (local && is({"*_verbose", "btl_*_memcpy_limit", "btl_*_fbox_max", "btl_*_fbox_threshold",
                     "mpir_cvar_ch4_progress_throttle*", "mpir_cvar_ch4_rma_am_progress_*interval"})) {
        return {WriteRule::at_any_time};
    }
    if (is({"*reduce*", "*scan*", "op_*"}))
        return {WriteRule::never, "sets the order in which numbers are added, and so could change the results"};
    if (is({"coll_tuned_*", "coll_libnbc_*_algorithm", "mpir_cvar_*_intra_algorithm", "mpir_cvar_*_inter_algorithm",
            "mpir_cvar_*_msg_size", "mpir_cvar_*_min_procs", "mpir_cvar_*_kval", "mpir_cvar_alltoall*"}) &&
        !is({"*_ch[34]_*", "*posix*"})) {
        return {WriteRule::if_ranks_agree};
    }
    if (!local || is({"btl_*", "mtl_*", "osc_*", "coll_*", "mpool_*", "allocator_*", "*_procs_cutoff", "*_ch[34]_*",
                      "*ofi_*", "*hcoll*", "*error_checking", "*err_fatal"})) {
        return {WriteRule::never, "is one that the ranks have relied on since MPI_Init. Set it when the job starts"};
    }
    return {WriteRule::at_any_time};
}

}  // namespace pmpi
