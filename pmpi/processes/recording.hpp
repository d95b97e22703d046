// The directory that all processes of a command record into, as each of them uses it.
#pragma once

#include <cstdint>

#include "otf2writer/directory.hpp"
#include "otf2writer/process_ranks.hpp"

namespace pmpi {

class Recorder;

/// For whoever has claimed the directory: leaves the settings there that must be the same in all its processes. Throws
/// std::system_error.
void fix_settings(const otf2writer::Directory& output, Recorder& recorder);
/// Before the recorder has a location.
void adopt_settings(const otf2writer::Directory& output, Recorder& recorder);

/// What `Recorder::attach` and `Storage::open` take as the job.
std::uint64_t job_of(const otf2writer::Directory& output);

/// A number for a program's journals that no other in the recording has, on any node. Throws std::system_error.
std::uint32_t claim_number(const otf2writer::Directory& output, const otf2writer::ProcessOrigin& origin);

/// A command may start thousands of programs. So one that has closed its recorder leaves only what recovery needs, and
/// nothing on its node's own storage. Throws std::system_error.
void put_journals_away(Recorder& recorder);

}  // namespace pmpi
