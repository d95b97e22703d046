#pragma once

#include <otf2/OTF2_Definitions.h>

#include <memory>
#include <string>
#include <vector>

#include "kernelbridge/check.hpp"
#include "kernelbridge/counters.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"

namespace pmpi {

/// The counters of --papi, which each thread reads where its calls and regions begin and end.
class Counters final : public Source {
public:
    using Source::Source;

    std::vector<Option> options() override {
        return {{"papi", "EVENTS", "PAPI counters to read at every call and region", store_in(events_)}};
    }

    std::string check() override { return kernelbridge::check_counters(); }

    void start_thread(Thread& thread) override {
        if (events_.empty() || !thread.may_keep_descriptors(true)) return;
        Location& location = locations_[thread];
        location.open = std::make_unique<kernelbridge::Counters>(events_);
        for (const std::string& warning : location.open->warnings()) recorder_.warn(warning);
        otf2writer::DefinitionLog& log = recorder_.log();
        location.metrics.clear();
        for (const kernelbridge::CounterInfo& info : location.open->counters()) {
            location.metrics.push_back(
                log.intern({otf2writer::Kind::metric,
                            {log.string(info.name), log.string(info.description), log.string(info.unit)},
                            {OTF2_METRIC_TYPE_PAPI, OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64}}));
        }
        location.before.resize(location.metrics.size());
        location.values.assign(location.metrics.size(), 0);
        if (!location.metrics.empty()) thread.set_meter(&location);
    }

    void end_thread(Thread& thread) override {
        Location& location = locations_[thread];
        for (std::size_t i = 0; i < location.values.size(); ++i)
            location.before[i] += std::exchange(location.values[i], 0);
        thread.set_meter(nullptr);
        location.open.reset();
    }

private:
    /// A location's counts go on from where its previous thread left them.
    struct Location final : Thread::Meter {
        void read(Thread& thread, Ticks time) noexcept override {
            static std::atomic<bool> warned, told_of_estimates;
            bool has_values = false;
            const auto take = [&] { has_values = open->read(values); };
            open->reads_through_papi() ? guarded(take) : contained(take);
            if (!has_values) return thread.recorder().warn_once(warned, "PAPI failed to read the counters at times.");
            if (open->has_estimates()) {
                thread.recorder().warn_once(
                    told_of_estimates,
                    "the events take turns on the CPU's counters, so their counts are estimates, and poor ones for "
                    "code that lasts under 10 ms. For exact counts, ask for fewer.");
            }
            for (std::size_t i = 0; i < metrics.size(); ++i)
                thread.append<otf2writer::Type::counter>(time, metrics[i], OTF2_TYPE_UINT64, before[i] + values[i]);
        }

        std::unique_ptr<kernelbridge::Counters> open;
        std::vector<std::uint32_t> metrics;
        std::vector<std::int64_t> before;
        std::vector<std::int64_t> values;
    };

    std::string events_;
    PerLocation<Location> locations_;
};

}  // namespace pmpi
