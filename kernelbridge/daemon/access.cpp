#include "kernelbridge/daemon/access.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "kernelbridge/protocol.hpp"
#include "support/text.hpp"

namespace kernelbridge::daemon {
namespace {

using support::Descriptor;

Descriptor proc_directory(const std::string& path) {
    return Descriptor(open(("/proc/" + path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// The start of a file in /proc; empty once its process has gone.
struct ProcFile {
    ProcFile(const Descriptor& directory, const char* name) : text(16384, '\0') {
        const Descriptor file(openat(directory.get(), name, O_RDONLY | O_CLOEXEC));
        struct stat status {};
        const ssize_t size = fstat(file.get(), &status) == 0 ? read(file.get(), text.data(), text.size()) : 0;
        text.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
        owner = status.st_uid;
    }

    /// The words on a line of `status`. The kernel escapes line breaks in the one value that a process can choose.
    std::vector<std::string> values(const std::string& key) const {
        const std::size_t line = text.find("\n" + key + ":");
        if (line == std::string::npos) return {};
        const std::size_t start = line + key.size() + 2;
        return support::split_list(std::string_view(text).substr(start, text.find('\n', start) - start));
    }

    std::vector<std::string> credentials() const {
        std::vector<std::string> all;
        for (const char* key : {"Uid", "Gid", "CapPrm"}) {
            for (std::string& value : values(key)) all.push_back(std::move(value));
        }
        return all;
    }

    std::string text;
    uid_t owner;  // the effective user; root for a process that is not dumpable, as after a setuid program
};

/// From "0100007F:1F90": the address as 32-bit words of this machine, and the port.
std::string endpoint_from_table(const std::string& text) {
    constexpr std::size_t digits = 8;
    std::vector<std::uint32_t> words;
    const std::size_t colon = std::min(text.find(':'), text.size() - 1);
    for (std::size_t start = 0; start + digits <= colon; start += digits) {
        words.push_back(static_cast<std::uint32_t>(std::strtoul(text.substr(start, digits).c_str(), nullptr, 16)));
    }
    const auto port = static_cast<std::uint16_t>(std::strtoul(text.c_str() + colon + 1, nullptr, 16));
    return protocol::endpoint_text(std::as_bytes(std::span(words)), port);
}

}  // namespace

OwnThread::OwnThread(const ucred& client, pid_t id) : user_(client.uid) {
    const std::string tasks = std::to_string(client.pid) + "/task/";
    const auto try_thread = [&](const std::string& name) {
        directory_ = proc_directory(tasks + name);
        const std::vector<std::string> ids = ProcFile(directory_, "status").values("NSpid");
        if (!ids.empty() && ids.back() == std::to_string(id)) id_ = std::stoi(ids.front());
    };
    try_thread(std::to_string(id));
    if (id_ == 0) {
        const std::unique_ptr<DIR, int (*)(DIR*)> threads(opendir(("/proc/" + tasks).c_str()), closedir);
        while (const dirent* entry = threads && id_ == 0 ? readdir(threads.get()) : nullptr) {
            if (entry->d_name[0] != '.') try_thread(entry->d_name);
        }
    }
    if (id_ == 0) throw Refusal("thread " + std::to_string(id) + " is not one of the caller's own");
    credentials_ = ProcFile(directory_, "status").credentials();
    verify();
}

OwnThread::State OwnThread::state() const {
    const ProcFile status(directory_, "status");
    // A thread gives up its memory early in its exit, and from then on its files are root's.
    if (status.values("VmSize").empty()) return State::ended;
    const bool is_clients = status.owner == user_ && status.values("Uid") == std::vector(4, std::to_string(user_));
    return is_clients && status.credentials() == credentials_ ? State::unchanged : State::changed_credentials;
}

void OwnThread::verify() const {
    if (state() == State::unchanged) return;
    throw Refusal("the process has changed its identity or is not dumpable, so its user may not trace it");
}

std::vector<gid_t> prepare_to_see_processes() {
    std::string options;  // of the topmost mount
    const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "re"), endmntent);
    while (const mntent* entry = mounts ? getmntent(mounts.get()) : nullptr) {
        if (std::string_view(entry->mnt_dir) == "/proc") options = std::string(",") + entry->mnt_opts;
    }
    if (options.find(",hidepid=") == std::string::npos) return {};
    // No group is exempt from this mode. The kernels that have it give each mount of /proc options of its own.
    if (options.find(",hidepid=ptraceable") != std::string::npos) {
        if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
            mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) {
            if (geteuid() == 0) support::throw_errno("/proc has hidepid=ptraceable, and no other can be mounted");
        }
        return {};
    }
    constexpr std::string_view key = ",gid=";
    const std::size_t group = options.find(key);
    return {group != std::string::npos ? static_cast<gid_t>(std::stoul(options.substr(group + key.size()))) : 0};
}

bool names_job(std::string_view control_groups, std::string_view job_id) {
    for (const std::string& line : support::split_list(control_groups)) {
        // A user can give any name to a control group below user.slice, so those prove nothing.
        if (line.find("/slurm") == std::string::npos && line.find("slurmstepd.scope/") == std::string::npos) continue;
        if (line.find("/user.slice/") != std::string::npos) continue;
        const std::size_t job = line.find("/job_");
        if (job != std::string::npos && (line + "/").substr(job).starts_with("/job_" + std::string(job_id) + "/"))
            return true;
    }
    return false;
}

std::string step_group(std::string_view control_groups) {
    for (const std::string& line : support::split_list(control_groups)) {
        const std::size_t scope = line.find("slurmstepd.scope/");
        if (!line.starts_with("0::/") || scope == std::string::npos || line.find("/user.slice/") != std::string::npos)
            continue;
        const std::size_t step = line.find('/', line.find('/', scope) + 1);
        if (step != std::string::npos && line.compare(step, 6, "/step_") == 0)
            return line.substr(0, line.find('/', step + 1)).substr(3);
    }
    return {};
}

bool is_in_job(pid_t process, std::string_view job) {
    const std::string_view job_id = job.substr(0, job.find('.'));
    Descriptor directory = proc_directory(std::to_string(process));
    const std::string control_groups = ProcFile(directory, "cgroup").text;
    if (names_job(control_groups, job_id)) return true;

    const auto runs_the_job = [title = "slurmstepd: [" + std::string(job_id) + "."](const Descriptor& other) {
        // Any process can take that title, so it counts only if the real user is root.
        const std::vector<std::string> users = ProcFile(other, "status").values("Uid");
        return !users.empty() && users.front() == "0" && ProcFile(other, "cmdline").text.starts_with(title);
    };
    // Since Slurm 26.05 the group's name does not hold the job's id, but the step's slurmstepd is in it.
    if (const std::string step = step_group(control_groups); !step.empty()) {
        const std::string members = support::read_if_present("/sys/fs/cgroup" + step + "/slurm/cgroup.procs");
        for (const std::string& member : support::split_list(members)) {
            if (runs_the_job(proc_directory(member))) return true;
        }
    }

    constexpr int most_ancestors = 64;
    for (int count = 0; count < most_ancestors; ++count) {
        const std::vector<std::string> parent = ProcFile(directory, "status").values("PPid");
        if (parent.empty()) break;
        if (runs_the_job(directory)) return true;
        directory = proc_directory(parent.front());
    }
    return false;
}

std::set<std::string> tcp_streams_of(const ucred& client) {
    constexpr std::size_t user_field = 7;
    std::set<std::string> streams;
    for (const char* table : {"/net/tcp", "/net/tcp6"}) {
        // It is missing if the process has ended, or there is no IPv6.
        const std::string text = support::read_if_present("/proc/" + std::to_string(client.pid) + table);
        for (std::size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
            const auto fields = support::split_list(std::string_view(text).substr(start, end - start));
            if (fields.size() <= user_field || fields[user_field] != std::to_string(client.uid)) continue;
            streams.insert(endpoint_from_table(fields[1]) + ">" + endpoint_from_table(fields[2]));
        }
    }
    return streams;
}

ProcessInfo look_up(pid_t process) {
    // The fields are "PID (NAME) STATE PARENT GROUP SESSION TERMINAL FOREGROUND FLAGS ...".
    constexpr std::size_t flags_field = 6;
    constexpr unsigned long kernel_thread = 0x00200000;
    const ProcFile stat(proc_directory(std::to_string(process)), "stat");
    const std::size_t open = stat.text.find('(');
    const std::size_t close = stat.text.rfind(')');
    if (close == std::string::npos || open > close) return {};
    const std::vector<std::string> fields = support::split_list(std::string_view(stat.text).substr(close + 1));
    if (fields.size() <= flags_field) return {};
    return {true, (std::stoul(fields[flags_field]) & kernel_thread) != 0, stat.owner,
            stat.text.substr(open + 1, close - open - 1)};
}

}  // namespace kernelbridge::daemon
