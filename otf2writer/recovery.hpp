// Makes a trace from what a job left that did not reach MPI_Finalize.
#pragma once

#include <memory>
#include <string>

namespace otf2writer {

class Scratch;
struct Directory;

struct RecoveredTrace {
    std::string anchor;
    /// For the user: what was done, and why the trace is a temporary one if it is.
    std::string note;
    /// Holds a temporary trace, which is removed with the last copy of this pointer.
    std::shared_ptr<Scratch> scratch;
};

/// Whether any rank that has a journal there is still alive at the last of some looks. Throws std::system_error.
bool is_running(const Directory& directory, int looks = 10);

/// Whether `path` is a directory with journals and no anchor file, or the anchor that such a directory lacks.
bool needs_recovery(const std::string& path);

/// A job that finds its directory taken writes to DIR.1, DIR.2 and so on. The last of those that is unfinished, if any.
std::string unfinished_successor(const std::string& path);

/// Makes the trace of a recording whose processes have all ended, and removes its journals. Throws NothingToSalvage, or
/// another std::runtime_error.
void finish_from_journals(const Directory& directory);

/// Writes the directory's trace.otf2 and changes no journal. It may be interrupted, repeated, and run by several
/// processes at once. If the job is still running, or the directory cannot be written, the trace is a temporary one
/// under `scratch_parent` (by default TMPDIR). Throws std::runtime_error, with a one-line message.
RecoveredTrace recover(const std::string& path, const std::string& scratch_parent = {});
/// The same, but the trace is always a temporary one, so that nothing is written into the directory.
RecoveredTrace recover_aside(const std::string& path, const std::string& scratch_parent);

}  // namespace otf2writer
