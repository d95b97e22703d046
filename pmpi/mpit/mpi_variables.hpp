#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "pmpi/core/source.hpp"
#include "pmpi/job/peers.hpp"
#include "pmpi/mpit/controls.hpp"
#include "pmpi/mpit/tool_interface.hpp"
#include "pmpi/mpit/variable_series.hpp"

namespace pmpi {

/// The MPI library's variables (MPI_T): stores its settings, samples what --mpit asks for, and serves plugins.
/// Any thread may call any function at any time.
///
/// The library changes its variables inside MPI calls, so samples are taken where calls begin and end. A thread of the
/// recorder takes those that fall due inside a long call, for the variables that allow it.
class MpiVariables final : public Source {
public:
    /// Nanoseconds.
    static constexpr std::uint64_t most_saved = 2'000'000'000;
    static constexpr std::uint64_t background_period = 4'000'000;

    using Source::Source;
    /// For the back ends.
    static MpiVariables& of(Recorder& recorder);

    std::vector<Option> options() override;
    /// Takes the last sample.
    void before_end() override;

    /// When MPI has started. Returns whether calls are to `sample_if_due`.
    bool start(ToolInterface& tools, std::uint32_t rank);
    /// Collective, after the plugins have started. Carries out their writes that ranks must agree on, if they do.
    void settle_writes(Peers& peers) noexcept;
    /// Before MPI ends.
    void stop() noexcept;

    /// From when an intracommunicator may be used until before it is freed.
    void add_communicator(std::uint64_t handle) noexcept;
    void remove_communicator(std::uint64_t handle) noexcept;

    /// For a thread that is in an MPI call. Never waits.
    void sample_if_due() noexcept { sample_if_due(true); }

    // These three throw std::invalid_argument with the reason.
    std::string read_control(std::string_view name);
    void write_control(std::string_view name, std::string_view value, bool from_start);
    double read_performance(std::string_view name);

    /// Held during each use of the ToolInterface. A signal handler may end MPI meanwhile, so it is recursive.
    std::recursive_mutex& mutex() { return mutex_; }

private:
    struct Series {
        VariableSeries values;
        std::optional<std::uint32_t> metric{};  // none if only plugins read it
        std::optional<double> recorded{};
    };

    void begin_sampling(const std::vector<PerformanceVariable>& variables);
    Series& series_of(const PerformanceVariable& variable);
    void sample_if_due(bool in_call) noexcept;
    void sample(bool in_call, bool also_unchanged);
    void run_in_background();
    void require_open();

    std::recursive_mutex mutex_;
    ToolInterface* tools_ = nullptr;  // null unless MPI is running
    std::atomic<pid_t> process_ = 0;
    std::optional<std::vector<PerformanceVariable>> offered_;
    std::string wanted_;
    Controls controls_{recorder_};
    std::set<std::uint64_t> communicators_;
    std::map<std::string, Series> series_;

    /// In ticks. They are apart, so that the background's samples never put off one of the variables that it leaves
    /// out.
    std::atomic<std::uint64_t> due_in_call_ = 0;
    std::atomic<std::uint64_t> due_in_background_ = 0;
    std::thread background_;
    std::mutex stop_mutex_;
    std::condition_variable stop_signal_;
    bool stopping_ = false;
};

}  // namespace pmpi
