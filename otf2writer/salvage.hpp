// Finishes a copy of a job's journals as MPI_Finalize would have finished them.
#pragma once

#include <map>
#include <stdexcept>
#include <string>

#include "otf2writer/directory.hpp"

namespace otf2writer {

struct NothingToSalvage : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Writes a whole archive in the empty directory `to`. What cannot be read in `from` is left out and named in the
/// rank's properties. Returns the error of a read that might succeed another time, or nothing.
/// `origins` gets each location of the archive, with the one that it was in `from`.
/// Throws NothingToSalvage, or another std::runtime_error if `to` cannot be written.
std::string salvage(const Directory& from, const Directory& to, bool running,
                    std::map<Location, Location>* origins = nullptr);

/// Whether a definition log says that it comes from another running kernel than this one.
bool written_on_another_machine(const std::string& log);

/// Tells this running kernel from all others.
std::string boot_id();

}  // namespace otf2writer
