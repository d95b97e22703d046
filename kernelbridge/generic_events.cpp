#include "kernelbridge/generic_events.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace kernelbridge {
namespace {

constexpr std::uint64_t cgroup_switches = 11;  // older headers lack PERF_COUNT_SW_CGROUP_SWITCHES

constexpr std::uint64_t cache_config(std::uint64_t cache, std::uint64_t operation, bool misses) {
    return cache | operation << 8U | static_cast<std::uint64_t>(misses) << 16U;
}

struct NamedEvent {
    std::uint32_t type;
    std::uint64_t config;
    const char* constant;
    const char* aliases;
};

#define MPIANALYZE_SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name, "PERF_COUNT_SW_" #name
#define MPIANALYZE_HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, "PERF_COUNT_HW_" #name
constexpr NamedEvent named_events[] = {
    {MPIANALYZE_SOFTWARE(CPU_CLOCK), "cpu-clock"},
    {MPIANALYZE_SOFTWARE(TASK_CLOCK), "task-clock"},
    {MPIANALYZE_SOFTWARE(PAGE_FAULTS), "page-faults faults"},
    {MPIANALYZE_SOFTWARE(PAGE_FAULTS_MIN), "minor-faults"},
    {MPIANALYZE_SOFTWARE(PAGE_FAULTS_MAJ), "major-faults"},
    {MPIANALYZE_SOFTWARE(CONTEXT_SWITCHES), "context-switches cs"},
    {MPIANALYZE_SOFTWARE(CPU_MIGRATIONS), "cpu-migrations migrations"},
    {PERF_TYPE_SOFTWARE, cgroup_switches, "PERF_COUNT_SW_CGROUP_SWITCHES", "cgroup-switches"},
    {MPIANALYZE_HARDWARE(CPU_CYCLES), "cycles cpu-cycles papi_tot_cyc"},
    {MPIANALYZE_HARDWARE(REF_CPU_CYCLES), "ref-cycles papi_ref_cyc"},
    {MPIANALYZE_HARDWARE(BUS_CYCLES), "bus-cycles"},
    {MPIANALYZE_HARDWARE(INSTRUCTIONS), "instructions papi_tot_ins"},
    {MPIANALYZE_HARDWARE(CACHE_REFERENCES), "cache-references"},
    {MPIANALYZE_HARDWARE(CACHE_MISSES), "cache-misses"},
    {MPIANALYZE_HARDWARE(BRANCH_INSTRUCTIONS), "branches branch-instructions papi_br_ins"},
    {MPIANALYZE_HARDWARE(BRANCH_MISSES), "branch-misses papi_br_msp"},
    {MPIANALYZE_HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend idle-cycles-frontend"},
    {MPIANALYZE_HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend idle-cycles-backend"},
};
#undef MPIANALYZE_SOFTWARE
#undef MPIANALYZE_HARDWARE

/// In the order of perf_hw_cache_id and perf_hw_cache_op_id.
constexpr std::array cache_names{"l1-dcache", "l1-icache", "llc", "dtlb", "itlb", "branch", "node"};
constexpr std::array cache_accesses{"loads", "stores", "prefetches"};
constexpr std::array cache_misses{"load-misses", "store-misses", "prefetch-misses"};

constexpr std::pair<std::string_view, std::string_view> cache_presets[] = {
    {"papi_l1_dcr", "l1-dcache-loads"},       {"papi_l1_dcw", "l1-dcache-stores"},
    {"papi_l1_ldm", "l1-dcache-load-misses"}, {"papi_l1_stm", "l1-dcache-store-misses"},
    {"papi_l1_icr", "l1-icache-loads"},       {"papi_l1_icm", "l1-icache-load-misses"},
    {"papi_tlb_im", "itlb-load-misses"},
};

std::optional<GenericEvent> find_plain_name(std::string_view name) {
    for (const NamedEvent& event : named_events) {
        const auto aliases = support::split_list(event.aliases);
        if (name == support::lower_case(event.constant) || std::count(aliases.begin(), aliases.end(), name) != 0)
            return GenericEvent{event.type, event.config, event.constant};
    }
    for (const auto& [preset, event] : cache_presets) {
        if (name == preset) name = event;
    }
    for (std::size_t cache = 0; cache < cache_names.size(); ++cache) {
        for (std::size_t operation = 0; operation < cache_accesses.size(); ++operation) {
            for (const bool misses : {false, true}) {
                if (name != std::string(cache_names[cache]) + "-" + (misses ? cache_misses : cache_accesses)[operation])
                    continue;
                return GenericEvent{PERF_TYPE_HW_CACHE, cache_config(cache, operation, misses), std::string(name)};
            }
        }
    }
    return std::nullopt;
}

}  // namespace

bool GenericEvent::occurs_in_kernel() const {
    return type == PERF_TYPE_SOFTWARE && (config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                          config == PERF_COUNT_SW_CPU_MIGRATIONS || config == cgroup_switches);
}

std::optional<GenericEvent> find_generic_event(std::string_view name) {
    const std::string lower = support::lower_case(name);
    std::string_view rest = lower;
    for (const std::string_view prefix : {"perf_event:::", "perf::"}) {
        if (rest.starts_with(prefix)) rest.remove_prefix(prefix.size());
    }
    const std::size_t modifiers = rest.find_first_of(":.");
    auto event = find_plain_name(rest.substr(0, modifiers));
    if (event && modifiers != std::string_view::npos && !event->occurs_in_kernel()) return std::nullopt;
    return event;
}

}  // namespace kernelbridge
