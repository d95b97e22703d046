// The mpirecord command: turns options into variables, preloads the recorder, and becomes the program.
#include <poll.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <map>

#include "pmpi/base/site.hpp"
#include "pmpi/base/start_notice.hpp"
#include "pmpi/base/write_signals.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/job/call_classes.hpp"
#include "pmpi/launcher/processes.hpp"
#include "pmpi/processes/processes.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

namespace fs = std::filesystem;

constexpr int wrong_usage = 2;
constexpr int cannot_run = 126;
constexpr int not_found = 127;

void complain(const std::string& sentence) {
    const NoWriteSignals silent;
    if (is_first_rank()) std::fprintf(stderr, "mpirecord: %s\n", support::printable(sentence).c_str());
}

[[noreturn]] void fail(int status, const std::string& sentence) {
    complain(sentence);
    // A launcher ends all ranks when one fails, and the one that speaks must get there first.
    if (!is_first_rank()) sleep(1);
    std::exit(status);
}

void print_check(Recorder& recorder) {
    recorder.configure(environ);
    for (const auto& source : recorder.sources()) std::fputs(source->check().c_str(), stdout);
}

void print_help(std::span<const Option> options) {
    std::puts(
        "usage: mpirun -n N mpirecord [OPTION...] PROGRAM [ARGUMENT...]\n"
        "       mpirecord --processes [OPTION...] COMMAND [ARGUMENT...]\n\n"
        "Records an unmodified MPI program, or all processes of a command. Read the result with mpianalyze.\n");
    for (const Option& option : options) {
        const std::string usage = std::string(option.name) + " " + std::string(option.value);
        std::printf("  --%-20s%s\n", usage.c_str(), std::string(option.help).c_str());
    }
    std::printf("  --%-20s%s\n  --help, --version\n\n", "check", "what can be recorded here, and how to get the rest");
    std::printf(
        "Each option is also a variable: --papi is MPIRECORD_PAPI, --openmp is MPIRECORD_OPENMP=1.\nClasses of MPI "
        "calls:");
    for (const std::string_view name : call_classes) std::printf(" %s", std::string(name).c_str());
    std::puts("");
}

const Option& find_option(std::span<const Option> options, const std::string& name, const std::string& as_typed) {
    std::vector<std::string_view> names{"check", "help", "version"};
    for (const Option& option : options) {
        if (option.name == name) return option;
        names.push_back(option.name);
    }
    fail(wrong_usage, "unknown option " + as_typed + "." + support::suggestion(name, names, " The nearest is --", ";") +
                          " --help lists them all.");
}

/// Sets a variable for each option, and returns the program's words. This runs once for each rank, and takes the same
/// spellings as the variables, so it does without Boost.Program_options.
char** take_options(Recorder& recorder, char** words) {
    const std::vector<Option> options = recorder.options();
    std::map<std::string_view, std::string> lists;
    bool checks = false;
    for (; *words != nullptr && **words == '-'; ++words) {
        std::string word = *words;
        if (word == "--" && !checks) return words + 1;
        if (word == "--") break;
        if (word.starts_with("-o") && !word.starts_with("-output") && word.size() > 2 && word[2] != '=') {
            word.insert(2, "=");
        }
        const std::string typed = word.substr(0, word.find('='));
        std::string name = support::lower_case(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())));
        std::replace(name.begin(), name.end(), '_', '-');
        if (name == "check") {
            checks = true;
            continue;
        }
        if (name == "help" || name == "h" || name == "version") {
            if (name == "version") std::puts("mpirecord " MPIANALYZE_VERSION);
            if (name[0] == 'h') print_help(options);
            std::exit(0);
        }
        const Option& option = find_option(options, name == "o" ? "output" : name, typed);
        if (typed == word && option.value.empty()) word += "=1";
        if (typed == word && words[1] == nullptr)
            fail(wrong_usage, typed + " needs " + std::string(option.value) + ".");
        std::string value = typed == word ? *++words : word.substr(typed.size() + 1);
        // The shell splits "--kernel sched, faults" in two.
        while (option.name != "output" && value.ends_with(',') && words[1] != nullptr && words[2] != nullptr) {
            value += *++words;
        }
        if (option.make_absolute != nullptr) value = option.make_absolute(value);
        if (option.repeats) {
            std::string& list = lists[option.name];
            value = list.append(list.empty() ? "" : ",").append(value);
        }
        setenv(option.variable().c_str(), value.c_str(), 1);
    }
    if (!checks) return words;
    print_check(recorder);
    std::exit(0);
}

void prepend(const char* variable, const std::string& item) {
    const char* before = std::getenv(variable);
    setenv(variable, (before == nullptr || *before == '\0' ? item : item + ":" + before).c_str(), 1);
}

bool preload_recorder() {
    std::error_code error;
    const fs::path library = support::installation() + "/lib/libmpirecord.so";
    if (!fs::exists(library, error)) {
        complain("no trace: " + library.string() + " is missing; install mpianalyze again. The job goes on.");
        return false;
    }
    // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
    const bool has_space = library.string().find(' ') != std::string::npos;
    if (has_space) prepend("LD_LIBRARY_PATH", library.parent_path());
    prepend("LD_PRELOAD", has_space ? library.filename() : library);
    // A program built with AddressSanitizer otherwise refuses to start behind a preloaded library.
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    return true;
}

/// Looks for the program as execvp will, since after the watcher has started there would be two messages.
std::string find_runnable(const std::string& program) {
    const auto runnable = [](const std::string& path) {
        std::error_code ignored;
        return access(path.c_str(), X_OK) == 0 && !fs::is_directory(path, ignored);
    };
    if (program.find('/') != std::string::npos) {
        if (runnable(program)) return program;
        const bool exists = access(program.c_str(), F_OK) == 0;
        fail(exists ? cannot_run : not_found,
             "cannot run " + program + (exists ? ": it is not an executable file." : ": there is no such file."));
    }
    const char* search = std::getenv("PATH");
    // mpirun also looks in the working directory, so users leave out the "./".
    const std::string path = std::string(search != nullptr ? search : "/usr/bin:/bin") + ":.:";
    for (std::size_t at = 0, end = 0; (end = path.find(':', at)) != std::string::npos; at = end + 1) {
        std::string candidate = (end == at ? "." : path.substr(at, end - at)) + "/" + program;
        if (runnable(candidate)) return candidate;
    }
    fail(not_found, "cannot run " + program + ": it is not on the PATH.");
}

/// Returns whether the notice came before the process ended. Without pidfd (before Linux 5.3) it looks ten times a
/// second.
bool wait_for_notice(int notices, int pidfd, pid_t process) {
    for (;;) {
        std::array<pollfd, 2> watched{{{notices, POLLIN, 0}, {pidfd, POLLIN, 0}}};
        poll(watched.data(), watched.size(), pidfd >= 0 ? -1 : 100);
        const bool ended = watched[1].revents != 0 || (pidfd < 0 && kill(process, 0) != 0);
        if (poll(watched.data(), 1, 0) > 0) return true;
        if (ended) return false;
    }
}

/// Starts a detached process that explains the missing trace if this process ends before it, or any process that it
/// starts, has reached MPI. The recorder cannot say so itself: the program may be static, or may end with _exit.
/// The watcher ends as soon as MPI starts. If it cannot be started, the program runs without it.
void watch_for_missing_mpi(const std::string& program) {
    std::uint64_t random = 0;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random) return;
    const std::string name = "mpirecord-" + std::to_string(random);
    const sockaddr_un address = start_notice_address(name.c_str());
    const support::Descriptor notices(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (bind(notices.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return;
    const pid_t process = getpid();
    const support::Descriptor pidfd(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));

    // Forked twice, so that the program has no child that it did not start.
    const pid_t child = fork();
    if (child != 0) {
        if (child > 0) waitpid(child, nullptr, 0);
        setenv(start_notice_variable, name.c_str(), 1);
        return;
    }
    if (fork() != 0) _exit(0);
    constexpr int inherited_descriptors = 1024;
    for (int fd = 0; fd < inherited_descriptors; ++fd) {
        if (fd != STDERR_FILENO && fd != notices.get() && fd != pidfd.get()) close(fd);
    }
    if (!wait_for_notice(notices.get(), pidfd.get(), process)) {
        dprintf(STDERR_FILENO,
                "mpirecord: no trace: %s ended without calling MPI_Init on this node, or has MPI linked statically. "
                "--processes records a program without MPI.\n",
                support::printable(program).c_str());
    }
    _exit(0);
}

[[noreturn]] void become(char** program) {
    execvp(*program, program);
    if (errno == ENOENT) execv(*program, program);
    const std::string reason = std::strerror(errno);
    send_start_notice();
    fail(cannot_run, "cannot run " + std::string(*program) + ": " + reason + ".");
}

}  // namespace
}  // namespace pmpi

int main(int /*count*/, char** arguments) {
    using namespace pmpi;
    unsetenv(site_summary_variable);  // whoever runs this command wants a recording of their own
    Recorder recorder(support::installation(), all_sources);
    char** program = take_options(recorder, arguments + 1);
    if (*program == nullptr) fail(wrong_usage, "no program to record. Usage: mpirun -n N mpirecord [-o DIR] PROGRAM");
    const std::string path = find_runnable(*program);
    recorder.configure(environ);
    for (const auto& source : recorder.sources()) {
        if (const std::string notice = source->prepare_launch(path); !notice.empty()) complain(notice);
    }
    if (!preload_recorder()) become(program);
    if (recorder.source<Processes>().wanted()) {
        record_processes(recorder, *program, [&] { become(program); });
    } else if (is_first_rank()) {
        watch_for_missing_mpi(*program);
    }
    become(program);
}
