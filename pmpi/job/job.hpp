#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <optional>

#include "pmpi/core/source.hpp"
#include "pmpi/job/clock_exchange.hpp"
#include "pmpi/job/handshake.hpp"
#include "pmpi/job/peers.hpp"

namespace pmpi {

/// Where a recording goes without --output.
std::string default_directory(const std::string& program);

/// MPI as a source. Its wrappers are in the back ends. This part is the same for every MPI library: it attaches the
/// process when MPI starts, with a rank and a directory that all agree on, and finishes the trace when MPI ends.
class Job final : public Source {
public:
    using Source::Source;
    /// For the back ends.
    static Job& of(Recorder& recorder);

    std::vector<Option> options() override;

    /// Calls `connect`, which is collective, if all ranks are recorded. Otherwise it stops the recording and says why,
    /// and the recorder must never communicate. `name_service` gives the launcher's store for a job, or null.
    bool meet(std::uint32_t rank, std::uint32_t ranks,
              const std::function<std::unique_ptr<KeyValueStore>(const std::string& job)>& name_service,
              const std::function<bool()>& connect);
    /// Collective.
    void start(Peers& peers);
    /// Collective. `when_all_are_here` may still record events.
    void finish(Peers& peers, const std::function<void()>& when_all_are_here);

    /// Tells the user where the journals are, once for the job, and marks this rank as aborted.
    static void note_abort(Recorder& recorder) noexcept;
    /// Whether MPI has started in a recording of processes, and has not ended.
    bool is_unfinished() const { return among_processes_ && !finished_; }

private:
    void start_among_processes(Peers& peers);
    void exchange_clocks(Peers& peers);
    void print_warnings(Peers& peers);

    enum class Way : std::uint8_t { automatic, directory, off } handshake_ = Way::automatic;
    otf2writer::Directory directory_;            // its path is empty on all ranks if there is no recording
    std::atomic<bool> among_processes_ = false;  // then the process attaches and ends by itself
    std::atomic<bool> finished_ = false;
    std::optional<ClockExchange> clocks_;
    std::array<std::int64_t, 64> printed_{};  // checksums of warnings, the same on all ranks
    std::size_t printed_count_ = 0;
};

}  // namespace pmpi
