#pragma once

#include <chrono>

#include "analyzer/apps/watch/job.hpp"
#include "analyzer/base/team/team.hpp"
#include "otf2writer/mirror.hpp"

namespace analyzer::watch {

using Clock = std::chrono::steady_clock;

/// Reads what a job's ranks publish, and changes nothing in its directory.
///
/// The job may run on other nodes, whose clocks and processes mean nothing here. So a rank is alive if its status
/// keeps changing, as timed by this process, and every file is opened anew, which makes NFS look for changes.
class Follower {
public:
    /// `path` is the directory, or the anchor file that it is to hold.
    explicit Follower(std::string path);

    /// Throws std::runtime_error if the directory is there and cannot be read.
    Job& look(Clock::time_point now);

    /// The mirror that has the rank's files, if they are not in the directory itself.
    const otf2writer::MirrorReader* mirror_of(std::uint32_t rank) const;

    /// Whether it is known of each rank if it is alive.
    bool is_settled() const;
    /// Whether there is no point in looking again.
    bool is_over() const;

private:
    enum class Lock : std::uint8_t { unknown, held, free };

    struct Track {
        Clock::time_point changed{};
        bool was_read = false;  // in the last look
        Lock lock = Lock::unknown;
    };

    void read_mirrors();
    /// At most that many ranks that have a file with that extension, in no order.
    std::vector<std::uint32_t> ranks_with(std::string_view extension, std::size_t most) const;
    std::string status_bytes(std::uint32_t rank) const;
    otf2writer::Status read_status(std::uint32_t rank) const;
    bool discover(Clock::time_point now);
    void read_rank(RankId id, Clock::time_point now);
    RankState state_of(RankId id);
    Lock lock_of(RankId id) const;
    JobState follow_ranks(Clock::time_point now, bool has_trace);

    otf2writer::Directory directory_;
    std::string boot_id_;
    Team readers_;
    Job job_;
    IdVector<RankId, Track> tracks_;
    std::map<otf2writer::NodeKey, otf2writer::MirrorReader> mirrors_;  // of the nodes that keep their own journals
    std::map<std::uint32_t, const otf2writer::MirrorReader*> mirror_of_rank_;
    std::optional<Clock::time_point> journals_seen_;
};

}  // namespace analyzer::watch
