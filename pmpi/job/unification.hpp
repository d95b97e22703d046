#pragma once

#include <optional>
#include <string>

#include "pmpi/core/storage.hpp"
#include "pmpi/job/peers.hpp"

namespace pmpi {

class Recorder;

/// Turns all ranks' closed journals into the finished trace, and then removes them. Collective.
///
/// Definitions are merged up a binomial tree, and their new ids come back down it, so a rank holds only those of
/// its subtree. `definitions` are this rank's, serialized, or nothing if it has failed. If any rank fails, the
/// journals stay for recovery. Returns nothing on success, or else this rank's failure, which may be empty.
std::optional<std::string> unify(Peers& peers, const otf2writer::Directory& directory, Storage& storage,
                                 const std::optional<std::string>& definitions, bool complete);

}  // namespace pmpi
