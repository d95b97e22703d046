#include "pmpi/names/keeper_link.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "otf2writer/kept_names.hpp"
#include "pmpi/core/guard.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/storage.hpp"
#include "support/orphan.hpp"
#include "support/text.hpp"

namespace pmpi {
namespace {

using otf2writer::NamesFolder;

/// How long after the end of the trace rank 0 may still wait for the keeper.
constexpr std::chrono::milliseconds wait_for_own_files(250);
constexpr std::chrono::milliseconds wait_in_slurm_step(1000);

/// Slurm kills what a step leaves behind.
bool in_slurm_step() {
    return std::getenv("SLURM_STEP_ID") != nullptr;
}

/// A summary stays small: it has the names of its own addresses alone, no source text, and no links to binaries.
bool is_summary(Recorder& recorder) {
    return recorder.storage().mode() == otf2writer::RecordingMode::summary;
}

struct Farewell {
    pid_t process;
    int connection;
    struct stat identity;  // of the connection, which the program may have closed since
    std::chrono::steady_clock::time_point deadline;
    bool waits_for_all;
    std::string held;
};
const Farewell* farewell;

void wait_for_keeper() {
    struct stat now {};
    if (fstat(farewell->connection, &now) != 0 || now.st_ino != farewell->identity.st_ino ||
        now.st_dev != farewell->identity.st_dev)
        return;
    const auto hears = [] {
        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(farewell->deadline - std::chrono::steady_clock::now());
        pollfd connection{farewell->connection, POLLIN, 0};
        char byte = 0;
        return poll(&connection, 1, std::max(0, static_cast<int>(left.count()))) == 1 &&
               recv(farewell->connection, &byte, 1, MSG_DONTWAIT) == 1;
    };
    if (!hears()) return;
    std::error_code ignored;
    std::filesystem::remove_all(farewell->held, ignored);
    if (farewell->waits_for_all) hears();
}

}  // namespace

std::vector<Option> KeeperLink::options() {
    const auto take = [this](std::string_view value) {
        const std::string what = support::lower_case(value);
        const std::optional<bool> on = what == "source" || what == "lines" ? true : support::parse_switch(what);
        if (on) kept_ = !*on ? Kept::nothing : what == "lines" ? Kept::lines : Kept::source;
        return on ? "" : "source, lines or off";
    };
    return {{"names", "WHAT", "what the trace keeps of the program: source (the default), lines or off", take}};
}

void KeeperLink::attach() {
    if (recorder_.rank() != 0 || kept_ == Kept::nothing) return;
    try {
        begun_ = true;
        begin_names(recorder_.directory());
        if (support::adopts_orphans()) throw std::runtime_error("rank 0 is process 1 or a subreaper");
        start_keeper(recorder_.directory(), recorder_.ranks());
    } catch (const std::runtime_error& failure) {
        recorder_.warn(std::string("Names are not kept, so leave the program as it is until it has been analyzed: ") +
                       failure.what());
    }
}

void KeeperLink::start_keeper(const otf2writer::Directory& directory, std::uint32_t ranks) {
    const std::string program = recorder_.installation() + "/lib/mpirecord/mpirecord-keeper";
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        support::throw_errno("cannot start " + program);
    support::Descriptor ours(ends[0]);
    const support::Descriptor theirs(ends[1]);
    errno = support::spawn_orphan(
        {program, directory.path, std::to_string(ranks), std::to_string(getpid()), recorder_.installation(),
         in_slurm_step() ? "all" : "own", std::string(name_of(recorder_.storage().mode())), directory.scratch},
        theirs.get(), otf2writer::keeper_connection);
    if (errno != 0) support::throw_errno("cannot start " + program);
    connection_ = std::move(ours);
}

void KeeperLink::after_end(bool finished) {
    support::Descriptor connection = std::move(connection_);
    if (!begun_ || !finished) return;
    const NamesFolder from{recorder_.directory().journals()}, to{recorder_.directory().locations()};
    if (is_summary(recorder_)) mkdir(to.path.c_str(), 0777);
    rename(from.file().c_str(), to.file().c_str());
    rename(from.held().c_str(), to.held().c_str());
    rmdir(from.path.c_str());
    if (!tell_of_end(std::move(connection), recorder_.directory())) return;
    std::atexit([] {
        if (getpid() == farewell->process) guarded(wait_for_keeper);
    });
}

bool KeeperLink::tell_of_end(support::Descriptor connection, const otf2writer::Directory& directory) {
    const NamesFolder names{directory.locations()};
    const char byte = 0;
    struct stat identity {};
    if (fstat(connection.get(), &identity) != 0 || send(connection.get(), &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL) != 1) {
        rmdir(names.held().c_str());
        return false;
    }
    const auto deadline =
        std::chrono::steady_clock::now() + (in_slurm_step() ? wait_in_slurm_step : wait_for_own_files);
    farewell = new Farewell{getpid(), connection.release(), identity, deadline, in_slurm_step(), names.held()};
    return true;
}

void KeeperLink::begin_names(const otf2writer::Directory& directory) {
    if (kept_ == Kept::nothing) return;
    const NamesFolder folder{directory.journals()};
    otf2writer::begin_names(folder, kept_ == Kept::source && !is_summary(recorder_));
    if (is_summary(recorder_)) rmdir(folder.held().c_str());
}

void KeeperLink::end_for_command(const otf2writer::Directory& directory) {
    try {
        if (kept_ != Kept::nothing) start_keeper(directory, 1);
    } catch (const std::system_error&) {
        // The analyzer adds the names.
    }
    if (tell_of_end(std::move(connection_), directory)) wait_for_keeper();
}

}  // namespace pmpi
