#pragma once

#include <cstdint>
#include <memory>

#include "pmpi/core/source.hpp"

namespace pmpi {

/// Keeps the rank's status file up to date, for `mpianalyze watch`.
///
/// A thread of its own does the writing and holds no lock meanwhile, so a file system that stalls it holds up neither
/// the rank nor the housekeeper. A write that fails is tried again the next time, and the recording goes on.
class Publisher final : public Source {
public:
    using Source::Source;

    std::vector<Option> options() override;
    void attach() override;
    /// Publishes if that is due, or the rank is ending.
    bool tick() override;
    void end() override { tick(); }
    /// Removes the file of a finished trace. A write that is stuck is waited for only briefly; its thread removes the
    /// file if it ever returns.
    void after_end(bool finished) override;

private:
    struct State;

    std::uint64_t interval_ = 750'000'000;  // nanoseconds; 0 if nothing is to be published
    std::shared_ptr<State> state_;          // shared with the thread, which is never joined
};

}  // namespace pmpi
