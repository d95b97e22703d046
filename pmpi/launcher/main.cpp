// The mpirecord command: turns options into variables, preloads the recorder, and becomes the program.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>

#include "pmpi/base/start_notice.hpp"
#include "pmpi/base/write_signals.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/job/call_classes.hpp"
#include "pmpi/launcher/watcher.hpp"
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

std::string installation() {
    std::error_code ignored;
    return fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
}

void print_check(Recorder& recorder) {
    recorder.configure(environ);
    for (const auto& source : recorder.sources()) std::fputs(source->check().c_str(), stdout);
}

void print_help(std::span<const Option> options) {
    std::puts(
        "usage: mpirun -n N mpirecord [OPTION...] PROGRAM [ARGUMENT...]\n\n"
        "Records an unmodified MPI program. Read the result with mpianalyze.\n");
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
    for (; *words != nullptr && **words == '-'; ++words) {
        std::string word = *words;
        if (word == "--") return words + 1;
        if (word.starts_with("-o") && !word.starts_with("-output") && word.size() > 2 && word[2] != '=') {
            word.insert(2, "=");
        }
        const std::string typed = word.substr(0, word.find('='));
        std::string name = support::lower_case(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())));
        std::replace(name.begin(), name.end(), '_', '-');
        if (name == "help" || name == "h" || name == "version" || name == "check") {
            if (name == "version") std::puts("mpirecord " MPIANALYZE_VERSION);
            if (name == "check") print_check(recorder);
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
    return words;
}

void prepend(const char* variable, const std::string& item) {
    const char* before = std::getenv(variable);
    setenv(variable, (before == nullptr || *before == '\0' ? item : item + ":" + before).c_str(), 1);
}

bool preload_recorder() {
    std::error_code error;
    const fs::path library = installation() + "/lib/libmpirecord.so";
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

}  // namespace
}  // namespace pmpi

int main(int /*count*/, char** arguments) {
    using namespace pmpi;
    Recorder recorder(installation(), all_sources);
    char** program = take_options(recorder, arguments + 1);
    if (*program == nullptr) fail(wrong_usage, "no program to record. Usage: mpirun -n N mpirecord [-o DIR] PROGRAM");
    const std::string path = find_runnable(*program);
    recorder.configure(environ);
    for (const auto& source : recorder.sources()) {
        if (const std::string notice = source->prepare_launch(path); !notice.empty()) complain(notice);
    }
    if (preload_recorder() && is_first_rank()) watch_for_missing_mpi(*program);
    execvp(*program, program);
    if (errno == ENOENT) execv(*program, program);
    const std::string reason = std::strerror(errno);
    send_start_notice();
    fail(cannot_run, "cannot run " + std::string(*program) + ": " + reason + ".");
}
