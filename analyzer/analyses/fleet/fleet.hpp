// The recordings below a folder, ranked by the core-hours that they lost.
#pragma once

#include <string>
#include <vector>

#include "analyzer/base/team/team.hpp"
#include "analyzer/model/settings.hpp"

namespace analyzer {

struct FleetJob {
    std::string path, program, mode, user;
    std::string job{};  // the batch system's id
    std::uint64_t ranks = 0, cores = 0;
    double duration = 0;
    double core_hours = 0, lost_core_hours = 0;
    std::string cause{};  // the kind of its largest finding, or "none"
    bool complete = true;
};

struct FleetProgram {
    std::string program;
    std::uint64_t jobs = 0;
    double core_hours = 0, lost_core_hours = 0;
    std::string cause{};  // that of the jobs that lost the most
};

struct UnreadRecording {
    std::string path, reason;
};

/// The first two lists have the most wasteful first.
struct Fleet {
    std::string folder;
    std::vector<FleetJob> jobs{};
    std::vector<FleetProgram> programs{};
    std::vector<UnreadRecording> unread{};
    double core_hours = 0, lost_core_hours = 0;
};

/// Follows no link to a folder. Unfinished recordings are recovered below `scratch`, and not in place. Throws
/// std::runtime_error only if the folder itself cannot be read.
Fleet survey_fleet(const std::string& folder, const Team& team, const Settings& settings, const std::string& scratch);

}  // namespace analyzer
