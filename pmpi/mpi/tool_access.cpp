#include "pmpi/mpi/tool_access.hpp"

#include "pmpi/mpi/library.hpp"
#include "pmpi/mpit/mpi_variables.hpp"

namespace pmpi {
namespace {

struct Access {
    std::uint32_t* borrowed_count = nullptr;
    bool has_reference = false;
    bool usable = false;
    int program_references = 0;
} tool_access;

}  // namespace

#ifndef OPEN_MPI

bool open_tools() {
    if (tool_access.has_reference || real.T_init_thread == nullptr) return tool_access.usable;
    int provided = MPI_THREAD_SINGLE;
    tool_access.has_reference = real.T_init_thread(MPI_THREAD_MULTIPLE, &provided) == MPI_SUCCESS;
    return tool_access.usable = tool_access.has_reference && provided == MPI_THREAD_MULTIPLE;
}

void close_tools() {}

int initialize_tools(Call& call, int required, int* /*provided*/, Forward forward) {
    const std::lock_guard lock(MpiVariables::of(call.recorder()).mutex());
    open_tools();
    const int result = forward();
    tool_access.program_references += result == MPI_SUCCESS ? 1 : 0;
    int level = MPI_THREAD_SINGLE;
    if (tool_access.usable && required != MPI_THREAD_MULTIPLE &&
        real.T_init_thread(MPI_THREAD_MULTIPLE, &level) == MPI_SUCCESS)
        real.T_finalize();
    return result;
}

#else

bool open_tools() {
    if (tool_access.usable) return true;
#if OMPI_MAJOR_VERSION <= 5
    tool_access.borrowed_count = static_cast<std::uint32_t*>(find_real("ompi_mpit_init_count"));
    if (tool_access.borrowed_count != nullptr) return tool_access.usable = true;
#endif
    // The slow way, which only the thread that starts MPI may take. Asking for the job's own level leaves that alone.
    int level = MPI_THREAD_SINGLE, is_main = 0;
    real.Initialized(&is_main);
    if (is_main != 0) real.Is_thread_main(&is_main);
    if (is_main == 0) return false;
    real.Query_thread(&level);
    return tool_access.usable = tool_access.has_reference = real.T_init_thread(level, &level) == MPI_SUCCESS;
}

void close_tools() {
    if (std::exchange(tool_access.has_reference, false)) real.T_finalize();
}

int initialize_tools(Call& call, int required, int* provided, Forward forward) {
    const std::lock_guard lock(MpiVariables::of(call.recorder()).mutex());
    const int result = forward();
    if (result != MPI_SUCCESS) return result;
    // Open MPI answers only its first caller.
    if (tool_access.program_references++ == 0 && tool_access.has_reference && provided != nullptr) *provided = required;
    return result;
}

#endif

int finalize_tools(Call& call, Forward forward) {
    const std::lock_guard lock(MpiVariables::of(call.recorder()).mutex());
    if (tool_access.has_reference && tool_access.program_references == 0) return MPI_T_ERR_NOT_INITIALIZED;
    const int result = forward();
    tool_access.program_references -= result == MPI_SUCCESS ? 1 : 0;
    return result;
}

ToolsInUse::ToolsInUse() {
    if (tool_access.borrowed_count != nullptr) ++std::atomic_ref(*tool_access.borrowed_count);
}

ToolsInUse::~ToolsInUse() {
    if (tool_access.borrowed_count != nullptr) --std::atomic_ref(*tool_access.borrowed_count);
}

}  // namespace pmpi
