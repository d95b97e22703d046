#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "pmpi/core/source.hpp"

namespace pmpi {

/// Holds the directory into which the processes of a command record. It is not a setting.
inline constexpr const char* recording_variable = "MPIANALYZE_RECORDING";

/// With --processes, each program attaches as it is loaded, and so does each forked child. It closes its journals when
/// it exits or calls exec. The mpirecord command, or recovery, then makes the trace and numbers the ranks.
class Processes final : public Source {
public:
    using Source::Source;

    std::vector<Option> options() override;
    void attach() override;
    void end_thread(Thread& thread) override;
    bool tick() override;

    bool wanted() const { return wanted_; }

private:
    bool wanted_ = false;
    std::atomic<bool> main_thread_ended_ = false;
};

/// Closes the journals of this process, if it has any. Returns whether it had. Safe in a signal handler, and in the
/// child of vfork. `next_program` is what it is about to exec.
bool end_program(const char* next_program = nullptr) noexcept;
/// Records on after `end_program`, as if the process had called exec.
void begin_program_again() noexcept;

/// Wraps the functions that end a program or start another.
void interpose_on_lifetimes();
/// Wraps the functions with which a program could close the recorder's descriptors.
void interpose_on_closing();

}  // namespace pmpi
