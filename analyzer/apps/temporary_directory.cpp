// A small child process removes the directory once its pipe from this one closes.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "analyzer/apps/session.hpp"
#include "support/file.hpp"

namespace analyzer::cli {

std::shared_ptr<const std::string> make_temporary_directory(const std::string& parent) {
    std::string path = parent + "/mpianalyze-XXXXXX";
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return nullptr;
    const support::Descriptor read_end(ends[0]);
    support::Descriptor write_end(ends[1]);
    if (!mkdtemp(path.data())) return nullptr;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, read_end.get(), STDIN_FILENO);
    // In a process group of its own, it is spared the signals that end this one.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const std::array<const char*, 6> words{"sh", "-c",         "read -r _; command -p rm -rf -- \"$1\"",
                                           "sh", path.c_str(), nullptr};
    pid_t remover = 0;
    const int error =
        posix_spawn(&remover, "/bin/sh", &actions, &attributes, const_cast<char* const*>(words.data()), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
        rmdir(path.c_str());
        return nullptr;
    }
    const auto remove = [pipe = write_end.release(), remover](const std::string* owned) {
        close(pipe);
        waitpid(remover, nullptr, 0);
        delete owned;
    };
    return {new std::string(std::move(path)), remove};
}

}  // namespace analyzer::cli
