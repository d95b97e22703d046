// The tree of functions from which the page draws flame graphs, with the time of each rank in each node.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/export/html/source_files.hpp"

namespace analyzer::html {

/// Calls, waits and time off the CPU are measured. The rest of a rank's time is shared out as its samples are, or
/// without samples goes to the instrumented functions. The critical path has the figures of the ContextProfile.
class Flames {
public:
    /// Collective. The result is the leader's.
    Flames(const Trace& trace, Symbols& symbols, const Profile& profile, const CriticalPath& path,
           const ContextProfile& contexts, const KernelResult& kernel);

    /// Writes the members "flames", "flames_by_rank", "folded_flames" and "sampled_in_paths". With the result in base64
    /// they take about `most_bytes` or less: the smallest nodes count as their callers, and the ranks may have fewer
    /// nodes than the sums.
    ///
    /// The result has for each rank a count of nodes, and for each of those the step from the last one's number and its
    /// three amounts, as numbers of tracks.hpp.
    Bytes write(JsonWriter& json, SourceFiles& files, const IdVector<PathId, std::uint32_t>& page_paths,
                std::size_t most_bytes) const;

private:
    /// Nanoseconds, without callees.
    struct Amounts {
        double on_path = 0;
        double time = 0;
        double waiting = 0;

        Amounts& operator+=(const Amounts& more);
    };
    struct Node {
        std::uint32_t parent;  // it has a smaller number
        std::string name;
        const char* kind;
        const SourceLocation* place;
    };
    struct RankShare {
        RankId rank;
        std::uint32_t node;
        Amounts own;
    };
    struct Sampled {
        PathId path;
        std::uint32_t node;
        Duration time;
    };
    class Builder;

    /// The nodes in the order in which they are kept. Callers come before their callees.
    std::vector<std::uint32_t> ranking(const std::vector<Amounts>& amounts) const;
    /// For each node, itself if it is among the first `count` of the ranking, or else the nearest such caller.
    std::vector<std::uint32_t> folding(const std::vector<std::uint32_t>& ranking, std::size_t count) const;
    /// It stops once it has more than `most_bytes`.
    Bytes encode_ranks(const std::vector<std::uint32_t>& numbers, std::size_t most_bytes) const;
    void write_sampled(JsonWriter& json, const std::vector<std::uint32_t>& numbers,
                       const IdVector<PathId, std::uint32_t>& page_paths) const;

    std::size_t ranks_;
    std::vector<Node> nodes_{{0, "", "state", nullptr}};
    std::vector<RankShare> shares_;  // in the order of the ranks
    std::vector<Sampled> sampled_;
};

}  // namespace analyzer::html
