// The plugins of this process, as the rest of the recorder sees them.
#pragma once

#include <atomic>
#include <cstdint>

#include "pmpi/include/mpirecord/plugin.h"

namespace pmpi {

class Recorder;

/// Loads those that the settings name into an attached recorder, and waits a little for them to start.
/// Each that fails is a warning.
void start_plugins(Recorder& recorder, std::uint32_t rank, std::uint32_t ranks);
/// For the housekeeper's round.
void supervise_plugins();
/// Hands them the last events, and waits a little for them to stop.
void stop_plugins();

extern std::atomic<bool> plugins_want_triggers;
void fire_plugin_triggers(mpirecord_cause_kind kind, const char* name, double value) noexcept;

/// For a thread of the program, while `here.active` is set.
inline void trigger_plugins(mpirecord_cause_kind kind, const char* name, double value = 0) {
    if (plugins_want_triggers.load(std::memory_order_relaxed)) fire_plugin_triggers(kind, name, value);
}

}  // namespace pmpi
