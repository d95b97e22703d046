#pragma once

#include <memory>
#include <string>

#include "pmpi/core/recorder.hpp"
#include "pmpi/openmp/worker_feed.hpp"

namespace pmpi::openmp {

/// The recorder as a tool of the OpenMP runtime.
class Tool final : public Source {
public:
    using Source::Source;

    std::vector<Option> options() override;
    std::string check() override;
    std::string prepare_launch(const std::string& program) override;
    /// These two warn if the runtime does not report to us. It starts its tool at the first construct, so some reasons
    /// are known only at the end.
    void attach() override { check_runtime(false); }
    void before_end() override { check_runtime(true); }

    bool wanted() const { return wanted_; }
    /// As the function `move_to_libomp`, with the user's settings.
    std::string move_to_libomp(const std::vector<std::string>& modules) const;
    WorkerFeed& feed_of(Thread& thread);

private:
    void check_runtime(bool at_end);

    bool wanted_ = false;
    std::string libomp_;  // empty for the system's
    PerLocation<std::shared_ptr<WorkerFeed>> feeds_;
};

}  // namespace pmpi::openmp
