// Tells which of a segment's writes are checkpoints.
#pragma once

#include <map>
#include <set>

#include "analyzer/analyses/chain/chain.hpp"

namespace analyzer {

/// Writes that are known to be checkpoints, by which the others are recognized.
class KnownCheckpoints {
public:
    void add(const FileVisit& write);

    /// Groups the segment's writes that are like a known one.
    std::vector<Checkpoint> in(const Segment& segment) const;

private:
    struct Sizes {
        std::uint64_t least = UINT64_MAX;
        std::uint64_t most = 0;
    };

    bool resembles(const FileVisit& write) const;

    std::set<std::string> paths_;
    std::set<std::pair<std::string, std::uint64_t>> patterns_and_writers_;
    std::map<std::string, Sizes> by_pattern_;
    std::map<std::uint64_t, Sizes> by_writer_;
};

/// The checkpoint that `segments[reader]` starts from, whose writes it adds to `known`.
std::optional<Resumption> find_resumption(const std::vector<Segment>& segments, std::size_t reader,
                                          KnownCheckpoints& known);

}  // namespace analyzer
