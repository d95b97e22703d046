#include "kernelbridge/generic_events.hpp"

#include <gtest/gtest.h>
#include <linux/perf_event.h>

#include <tuple>

namespace kernelbridge {
namespace {

TEST(GenericEvents, HaveTheNumbersOfTheKernelsHeader) {
    using Row = std::tuple<const char*, std::uint32_t, std::uint64_t>;
    for (const auto& [name, type, config] : {
             Row{"perf::TASK-CLOCK", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
             Row{"perf_event:::perf::perf_count_sw_page_faults_maj", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
             Row{"cs:u=1", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
             Row{"PAPI_TOT_CYC", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
             Row{"PAPI_BR_MSP", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
             Row{"perf::BRANCH-LOADS", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_BPU},
             Row{"perf::LLC-STORE-MISSES", PERF_TYPE_HW_CACHE,
                 PERF_COUNT_HW_CACHE_LL | PERF_COUNT_HW_CACHE_OP_WRITE << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16},
             Row{"PAPI_TLB_IM", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_ITLB | PERF_COUNT_HW_CACHE_RESULT_MISS << 16},
         }) {
        const GenericEvent event = find_generic_event(name).value_or(GenericEvent{PERF_TYPE_RAW, 0, ""});
        EXPECT_EQ(std::pair(event.type, event.config), std::pair(type, config)) << name;
    }
}

TEST(GenericEvents, LeaveOtherNamesAndModifiersToPapi) {
    for (const char* name : {"", "perf::", "PAPI_FP_OPS", "perf::CYCLES:k", "skl::CYCLES", "net:::cs", "LLC"})
        EXPECT_FALSE(find_generic_event(name)) << name;
}

}  // namespace
}  // namespace kernelbridge
