#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/directory.hpp"

namespace pmpi {

class Thread;

/// Keeps the rank's status file up to date, for `mpianalyze watch`.
///
/// A thread of its own does the writing and holds no lock meanwhile, so a file system that stalls it holds up neither
/// the rank nor the housekeeper. A write that fails is tried again the next time, and the recording goes on.
class Publisher {
public:
    Publisher();
    ~Publisher();

    /// Nothing is published without this, or with an interval of 0. Must come before any `round`.
    /// False if there is no thread to be had.
    bool start(const otf2writer::Directory& directory, std::uint32_t rank, std::uint32_t ranks, std::uint64_t interval);

    /// Publishes if that is due, or the rank is ending. The threads' streams should just have been drained.
    /// One thread calls it at a time.
    void round(std::span<Thread* const> threads, otf2writer::DefinitionLog& log);

    /// Removes the file, once the trace is finished. A write that is stuck is waited for only briefly; its thread
    /// removes the file if it ever returns.
    void withdraw();

private:
    struct State;
    std::shared_ptr<State> state_;  // shared with the thread, which is never joined
};

}  // namespace pmpi
