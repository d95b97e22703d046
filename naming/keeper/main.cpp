// mpirecord-keeper DIRECTORY RANKS PID PREFIX (own | all) [MODE [SCRATCH]]
//
// Keeps a recording's names. Rank 0, whose process is PID, starts it, and sends a byte when the trace is finished. The
// keeper answers with a byte when the user's own files are done, and hangs up when all are. The fifth argument says
// which of the two the rank waits for. Once the rank is gone, the keeper only appends to its file, so it is never in
// the way of somebody who copies or removes the directory. With a SCRATCH, it follows only its own node's ranks, there.
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <future>

#include "naming/keeper/holdings.hpp"
#include "naming/keeper/strings.hpp"
#include "otf2writer/kept_names.hpp"
#include "support/orphan.hpp"

namespace naming {
namespace {

using otf2writer::keeper_connection;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds shortest_interval(1000);
constexpr std::chrono::milliseconds longest_interval(30'000);
/// Between those two, the interval is this part of the time that the job has run.
constexpr int intervals_per_run = 10;
/// A shorter job is spared the cost of unpacking the system's debug files.
constexpr std::chrono::seconds system_files_after(120);
/// So that the load on the file system does not grow with the job.
constexpr std::size_t logs_per_look = 32, logs_after_kill = 256;
/// While the job runs, the node's memory is the job's.
constexpr std::uint64_t most_memory_beside_job = 256 << 20;
constexpr int lowest_priority = 19;

struct Job {
    otf2writer::Directory directory;
    std::uint32_t ranks;
    pid_t first_rank;
    std::string prefix;
    bool waits_for_all;
    bool is_summary;  // which keeps few of the addresses in the journals
};

/// Undoes what it has from the rank, and becomes the first that the kernel kills for lack of memory.
void leave_rank() {
    support::leave_parent(keeper_connection);
    std::ofstream("/proc/self/oom_score_adj") << "1000";
}

std::uint64_t private_memory() {
    std::uint64_t size = 0, resident = 0, shared = 0;
    std::ifstream("/proc/self/statm") >> size >> resident >> shared;
    return (resident - shared) * sysconf(_SC_PAGESIZE);
}

/// A short job may have finished, and moved it, before this process runs.
support::Descriptor open_in(const Job& job, std::string (otf2writer::NamesFolder::*path)() const, int flags) {
    for (const otf2writer::NamesFolder& folder :
         {otf2writer::NamesFolder{job.directory.journals()}, otf2writer::NamesFolder{job.directory.locations()}}) {
        if (support::Descriptor file(open((folder.*path)().c_str(), flags | O_CLOEXEC)); file) return file;
    }
    return {};
}

bool has_news(std::chrono::milliseconds patience) {
    pollfd connection{keeper_connection, POLLIN, 0};
    return poll(&connection, 1, static_cast<int>(patience.count())) > 0;
}

bool is_removed(int file) {
    struct stat status {};
    return fstat(file, &status) != 0 || status.st_nlink == 0;
}

/// Works with the CPU time that nothing else wants, until the job ends. A thread cannot get its priority back, so this
/// runs on one of its own. False if it takes too much memory.
bool keep_when_idle(Keeper& keeper, Progress which) {
    const sched_param idle{};
    sched_setscheduler(0, SCHED_IDLE, &idle);
    bool fits = true;
    Clock::time_point checked;
    keeper.keep(which, [&] {
        if (Clock::now() - checked < std::chrono::milliseconds(1)) return false;
        fits = fits && private_memory() <= most_memory_beside_job;
        if (!fits || has_news({})) return true;
        checked = Clock::now();
        return false;
    });
    if (!fits) keeper.close_binaries();
    return fits;
}

/// Names addresses as they appear, until the job ends. What a rank writes too is read at full priority: a thread that
/// starves while it has a lock of the kernel's would hold up the rank.
void follow(const Job& job, int file, Holdings& holdings, JournalStrings& journals, Keeper& keeper) {
    const Clock::time_point start = Clock::now();
    const auto age = [&] { return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start); };
    bool fits = true;
    while (!has_news(std::clamp(age() / intervals_per_run, shortest_interval, longest_interval)) &&
           kill(job.first_rank, 0) == 0 && (!job.directory.scratch.empty() || !is_removed(file))) {
        holdings.follow(job.first_rank);
        if (!fits || job.is_summary) continue;
        journals.note(logs_per_look, keeper);
        const Progress which = age() < system_files_after ? Progress::users_own : Progress::all;
        if (keeper.has_work(which))
            fits = std::async(std::launch::async, keep_when_idle, std::ref(keeper), which).get();
    }
}

void keep_names(const Job& job) {
    Holdings holdings(open_in(job, &otf2writer::NamesFolder::held, O_DIRECTORY), job.prefix + "/lib/mpirecord/");
    holdings.follow(job.first_rank);
    support::Descriptor file = open_in(job, &otf2writer::NamesFolder::file, O_RDWR);
    if (!file) return;
    flock(file.get(), LOCK_EX);
    KeptNames kept = KeptNames::parse(support::read_file("/proc/self/fd/" + std::to_string(file.get())));
    if (kept.valid_bytes == 0) return;
    Keeper keeper(file.get(), std::move(kept), [&](const std::string& path) { return holdings.other_paths(path); });
    JournalStrings journals(job.directory, job.ranks);
    follow(job, file.get(), holdings, journals, keeper);
    if (is_removed(file.get())) return;

    char byte = 0;
    if (recv(keeper_connection, &byte, 1, MSG_DONTWAIT) != 1) {
        // The analyzer adds what is only in other logs, or comes from ranks that outlive the first.
        journals.note(logs_after_kill, keeper);
        for (const Progress which : {Progress::users_own, Progress::all}) keeper.keep(which, [] { return false; });
        return;
    }
    holdings.follow(job.first_rank);
    if (!(job.is_summary ? note_summary_strings : note_trace_strings)(job.directory, keeper)) return;
    keeper.finish(Progress::users_own);
    send(keeper_connection, &byte, 1, MSG_NOSIGNAL);
    if (!job.waits_for_all) setpriority(PRIO_PROCESS, 0, lowest_priority);
    if (!is_removed(file.get())) keeper.finish(Progress::all);
}

}  // namespace
}  // namespace naming

int main(int argc, char** argv) {
    if (argc < 6 || argc > 8) {
        std::fputs("This program is run by mpirecord.\n", stderr);
        return 2;
    }
    try {
        naming::leave_rank();
        naming::keep_names({{argv[1], argc > 7 ? argv[7] : ""},
                            static_cast<std::uint32_t>(std::stoul(argv[2])),
                            std::stoi(argv[3]),
                            argv[4],
                            std::string_view(argv[5]) == "all",
                            argc > 6 && argv[6] == name_of(otf2writer::RecordingMode::summary)});
        return 0;
    } catch (const std::exception&) {
        return 1;  // nobody listens; the analyzer adds what is lacking
    }
}
