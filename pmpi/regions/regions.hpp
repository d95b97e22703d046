#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "pmpi/core/code_map.hpp"
#include "pmpi/core/source.hpp"

namespace pmpi {

/// Regions of the program itself: functions built with -finstrument-functions, and named sections.
class ProgramRegions final : public Source {
public:
    static constexpr std::size_t max_sections = 16384;

    using Source::Source;
    /// For other libraries than the core, in which Recorder::source does not know the sources.
    static ProgramRegions& of(Recorder& recorder);

    void load_libraries() override;

    /// At each entry of an instrumented function.
    void expect_functions() {
        if (!has_functions_.load(std::memory_order_relaxed)) [[unlikely]] {
            begin_functions();
        }
    }
    bool trusts_stack() const { return !makes_contexts_.load(std::memory_order_relaxed); }
    /// The region of a named section; `no_id` if the filter leaves it out.
    std::uint32_t section(const char* name) noexcept;

private:
    void begin_functions() noexcept;

    std::atomic<bool> has_functions_ = false;
    std::atomic<bool> makes_contexts_ = false;
    std::mutex mutex_;
    std::map<std::string, std::uint32_t, std::less<>> sections_;
};

/// From now on, the instrumented functions that an exception or longjmp ends are left at that moment, and not only
/// found to be over at the thread's next event. Call it again for libraries that are loaded later.
void intercept_landings(CodeMap& code);

/// Whether instrumented code makes coroutines. Their stacks may be local arrays, so that a higher stack pointer does
/// not show that a function is over.
bool makes_contexts(CodeMap& code);

}  // namespace pmpi
