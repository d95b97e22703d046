#include "analyzer/base/team/transport.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "support/file.hpp"
#include "support/text.hpp"

namespace analyzer {
namespace {

/// The MPI library that can join this process's launcher; empty if there is no launcher.
std::string launcher_family() {
    if (const char* chosen = std::getenv("MPIANALYZE_MPI")) {
        std::string family = support::lower_case(support::trim(chosen));
        if (family == "openmpi" || family == "mpich") return family;
        throw std::runtime_error("MPIANALYZE_MPI must be openmpi or mpich, not '" + family + "'");
    }
    if (std::getenv("OMPI_COMM_WORLD_SIZE")) return "openmpi";
    if (std::getenv("PMI_RANK") || std::getenv("PMI_ID")) return "mpich";
    if (std::getenv("PMIX_RANK")) return "openmpi";
    const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
    if (tasks && std::strtol(tasks, nullptr, 10) > 1) {
        throw std::runtime_error(
            "--distributed cannot reach the other tasks. Give srun --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH.");
    }
    return "";
}

}  // namespace

std::unique_ptr<Transport> load_mpi_transport() {
    const std::string family = launcher_family();
    if (family.empty()) return std::make_unique<Transport>();
    const std::string path = support::installation() + "/lib/libmpianalyze-" + family + ".so";
    // Open MPI's own plugins need its symbols to be global. MPI libraries cannot be unloaded, so this one stays.
    void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
    void* start = module ? dlsym(module, "mpianalyze_start_transport_v2") : nullptr;
    if (!start) {
        throw std::runtime_error("--distributed cannot use " + family + ": " + dlerror() +
                                 ". Build mpianalyze with this MPI, or name another in MPIANALYZE_MPI.");
    }
    return std::unique_ptr<Transport>(reinterpret_cast<decltype(&mpianalyze_start_transport_v2)>(start)());
}

}  // namespace analyzer
