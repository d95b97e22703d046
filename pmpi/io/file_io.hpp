#pragma once

#include <string>

#include "pmpi/core/source.hpp"

namespace pmpi {

/// File I/O through the C library. Its wrappers also serve the sources that follow pipes, sockets and printed lines,
/// so they are in place even with `--io off`.
class FileIo final : public Source {
public:
    using Source::Source;

    /// Before the process attaches, and without a recorder. Until then calls are only summed, so that the recorded run
    /// still begins with MPI. Returns whether the wrappers are in place. Call it under `guarded`.
    static bool begin_early(bool mpi_is_starting);

    std::vector<Option> options() override;
    void attach() override;
    void load_libraries() override;
    void end() override;

    /// The path under which the calls beneath MPI-IO know a file. Call it under `guarded`.
    static std::string path_of_mpi_file(const std::string& name);

private:
    bool is_on_ = true;
};

/// While one lives, the calls of the C library that MPI makes on this thread are done for the program.
class BeneathMpiIo {
public:
    explicit BeneathMpiIo(bool is_recorded);
    BeneathMpiIo(const BeneathMpiIo&) = delete;
    BeneathMpiIo& operator=(const BeneathMpiIo&) = delete;
    ~BeneathMpiIo();

private:
    bool before_;
};

}  // namespace pmpi
