#pragma once

#include <functional>
#include <optional>

#include "otf2writer/directory.hpp"
#include "pmpi/core/clock_exchange.hpp"
#include "pmpi/core/peers.hpp"
#include "pmpi/core/warning_printer.hpp"

namespace pmpi {

/// What the ranks of a job do together: choose the directory when MPI starts, and finish the trace when it ends.
class Job {
public:
    /// Collective.
    explicit Job(Peers& peers);

    /// Collective. `when_all_are_here` may still record events.
    void finish(Peers& peers, const std::function<void()>& when_all_are_here);

private:
    void exchange_clocks(Peers& peers);

    otf2writer::Directory directory_;  // its path is empty on all ranks if there is no recording
    std::optional<ClockExchange> clocks_;
    WarningPrinter warnings_;
};

/// Tells the user where the journals are, once for the job, and marks this rank as aborted.
void note_abort() noexcept;

}  // namespace pmpi
