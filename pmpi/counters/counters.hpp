#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernelbridge/counters.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/thread.hpp"

namespace pmpi {

/// The counters of --papi, which each thread reads where its calls and regions begin and end.
class Counters final : public Source {
public:
    using Source::Source;

    std::vector<Option> options() override;
    std::string check() override;
    void start_thread(Thread& thread) override;
    void end_thread(Thread& thread) override;

private:
    /// A location's counts go on from where its previous thread left them.
    struct Location final : Thread::Meter {
        void read(Thread& thread, Ticks time) noexcept override;

        std::unique_ptr<kernelbridge::Counters> open;
        std::vector<std::uint32_t> metrics;
        std::vector<std::int64_t> before;
        std::vector<std::int64_t> values;
    };

    std::string events_;
    PerLocation<Location> locations_;
};

}  // namespace pmpi
