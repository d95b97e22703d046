// Finds out, without communicating, whether a rank on this node runs without the recorder. Such a rank would take the
// recorder's collectives for the program's, and the job would hang or compute with the wrong data.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "support/file.hpp"

namespace pmpi {

/// Each rank is a child of the node's launcher, or a descendant of one. A recorded rank shows that it is present by a
/// lock on one byte of /dev/null, at the pid of that child, so a job in which all are present reads next to nothing.
class RollCall {
public:
    /// Answers for this rank as long as it lives. Make it before MPI starts.
    RollCall() noexcept;
    RollCall(const RollCall&) = delete;
    RollCall& operator=(const RollCall&) = delete;
    ~RollCall();

    struct Absence {
        std::string rank;
        bool mine_to_report;  // true in one of the node's recorded ranks
    };
    /// Ask only when every rank has started MPI. Under a launcher that is not known, or in doubt, nobody is absent.
    std::optional<Absence> find_absence() const;

private:
    bool answers(pid_t child) const;

    pid_t launcher_ = 0;
    pid_t own_child_ = 0;
    support::Descriptor register_;
};

}  // namespace pmpi
