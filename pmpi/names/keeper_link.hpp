#pragma once

#include <cstdint>

#include "pmpi/core/source.hpp"
#include "support/file.hpp"

namespace pmpi {

/// On rank 0, starts mpirecord-keeper, which puts the names of the job's code into the recording, and tells it when the
/// trace is finished. Whatever fails here, the recording goes on, and the analyzer adds the names.
class KeeperLink final : public Source {
public:
    using Source::Source;

    std::vector<Option> options() override;
    void attach() override;
    /// MPI_Finalize does not wait for the keeper. The process does as it exits, within a limit.
    void after_end(bool finished) override;

private:
    enum class Kept : std::uint8_t { source, lines, nothing };

    void start_keeper();

    Kept kept_ = Kept::source;
    bool begun_ = false;
    support::Descriptor connection_;
};

}  // namespace pmpi
