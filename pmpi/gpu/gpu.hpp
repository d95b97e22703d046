#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "pmpi/core/source.hpp"
#include "pmpi/gpu/order.hpp"
#include "pmpi/gpu/streams.hpp"

namespace pmpi::gpu {

/// Kernels and copies, and the host's calls that launch them and wait for them.
///
/// It knows no vendor. Each has a module in pmpi/vendors, which the vendor's own library loads because a variable names
/// it. The module makes a Call for each of the host's calls, and delivers operations to `streams`.
class Gpu final : public Source {
public:
    /// Has the driver deliver what it holds. `last` comes as the recording ends.
    using Flush = void (*)(bool last);

    using Source::Source;
    /// For the vendors' modules, through which the program enters the recorder. Call it under `guarded`.
    static Gpu& get();

    std::vector<Option> options() override;
    std::string check() override;
    std::string prepare_launch(const std::string& program) override;
    void attach() override;
    bool tick() override;
    void before_end() override;

    Recorder& recorder() { return recorder_; }
    Streams& streams() { return streams_; }
    void add_flush(Flush flush);
    Launch next_launch() { return ++launches_; }

    /// `paradigm` is an OTF2_Paradigm. The names of copies are those of otf2writer::names::gpu.
    std::uint32_t kernel_region(std::string_view name, std::uint8_t paradigm);
    std::uint32_t copy_region(std::string_view name, std::uint8_t paradigm);

    /// Returns `work(Order&)`.
    template <class Work>
    auto in_order(Work work) {
        const std::lock_guard lock(mutex_);
        return work(order_);
    }

    struct Parameters {
        std::uint32_t launch, follows, awaits;
    };
    const Parameters& parameters();

private:
    using Regions = std::map<std::string, std::uint32_t, std::less<>>;
    static constexpr std::size_t most_kernels = 16384;

    std::uint32_t region(Regions& known, std::string_view name, std::string_view file, std::uint8_t paradigm);
    void collect(bool last);

    bool wanted_ = false;
    std::atomic<Launch> launches_ = 0;
    Streams streams_{recorder_};
    std::mutex mutex_;
    Order order_;
    Regions kernels_, copies_;
    std::vector<Flush> flushes_;
    std::optional<Parameters> parameters_;
};

}  // namespace pmpi::gpu
