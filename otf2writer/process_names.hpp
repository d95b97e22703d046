// The names of a recording of processes. docs/trace-format.md gives their meaning.
#pragma once

#include <string_view>

namespace otf2writer::names::process_property {

inline constexpr std::string_view pid = "MPIRECORD::PID";
inline constexpr std::string_view parent = "MPIRECORD::PARENT";              // its rank
inline constexpr std::string_view program = "MPIRECORD::PROGRAM";            // the last that it ran, without a folder
inline constexpr std::string_view started = "MPIRECORD::STARTED";            // UTC in nanoseconds
inline constexpr std::string_view no_mpi = "MPIRECORD::NO_MPI";              // "1"
inline constexpr std::string_view main_threads = "MPIRECORD::MAIN_THREADS";  // of its programs, in order

// These are in definition logs only.
inline constexpr std::string_view origin = "MPIRECORD::ORIGIN";  // the text of a ProcessOrigin
inline constexpr std::string_view world = "MPIRECORD::WORLD";    // the text of a WorldPlace
inline constexpr std::string_view next = "MPIRECORD::NEXT";      // the file that the program gave to exec

}  // namespace otf2writer::names::process_property
