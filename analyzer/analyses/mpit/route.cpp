// Which transport carried the messages between two ranks, and which settings decide whether its senders wait.
#include "analyzer/analyses/mpit/library.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace analyzer {
namespace {

/// A limit counts the header too.
constexpr std::uint64_t open_mpi_header = 56;
constexpr std::uint64_t mpich_header = 64;
constexpr std::uint64_t largest_limit = std::uint64_t{1} << 40;

std::optional<std::uint64_t> size_setting(const LibrarySettings& settings, std::string_view name, std::uint64_t least) {
    const auto value = static_cast<std::uint64_t>(integer_setting(settings, name).value_or(-1));
    return value >= least && value <= largest_limit ? std::optional(value) : std::nullopt;
}

/// Open MPI has the variables of just those transports that it could start. Of those that reach a peer, it takes the
/// most exclusive.
std::optional<Route> open_mpi_route(const LibrarySettings& settings, bool within_node) {
    constexpr std::uint64_t sends = 0x1, in_place = 0x8, inline_bytes = 256;
    constexpr std::string_view prefix = "btl_", suffix = "_exclusivity";
    std::optional<Route> best;
    std::int64_t highest = -1;
    for (const auto& [name, value] : settings) {
        if (!name.starts_with(prefix) || !name.ends_with(suffix) || name.size() <= prefix.size() + suffix.size())
            continue;
        const std::string stem = name.substr(0, name.size() - suffix.size());
        const std::string component = stem.substr(prefix.size());
        // The name goes into a command.
        if (component.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string::npos) continue;
        const bool is_memory = component == "sm" || component == "vader" || component == "smcuda";
        const std::uint64_t flags = size_setting(settings, stem + "_flags", 0).value_or(0);
        const auto limit = size_setting(settings, stem + "_eager_limit", open_mpi_header);
        const std::int64_t exclusivity = as_integer(value).value_or(-1);
        if (component == "self" || (is_memory && !within_node) || (flags & sends) == 0 || !limit ||
            exclusivity <= highest)
            continue;
        highest = exclusivity;
        best = {Route::Kind::open_mpi, is_memory ? "Open MPI's shared memory" : "Open MPI's transport " + component,
                stem + "_eager_limit", true, *limit - open_mpi_header};
        if (!is_memory) continue;
        best->always_eager = inline_bytes;
        if ((flags & in_place) != 0) best->copying = open_mpi_setting(stem + "_flags", flags & ~in_place);
    }
    return best;
}

std::optional<Route> ucx_route(const LibrarySettings& settings, bool under_open_mpi) {
    // Left to itself, UCX picks a limit by the hardware, which for shared memory is a little over 8 KiB. Open MPI's
    // blocking sends have a higher one, and a setting below that would slow them down.
    const std::uint64_t usual_limit = under_open_mpi ? (256 << 10) - 1 : 8192;
    Route route{Route::Kind::ucx, "UCX", "UCX_RNDV_THRESH", under_open_mpi, usual_limit, false};
    const auto chosen = settings.find(route.variable);
    if (chosen == settings.end() || support::lower_case(chosen->second) == "auto") return route;
    const std::optional<std::uint64_t> threshold = support::parse_size(chosen->second);
    if (!threshold || *threshold == 0 || *threshold > largest_limit) return std::nullopt;
    route.limit = *threshold - 1;
    route.limit_is_known = true;
    return route;
}

std::optional<Route> mpich_memory_route(const LibrarySettings& settings) {
    const std::string cell = "MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE";
    const std::string handover = "MPIR_CVAR_CH4_IPC_CMA_P2P_THRESHOLD";
    const auto size = size_setting(settings, cell, mpich_header);
    if (!size) return std::nullopt;
    Route route{Route::Kind::mpich_memory, "MPICH's shared memory", cell, false, *size - mpich_header};
    const auto threshold = size_setting(settings, handover, 1);
    if (threshold && integer_setting(settings, "MPIR_CVAR_CH4_CMA_ENABLE").value_or(0) != 0)
        route.handover = {handover, *threshold, handover};
    return route;
}

}  // namespace

Setting open_mpi_setting(const std::string& name, std::uint64_t value) {
    return {name, value, "OMPI_MCA_" + name};
}

std::uint64_t Route::most_without_waiting() const {
    if (copying) return always_eager;
    return std::max(always_eager, handover ? std::min(limit, handover->value - 1) : limit);
}

std::uint64_t Route::most_worth_sending_at_once() const {
    constexpr std::uint64_t large = 256 << 10;
    // With room for the header, so that a limit of 4 KiB reaches messages of 32 KiB.
    const std::uint64_t whole = limit + mpich_header;
    return std::max(2 * whole, std::min(8 * whole, large));
}

std::vector<Setting> Route::settings_to_send(std::uint64_t bytes) const {
    constexpr std::uint64_t page = 4096, room_for_headers = 128;
    const std::uint64_t value = (bytes + room_for_headers + page - 1) / page * page;
    std::vector<Setting> settings;
    if (bytes > limit)
        settings.push_back(kind == Kind::open_mpi ? open_mpi_setting(variable, value)
                                                  : Setting{variable, value, variable});
    if (copying) settings.push_back(*copying);
    if (handover && bytes >= handover->value) settings.push_back({handover->name, value, handover->environment});
    return settings;
}

std::vector<Setting> Route::settings_to_hold_back(std::uint64_t bytes) const {
    if (bytes <= always_eager || bytes > limit || kind == Kind::mpich_memory) return {};
    if (kind == Kind::ucx) return {{variable, (bytes + 1) / 2, variable}};
    return {open_mpi_setting(variable, open_mpi_header + std::max(always_eager, bytes / 2))};
}

std::optional<Route> find_route(const LibrarySettings& settings, std::string_view device, bool within_node) {
    if (settings.contains("pml_ob1_priority")) return open_mpi_route(settings, within_node);
    if (settings.contains("pml_ucx_priority")) return ucx_route(settings, true);
    if (!device.starts_with("ch4:")) return std::nullopt;
    if (within_node && device.ends_with(" shm") && integer_setting(settings, "MPIR_CVAR_NOLOCAL").value_or(0) == 0)
        return mpich_memory_route(settings);
    // Of several networks that are built in, the first is the default.
    const auto chosen = settings.find("MPIR_CVAR_CH4_NETMOD");
    const std::string_view network =
        chosen != settings.end() && !chosen->second.empty() ? chosen->second : device.substr(4);
    return support::lower_case(network).starts_with("ucx") ? ucx_route(settings, false) : std::nullopt;
}

std::string how_to_pass(const std::vector<Setting>& settings, bool under_open_mpi) {
    std::string options, variables;
    for (const auto& [name, value, environment] : settings) {
        options += name != environment ? fmt::format(" --mca {} {}", name, value)
                   : under_open_mpi    ? fmt::format(" -x {}={}", name, value)
                                       : fmt::format(" -genv {} {}", name, value);
        variables += fmt::format(" {}={}", environment, value);
    }
    return fmt::format("with mpirun{} (for srun: export{})", options, variables);
}

}  // namespace analyzer
