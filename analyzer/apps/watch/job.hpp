// A job as it is seen from outside while it runs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/model/ids.hpp"
#include "otf2writer/status.hpp"

namespace analyzer::watch {

enum class RankState : std::uint8_t {
    starting,  // has published nothing yet
    running,
    finishing,  // writes the trace, in MPI_Finalize
    silent,     // has stopped publishing, and may or may not be alive
    dead,
    aborted,
    exited,
};

enum class JobState : std::uint8_t {
    absent,  // the directory holds no recording
    starting,
    unpublished,  // it has journals and no statuses
    running,
    silent,    // no rank publishes, and some may be alive
    ended,     // early
    finished,  // and the trace is whole
};

/// As the JSON has them.
std::string_view name_of(RankState state);
std::string_view name_of(JobState state);

/// Parts of a stretch of time, which add up to 1.
struct TimeShares {
    double mpi = 0;
    double computing = 0;
    double preempted = 0;
    double asleep = 0;
};

TimeShares shares_of(const otf2writer::Activity& activity);
/// `amount` for each second of the activity.
double rate_of(std::uint64_t amount, const otf2writer::Activity& activity);
inline double seconds_of(std::uint64_t nanoseconds) {
    return static_cast<double>(nanoseconds) / 1e9;
}

struct RankView {
    RankState state = RankState::starting;
    std::optional<otf2writer::Status> status;  // the last that was read
    double age = 0;                            // seconds since that was first read
    bool confirmed = false;                    // the status has been seen to change
    std::string problem;                       // why it could not be read the last time

    /// Of a call that has lasted: its place in the source, and whom it is known to wait for.
    std::string where;
    std::vector<RankId> waits_for;

    bool straggler = false;
    bool stuck = false;

    bool is_running() const { return state == RankState::running; }
    /// "MPI_Recv", "MPI_Test (polling)", "computing after MPI_Send" and so on.
    std::string doing() const;
    /// One word for what is wrong with it, or none.
    std::string_view flag() const;
};

struct Alert {
    std::string_view kind;  // in the JSON; it never changes
    std::vector<RankId> ranks;
    std::string message;
};

/// Its strings hold text that the job wrote.
struct Job {
    std::string directory;
    JobState state = JobState::absent;
    IdVector<RankId, RankView> ranks{};
    std::vector<Alert> alerts{};
    std::string successor{};  // a directory beside this one to which a later job is writing

    /// Any rank's, or null.
    const otf2writer::Status* some_status() const;
    /// Seconds since MPI started, on the rank that has run the longest.
    double elapsed() const;
    /// Over all ranks, the longest first. Times are in seconds.
    struct Function {
        std::string name;
        std::uint64_t count = 0;
        double time = 0;
    };
    std::vector<Function> functions() const;
    /// A sentence on the state of a job that is not running.
    std::string explanation() const;
};

inline constexpr double default_hang_after = 3;

/// Flags ranks and adds to the job's alerts. `hang_after` is the seconds for which all ranks must have waited.
void diagnose(Job& job, double hang_after);

}  // namespace analyzer::watch
