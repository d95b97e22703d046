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
    /// If the modules, the first of which is a program, run on libgomp and can run on libomp: sets the environment so
    /// that they will, and returns a sentence that says so.
    std::string move_to_libomp(const std::vector<std::string>& modules) const;
    WorkerFeed& feed_of(Thread& thread);

private:
    void check_runtime(bool at_end);

    bool wanted_ = false;
    std::string libomp_;  // empty for the system's
    PerLocation<std::shared_ptr<WorkerFeed>> feeds_;
};

bool tools_are_disabled();
inline constexpr std::string_view disabled_tools = "OMP_TOOL is 'disabled'. Unset it.";

/// The files of this process, in the order in which the loader searches them.
std::vector<std::string> loaded_modules();
/// The same for a program that is yet to start. Empty unless it is a dynamically linked ELF file.
std::vector<std::string> modules_of(const std::string& program);

/// Whether the first OpenMP runtime among them is GCC's.
bool runs_on_libgomp(const std::vector<std::string>& modules);

struct Libomp {
    std::string path;
    std::string obstacle;  // sentences on why the modules cannot run on it, and what to do; empty if they can
};

/// Takes the file that the user `named`, one of the modules, or the system's. It must have all that the modules need of
/// libgomp: what it lacked would still go there, and two runtimes that share one program give wrong results.
Libomp choose_libomp(const std::vector<std::string>& modules, const std::string& named);

}  // namespace pmpi::openmp
