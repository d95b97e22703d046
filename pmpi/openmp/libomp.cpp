// GCC's OpenMP runtime, libgomp, has no tool interface. LLVM's libomp has, and offers most of libgomp's functions.
#include "pmpi/openmp/tool.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <map>
#include <memory>

#include "pmpi/base/start_notice.hpp"
#include "support/elf_view.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace pmpi::openmp {
namespace {

using support::base_name;
constexpr auto variable = support::environment_variable;

/// libomp has these in name only, or ends the program in some of the cases for which GCC calls them.
constexpr std::array<std::string_view, 12> unfinished_in_libomp{
    "GOMP_loop_start",          "GOMP_loop_ull_start",
    "GOMP_loop_ordered_start",  "GOMP_loop_ull_ordered_start",
    "GOMP_loop_doacross_start", "GOMP_loop_ull_doacross_start",
    "GOMP_sections2_start",     "GOMP_target",
    "GOMP_target_data",         "GOMP_target_end_data",
    "GOMP_target_update",       "GOMP_teams"};

struct Import {
    std::string symbol;
    std::string version;
};

struct Imports {
    bool known = false;  // it is an ELF file of this machine's class, with its section headers
    std::string interpreter;
    std::vector<Import> symbols;
};

/// The names of the versions that the file needs of libgomp, by the number that its symbols have for them.
std::map<Elf64_Half, std::string> versions_needed(const support::ElfView& elf) {
    const Elf64_Shdr table = elf.section(SHT_GNU_verneed);
    std::map<Elf64_Half, std::string> versions;
    for (std::uint64_t place = table.sh_offset; table.sh_size > 0;) {
        const auto need = elf.array<Elf64_Verneed>(place, 1);
        if (need.empty()) break;
        const bool wanted = elf.name(table, need[0].vn_file).starts_with("libgomp");
        for (std::uint64_t next = place + need[0].vn_aux, left = wanted ? need[0].vn_cnt : 0; left > 0; --left) {
            const auto version = elf.array<Elf64_Vernaux>(next, 1);
            if (version.empty()) break;
            versions[version[0].vna_other] = elf.name(table, version[0].vna_name);
            next += version[0].vna_next;
        }
        if (need[0].vn_next == 0) break;
        place += need[0].vn_next;
    }
    return versions;
}

/// Lists the symbols that the file takes from libgomp.
Imports read_imports(const std::string& path) {
    const support::Mapping file = support::map_file(path);
    const support::ElfView elf(file.bytes());
    Imports imports;
    imports.known = !elf.sections().empty();
    if (const Elf64_Phdr loader = elf.segment(PT_INTERP); loader.p_filesz > 0)
        imports.interpreter = elf.string_at(loader.p_offset);

    const std::map<Elf64_Half, std::string> versions = versions_needed(elf);
    const Elf64_Shdr table = elf.section(SHT_DYNSYM);
    const auto symbols = elf.entries<Elf64_Sym>(table);
    const auto numbers = elf.entries<Elf64_Half>(elf.section(SHT_GNU_versym));
    for (std::size_t index = 0; index < std::min(symbols.size(), numbers.size()); ++index) {
        if (const auto version = versions.find(numbers[index]); version != versions.end())
            imports.symbols.push_back({std::string(elf.name(table, symbols[index].st_name)), version->second});
    }
    return imports;
}

std::string real_path(const std::string& path) {
    std::array<char, PATH_MAX> resolved{};
    return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

bool is_named_libomp(const std::string& path) {
    const std::string name = base_name(path);
    return name.starts_with("libomp.") || name.starts_with("libomp-") || name.starts_with("libiomp5");
}

/// Some installations make libgomp a link to libomp.
bool is_libomp(const std::string& path) {
    return is_named_libomp(path) || (base_name(path).starts_with("libgomp") && is_named_libomp(real_path(path)));
}

bool is_libgomp(const std::string& path) {
    return base_name(path).starts_with("libgomp") && !is_libomp(path);
}

/// A runtime does nothing until it is called, and cannot be unloaded.
void* open_libomp(const std::vector<std::string>& candidates) {
    for (const std::string& name : candidates) {
        if (void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
    }
    return nullptr;
}

void append(const char* name, const std::string& items) {
    const std::string before = variable(name);
    setenv(name, (before.empty() ? items : before + ":" + items).c_str(), 1);
}

std::string obstacle_in(const std::string& module, void* library, const std::string& path) {
    const Imports imports = read_imports(module);
    if (!imports.known) return "what " + module + " needs of libgomp cannot be read. Build it with Clang.";
    for (const auto& [symbol, version] : imports.symbols) {
        if (symbol == "GOMP_cancel" && support::lower_case(support::trim(variable("OMP_CANCELLATION"))) == "true") {
            return base_name(module) +
                   " cancels constructs, after which libomp can skip work in code from GCC. Unset "
                   "OMP_CANCELLATION, or build the program with Clang.";
        }
        const bool unfinished = std::count(unfinished_in_libomp.begin(), unfinished_in_libomp.end(), symbol) > 0;
        if (!unfinished && dlvsym(library, symbol.c_str(), version.c_str()) != nullptr) continue;
        std::string text = base_name(module);
        text.append(" needs ").append(symbol).append(" (").append(version).append(") of GCC's libgomp, which ");
        return text.append(path).append(unfinished ? " has only in part. Build the program with Clang."
                                                   : " lacks. Name a newer libomp with --libomp, or build the "
                                                     "program with Clang.");
    }
    return {};
}

/// `parts` is the folder of the recorder's libraries.
void preload(const Libomp& libomp, const std::string& parts) {
    // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
    const bool has_space = parts.find(' ') != std::string::npos;
    if (has_space) append("LD_LIBRARY_PATH", parts);
    const std::string added = (has_space ? "" : parts + "/") + "libmpirecord-tied.so:" + libomp.path;
    append("LD_PRELOAD", added);
    setenv(libomp_variable, added.c_str(), 1);
}

void keep_defaults_of_libgomp() {
    setenv("KMP_WARNINGS", "false", 0);  // on deprecated calls
    setenv("OMP_SCHEDULE", "dynamic,1", 0);
    // Both give a worker the main thread's stack size, but libomp only up to this.
    constexpr rlim_t largest_stack = 64 << 20;
    const bool is_set = !(variable("OMP_STACKSIZE") + variable("GOMP_STACKSIZE") + variable("KMP_STACKSIZE")).empty();
    rlimit stack{};
    if (!is_set && getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur != RLIM_INFINITY &&
        stack.rlim_cur > largest_stack)
        setenv("OMP_STACKSIZE", (std::to_string(stack.rlim_cur >> 10) + "K").c_str(), 1);
}

}  // namespace

bool tools_are_disabled() {
    return support::lower_case(variable("OMP_TOOL")) == "disabled";
}

std::vector<std::string> loaded_modules() {
    std::vector<std::string> modules;
    for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
        const std::string name = module->l_name;
        if (name.empty() || name.find('/') != std::string::npos)
            modules.push_back(name.empty() ? real_path("/proc/self/exe") : name);
    }
    return modules;
}

std::vector<std::string> modules_of(const std::string& program) {
    const std::string path = real_path(program);
    const std::string loader = read_imports(path).interpreter;
    if (loader.empty()) return {};
    const std::string command =
        "exec " + support::shell_word(loader) + " --list " + support::shell_word(path) + " </dev/null 2>&1";
    const std::unique_ptr<FILE, int (*)(FILE*)> listing(popen(command.c_str(), "re"), pclose);
    std::vector<std::string> modules{path};
    // Each line is "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)".
    for (std::array<char, 2 * PATH_MAX> buffer{}; listing && std::fgets(buffer.data(), buffer.size(), listing.get());) {
        std::string_view line = buffer.data();
        const std::size_t address = line.rfind(" (0x");
        if (address == std::string_view::npos) continue;
        line = line.substr(0, address);
        if (const std::size_t arrow = line.find(" => "); arrow != std::string_view::npos) line.remove_prefix(arrow + 4);
        if (line.find('/') != std::string_view::npos) modules.emplace_back(support::trim(line));
    }
    return modules;
}

bool runs_on_libgomp(const std::vector<std::string>& modules) {
    return std::find_if(modules.begin(), modules.end(), is_libgomp) < std::ranges::find_if(modules, is_libomp);
}

Libomp choose_libomp(const std::vector<std::string>& modules, const std::string& named) {
    if (tools_are_disabled()) return {"", std::string(disabled_tools)};
    const auto own = std::find_if(modules.begin(), modules.end(), is_libomp);
    void* library =
        open_libomp(!named.empty()         ? std::vector{named}
                    : own != modules.end() ? std::vector{*own}
                                           : std::vector<std::string>{"libomp.so.5", "libomp.so", "libiomp5.so"});
    link_map* map = nullptr;
    if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
        return {"", "GCC's libgomp has no tool interface, and " +
                        (named.empty() ? "LLVM's libomp was not found" : named + " cannot be loaded") +
                        ". Install libomp (libomp5 on Debian), or name its file with --libomp."};
    }
    const std::string path = map->l_name[0] == '/' ? map->l_name : real_path(map->l_name);
    if (dlsym(library, "ompt_start_tool") == nullptr || dlsym(library, "GOMP_parallel") == nullptr)
        return {path, path + " is no OpenMP runtime with OMPT. Name LLVM's libomp with --libomp."};
    if (path.find_first_of(" :") != std::string::npos)
        return {path, path + " cannot be preloaded, since its path has a space or a colon. Name a link with --libomp."};
    for (const std::string& module : modules) {
        if (std::string obstacle = obstacle_in(module, library, path); !obstacle.empty()) return {path, obstacle};
    }
    return {path, ""};
}

std::string Tool::move_to_libomp(const std::vector<std::string>& modules) const {
    if (!runs_on_libgomp(modules)) return {};
    const Libomp libomp = choose_libomp(modules, libomp_);
    if (!libomp.obstacle.empty()) return {};
    preload(libomp, recorder_.installation() + "/lib/mpirecord");
    keep_defaults_of_libgomp();
    return "GCC's OpenMP runtime has no tool interface, so " + base_name(modules[0]) + " runs on LLVM's libomp (" +
           libomp.path + ").";
}

std::string Tool::check() {
    const Libomp libomp = choose_libomp({}, libomp_);
    return "\nOpenMP (--openmp)\n  Programs built with Clang or Intel's compilers: yes\n  Programs built with GCC: " +
           support::printable(libomp.obstacle.empty() ? "yes, on " + libomp.path : "no. " + libomp.obstacle) + "\n";
}

}  // namespace pmpi::openmp
