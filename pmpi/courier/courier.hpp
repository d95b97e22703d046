// The one party on a node that looks at the output's file system, when the journals are on the node's own storage.
#pragma once

#include "otf2writer/station.hpp"

namespace pmpi {

/// mpirecord-courier finds its connection to the process that started it here.
inline constexpr int courier_connection = 3;

/// Mirrors the station into the output's journals, and passes probes in and their answers out.
///
/// A byte on `connection` says that the recording is finished: it then removes the station and the mirror, and returns.
/// If it `outlives` the station's members, it brings over the rest when the last has gone. Throws std::system_error.
void run_courier(const otf2writer::Station& station, int connection, bool outlives);

/// What the courier does when the recording is finished.
void remove_station_and_mirror(const otf2writer::Station& station, const otf2writer::NodeFiles& files);

}  // namespace pmpi
