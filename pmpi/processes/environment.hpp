// Carries the recorder into the next program, whatever environment that is given.
//
// A mark with the time of the call is appended, and after it those of the recorder's variables that are lacking. The
// next program takes all of that away again before its own code runs.
#pragma once

#include <cstdint>
#include <optional>

namespace pmpi {

/// Keeps a copy of the recorder's variables, and removes what was appended. Returns the time in the mark.
std::optional<std::uint64_t> take_over_environment();

/// That copy, as a null-terminated list of NAME=VALUE.
const char* const* recorders_environment();

/// Lasts until this thread's next call. It is `given` if there is no memory. Safe in a signal handler, and in the child
/// of vfork.
char* const* environment_for_next_program(char* const* given) noexcept;

}  // namespace pmpi
