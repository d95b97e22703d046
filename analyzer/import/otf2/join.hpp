// Reads recordings that were made separately as one trace.
#pragma once

#include <string>
#include <vector>

#include "analyzer/import/otf2/archive.hpp"
#include "analyzer/model/trace.hpp"

namespace analyzer {

/// Strings, regions, parameters, attributes, counters and nodes that agree are one. The MPI ranks of each recording
/// come first, in the order given, and then all other processes in the order of their starts.
class JoinedArchives {
public:
    /// Throws, with one line for the user, as `open_archive` does. One archive alone is read as it is.
    JoinedArchives(const std::vector<std::string>& anchors, Definitions& definitions, Anomalies& anomalies);

    const std::vector<Archive>& all() const { return archives_; }
    /// Its place in `all`.
    std::size_t archive_of(RankId rank) const { return archive_of_[rank]; }

    /// Has the recorded clock offsets of a rank that has been read lead to rank 0's clock, by way of the date. They
    /// count only where no traffic tells better.
    void align_by_date(Rank& rank) const;

private:
    std::vector<Archive> archives_;
    std::vector<Duration> date_shifts_;  // of each archive
    IdVector<RankId, std::uint32_t> archive_of_;
};

}  // namespace analyzer
