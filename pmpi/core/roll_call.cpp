#include "pmpi/core/roll_call.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <system_error>
#include <vector>

#include "pmpi/front/start_notice.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

/// As /proc names them. Each starts the ranks of one node and little else.
constexpr std::array<std::string_view, 10> launchers{"mpirun",          "mpirun.openmpi", "mpiexec", "mpiexec.openmpi",
                                                     "orterun",         "orted",          "prterun", "prted",
                                                     "hydra_pmi_proxy", "slurmstepd"};

/// Empty if the process has ended or is closed to us.
std::string read_proc(const std::string& process, const std::string& file) {
    try {
        return support::read_file("/proc/" + process + "/" + file);
    } catch (const std::system_error&) {
        return {};
    }
}

struct Process {
    pid_t pid;
    std::string name;
    pid_t parent;
};

/// From "PID (NAME) STATE PARENT ...". The pids are those of /proc, which may belong to another PID namespace.
std::optional<Process> look_up(const std::string& process) {
    const std::string stat = read_proc(process, "stat");
    const std::size_t open = stat.find('('), close = stat.rfind(')');
    if (open == std::string::npos || close == std::string::npos || close + 4 >= stat.size()) return std::nullopt;
    return Process{std::stoi(stat), stat.substr(open + 1, close - open - 1), std::stoi(stat.substr(close + 4))};
}

std::set<pid_t> children_of(pid_t parent) {
    std::set<pid_t> children;
    const std::string process = std::to_string(parent);
    const std::unique_ptr<DIR, int (*)(DIR*)> threads(opendir(("/proc/" + process + "/task").c_str()), closedir);
    while (const dirent* thread = threads ? readdir(threads.get()) : nullptr) {
        if (thread->d_name[0] == '.') continue;
        const std::string list = read_proc(process, std::string("task/") + thread->d_name + "/children");
        for (const std::string& child : support::split_list(list)) children.insert(std::stoi(child));
    }
    return children;
}

/// What the launcher told a process.
struct Identity {
    std::string job;
    std::string rank;

    auto operator<=>(const Identity&) const = default;
};

Identity identity_of(const std::string& process) {
    const std::string environment = '\0' + read_proc(process, "environ");
    const auto value = [&](const char* variable) -> std::string {
        const std::string key = '\0' + std::string(variable) + '=';
        const std::size_t at = environment.find(key);
        return at == std::string::npos ? "" : &environment[at + key.size()];
    };
    for (const char* variable : rank_variables) {
        if (std::string rank = value(variable); !rank.empty()) return {value("PMIX_NAMESPACE"), std::move(rank)};
    }
    return {};
}

struct Loaded {
    bool mpi = false;
    bool recorder = false;
};

/// In a process or any that descends from it.
Loaded loaded_under(pid_t root) {
    Loaded loaded;
    for (std::vector<pid_t> left{root}; !left.empty() && !loaded.recorder;) {
        const pid_t process = left.back();
        left.pop_back();
        const std::string maps = read_proc(std::to_string(process), "maps");
        const auto has = [&](const char* file) { return maps.find(file) != std::string::npos; };
        loaded.mpi = loaded.mpi || has("/libmpi.so") || has("/libmpich.so");
        loaded.recorder = has("/libmpirecord-core.so");
        for (const pid_t child : children_of(process)) left.push_back(child);
    }
    return loaded;
}

struct flock byte_at(pid_t child, short type) {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = child;
    lock.l_len = 1;
    return lock;
}

}  // namespace

RollCall::RollCall() noexcept {
    try {
        for (std::optional<Process> process = look_up("self"); process && launcher_ == 0;) {
            own_child_ = process->pid;
            process = look_up(std::to_string(process->parent));
            if (process && std::ranges::count(launchers, process->name) > 0) launcher_ = process->pid;
        }
        if (launcher_ == 0) return;
        register_ = support::open_file("/dev/null", O_RDONLY);
        struct flock lock = byte_at(own_child_, F_RDLCK);
        fcntl(register_.get(), F_OFD_SETLK, &lock);
    } catch (const std::exception&) {
        // The others then see the recorder among this rank's mapped files.
    }
}

// Out of line, since a back end cannot see the destructor of a Descriptor.
RollCall::~RollCall() = default;

bool RollCall::answers(pid_t child) const {
    struct flock lock = byte_at(child, F_WRLCK);
    return child == own_child_ || (fcntl(register_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK);
}

std::optional<RollCall::Absence> RollCall::find_absence() const {
    if (launcher_ == 0) return std::nullopt;
    std::vector<pid_t> present, suspects;
    for (const pid_t child : children_of(launcher_)) {
        const Loaded loaded = answers(child) ? Loaded{true, true} : loaded_under(child);
        if (loaded.recorder || loaded.mpi) (loaded.recorder ? present : suspects).push_back(child);
    }
    if (suspects.empty()) return std::nullopt;

    // If the two differ, this rank was started by another launcher, which the one that was found only started.
    const Identity own = identity_of("self");
    if (identity_of(std::to_string(own_child_)) != own) return std::nullopt;
    std::set<Identity> recorded;
    for (const pid_t child : present) recorded.insert(identity_of(std::to_string(child)));
    for (const pid_t child : suspects) {
        // Not so: a spawned job, or a helper that a recorded rank has left behind.
        const Identity other = identity_of(std::to_string(child));
        if (other.job != own.job || other.rank.empty() || recorded.contains(other)) continue;
        return Absence{other.rank, recorded.lower_bound({own.job, ""}) == recorded.find(own)};
    }
    return std::nullopt;
}

}  // namespace pmpi
