#pragma once

#include <optional>
#include <string>

#include "pmpi/job/peers.hpp"

namespace pmpi {

class Recorder;

/// Has rank 0 write the sums of all ranks, if any has some, into one file. If the recording is nothing but that
/// summary, it then removes the journals. Collective. `is_closed` is false if this rank has failed.
///
/// Returns nothing on success, or else this rank's failure, which may be empty. The journals then stay for recovery.
std::optional<std::string> write_summary(Peers& peers, Recorder& recorder, bool is_closed);

}  // namespace pmpi
