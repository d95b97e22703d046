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

    void begin_names(const otf2writer::Directory& directory);
    /// For the mpirecord command, in a recording of processes. Its keeper runs only once the trace is finished.
    void end_for_command(const otf2writer::Directory& directory);

private:
    enum class Kept : std::uint8_t { source, lines, nothing };

    void start_keeper(const otf2writer::Directory& directory, std::uint32_t ranks);
    /// False if there is no keeper to wait for.
    bool tell_of_end(support::Descriptor connection, const otf2writer::Directory& directory);

    Kept kept_ = Kept::source;
    bool begun_ = false;
    support::Descriptor connection_;
};

}  // namespace pmpi
