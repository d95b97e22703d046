// The regions and locks of a process's OpenMP code.
#include "pmpi/openmp/member.hpp"

#include <otf2/OTF2_Definitions.h>

#include "pmpi/core/guard.hpp"
#include "pmpi/core/recorder.hpp"

namespace pmpi::openmp {
namespace {

struct Description {
    std::string_view name;  // as in Score-P
    OTF2_RegionRole role;
    /// What --exclude calls it. The analysis needs those that have none.
    std::string_view filtered_as;
};

/// In the order of Construct.
constexpr std::array<Description, 18> descriptions{{
    {"!$omp parallel", OTF2_REGION_ROLE_PARALLEL, ""},
    {"!$omp for", OTF2_REGION_ROLE_LOOP, "omp_for"},
    {"!$omp sections", OTF2_REGION_ROLE_SECTIONS, "omp_sections"},
    {"!$omp single", OTF2_REGION_ROLE_SINGLE_SBLOCK, "omp_single"},
    {"!$omp workshare", OTF2_REGION_ROLE_WORKSHARE, "omp_workshare"},
    {"!$omp master", OTF2_REGION_ROLE_MASTER, "omp_master"},
    {"!$omp barrier", OTF2_REGION_ROLE_BARRIER, ""},
    {"!$omp implicit barrier", OTF2_REGION_ROLE_IMPLICIT_BARRIER, ""},
    {"!$omp task", OTF2_REGION_ROLE_TASK, ""},
    {"!$omp taskwait", OTF2_REGION_ROLE_TASK_WAIT, ""},
    {"!$omp taskgroup", OTF2_REGION_ROLE_TASK_WAIT, ""},
    {"!$omp critical", OTF2_REGION_ROLE_CRITICAL, "omp_critical"},
    {"!$omp critical sblock", OTF2_REGION_ROLE_CRITICAL_SBLOCK, "omp_critical"},
    {"!$omp ordered", OTF2_REGION_ROLE_ORDERED, "omp_ordered"},
    {"!$omp ordered sblock", OTF2_REGION_ROLE_ORDERED_SBLOCK, "omp_ordered"},
    {"omp_set_lock", OTF2_REGION_ROLE_WRAPPER, "omp_lock"},
    {"omp_test_lock", OTF2_REGION_ROLE_WRAPPER, "omp_lock"},
    {"omp_unset_lock", OTF2_REGION_ROLE_WRAPPER, "omp_lock"},
}};
static_assert(descriptions.size() == static_cast<std::size_t>(Construct::unset_lock) + 1);

std::atomic<const void*> runtime_address;

Constructs::Entry define(Recorder& recorder, Construct construct, const void* address) {
    const Description& described = descriptions[static_cast<std::size_t>(construct)];
    if (!described.filtered_as.empty() && !recorder.filter().records(described.filtered_as, ""))
        return {.in_program = true};

    // A return address is just past the call, and may be on the next line.
    const auto code = recorder.code().locate(reinterpret_cast<std::uintptr_t>(address) - 1);
    const bool in_program =
        code.module != "?" &&
        code.module != recorder.code().locate(reinterpret_cast<std::uintptr_t>(runtime_address.load())).module;
    std::string name(described.name);
    if (in_program) {
        name += otf2writer::names::construct_place;
        name += otf2writer::names::CodeAddress{code.module.substr(code.module.rfind('/') + 1), code.address, ""}.text();
        name.pop_back();
    }
    return {recorder.log().region(name, in_program ? code.text() : "", in_program ? code.module : "", described.role,
                                  OTF2_PARADIGM_OPENMP),
            in_program};
}

struct LockSlot {
    std::atomic<std::uint64_t> wait_id;
    std::atomic<std::uint32_t> holdings;
};

constexpr int lock_bits = 16;
/// Only the pages that are used take memory.
std::array<LockSlot, 1 << lock_bits> locks;

}  // namespace

void Constructs::set_runtime(const void* address) {
    runtime_address = address;
}

Constructs::Entry& Constructs::find(Construct construct, const void* address) {
    const auto [place, is_new] =
        entries_.try_emplace(reinterpret_cast<std::uintptr_t>(address) << 5 | static_cast<std::uint64_t>(construct));
    Entry& entry = place->second;
    const std::uint32_t epoch = code_epoch.load(std::memory_order_relaxed);
    if (is_new || entry.epoch != epoch) guarded([&] { entry = define(recorder_, construct, address); });
    entry.epoch = epoch;
    return entry;
}

Constructs::Entry& Constructs::at(Construct construct, const void* address, const void* fallback) {
    if (address == nullptr) return find(construct, fallback);
    Entry& entry = find(construct, address);
    return entry.in_program ? entry : find(construct, fallback);
}

std::optional<Holding> count_holding(std::uint64_t wait_id) {
    constexpr std::uint32_t longest_search = 32;
    const auto first = static_cast<std::uint32_t>(wait_id * 0x9e3779b97f4a7c15 >> (64 - lock_bits));
    for (std::uint32_t step = 0; step < longest_search; ++step) {
        const std::uint32_t lock = (first + step) % locks.size();
        std::uint64_t owner = locks[lock].wait_id.load(std::memory_order_relaxed);
        if (owner == 0 && locks[lock].wait_id.compare_exchange_strong(owner, wait_id)) owner = wait_id;
        if (owner == wait_id) return Holding{lock, locks[lock].holdings.fetch_add(1, std::memory_order_relaxed)};
    }
    return std::nullopt;
}

}  // namespace pmpi::openmp
