// GCC's OpenMP runtime, libgomp, has no tool interface. LLVM's libomp has, and offers most of libgomp's functions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmpi::openmp {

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

/// If the modules, the first of which is a program, run on libgomp and can run on libomp: sets the environment so that
/// they will, and returns a sentence that says so. `parts` is the folder of the recorder's libraries.
std::string move_to_libomp(const std::vector<std::string>& modules, const std::string& named, const std::string& parts);

/// Lines for `mpirecord --check`.
std::string check_report(const std::string& named);

}  // namespace pmpi::openmp
