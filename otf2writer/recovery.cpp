#include "otf2writer/recovery.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <system_error>

#include "otf2writer/archive.hpp"
#include "otf2writer/condense.hpp"
#include "otf2writer/definition_log.hpp"
#include "otf2writer/gathering.hpp"
#include "otf2writer/journal.hpp"
#include "otf2writer/kept_names.hpp"
#include "otf2writer/names.hpp"
#include "otf2writer/salvage.hpp"
#include "support/text.hpp"

namespace otf2writer {
namespace {

constexpr const char* staging_prefix = "trace.recovering.";

Directory directory_of(const std::string& path) {
    for (const std::string& anchor : {Directory{}.anchor(), Directory{}.compact_anchor()}) {
        if (path == anchor.substr(1)) return {"."};
        if (path.ends_with(anchor)) return {path.substr(0, path.size() - anchor.size())};
    }
    return {path};
}

/// A writer is alive if it holds its lock. Locks may not reach other nodes, so from there a fresh file counts too.
template <class IsElsewhere>
bool is_alive(const std::string& path, IsElsewhere is_elsewhere) {
    const support::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) return false;
    struct flock lock {};
    lock.l_type = F_RDLCK;
    const bool has_locks = fcntl(file.get(), F_GETLK, &lock) == 0;
    if (has_locks && lock.l_type != F_UNLCK) return true;

    constexpr std::time_t fresh_seconds = 10;
    struct stat status {};
    if (fstat(file.get(), &status) != 0 || std::abs(std::time(nullptr) - status.st_mtime) > fresh_seconds) return false;
    return !has_locks || is_elsewhere();
}

bool is_alive(MirrorReader& mirror) {
    const Mirrored& node = mirror.read();
    if (node.is_last) return false;
    if (mirror.can_reach_station()) return node.station.has(Station::Role::member);
    const auto is_elsewhere = [&] { return !node.boot_id.empty() && node.boot_id != boot_id(); };
    return is_alive(mirror.files().mirror(0), is_elsewhere) || is_alive(mirror.files().mirror(1), is_elsewhere);
}

/// Writes the summary that the journals hold, if any. True if that is the whole recording.
bool recover_summary(const Directory& from, const Directory& to, bool running) {
    const SalvagedSummary summary = salvage_summary(from, running);
    if (summary.bytes.empty()) return false;
    support::Descriptor file = support::open_file(summary.follows_trace ? to.rest() : to.summary(), O_WRONLY | O_CREAT);
    support::write_at(file.get(), summary.bytes.data(), summary.bytes.size(), 0);
    file.close();
    if (!summary.follows_trace) make_directories(to.locations());
    return !summary.follows_trace;
}

/// Writes the archive in `to`, in the recording's own form. Returns what `salvage` does.
std::string rebuild(const Directory& directory, const Directory& to, bool running) {
    const Gathering gathering(directory, to.path + "/gathered.", running);
    if (recover_summary(gathering.journals(), to, running)) return {};
    std::map<Location, Location> origins;
    std::string unread = salvage(gathering.journals(), to, running, &origins);
    gathering.pack(to, origins);
    return unread;
}

void recover_in_place(const Directory& directory) {
    const support::Descriptor turn = support::open_file(directory.journals(), O_RDONLY | O_DIRECTORY);
    const bool alone = flock(turn.get(), LOCK_EX) == 0;
    if (!directory.finished().empty()) return;
    if (alone) remove_starting_with(directory.path, staging_prefix);

    const Scratch staging(directory.path + "/" + staging_prefix);
    const Directory& made = staging.directory();
    // Once there is an anchor, nobody looks at the journals again.
    if (const std::string unread = rebuild(directory, made, false); !unread.empty()) throw std::runtime_error(unread);
    // A link, because the keeper may still be writing.
    const NamesFolder names{directory.journals()}, recovered_names{made.locations()};
    if (link(names.file().c_str(), recovered_names.file().c_str()) != 0) copy_names(names, recovered_names);
    // An interrupted MPI_Finalize or recovery leaves files here. They are made from the journals, as ours are.
    rename(directory.locations().c_str(), (made.path + "/superseded").c_str());
    move_file(made.locations(), directory.locations());
    if (made.finished() == made.summary()) return move_file(made.summary(), directory.summary());
    rename(made.rest().c_str(), directory.rest().c_str());
    if (is_compact_anchor(made.finished())) return move_file(made.compact_anchor(), directory.compact_anchor());
    move_file(made.global_definitions(), directory.global_definitions());
    move_file(made.anchor(), directory.anchor());
}

RecoveredTrace recover_elsewhere(const Directory& directory, const std::string& parent, bool running,
                                 std::string note) {
    auto scratch = std::make_shared<Scratch>((parent.empty() ? temporary_directory() : parent) + "/mpianalyze-");
    rebuild(directory, scratch->directory(), running);
    const NamesFolder names{std::filesystem::absolute(directory.journals())};
    const NamesFolder recovered_names{scratch->directory().locations()};
    copy_names(names, recovered_names);
    std::error_code ignored;
    std::filesystem::create_directory_symlink(names.held(), recovered_names.held(), ignored);
    return {scratch->directory().finished(), std::move(note), scratch};
}

}  // namespace

bool is_running(const Directory& directory, int looks) {
    const std::vector<std::uint32_t> ranks = directory.list_journals().ranks;
    std::vector<MirrorReader> mirrors = MirrorReader::all_in(directory, BlockKind::statuses);
    const auto has_live_log = [&](std::uint32_t rank) {
        const std::string log = directory.definition_log(rank);
        return is_alive(log, [&] { return written_on_another_machine(log); });
    };
    const auto any_alive = [&] {
        return std::ranges::any_of(ranks, has_live_log) ||
               std::ranges::any_of(mirrors, [](MirrorReader& mirror) { return is_alive(mirror); });
    };
    // A launcher can return while the ranks that it has killed are still on their way out.
    while (any_alive()) {
        if (--looks <= 0) return true;
        usleep(50'000);
    }
    return false;
}

bool needs_recovery(const std::string& path) {
    const Directory directory = directory_of(path);
    return directory.finished().empty() && access(directory.journals().c_str(), F_OK) == 0;
}

std::string unfinished_successor(const std::string& path) {
    std::string found;
    for (int count = 1;; ++count) {
        const std::string next = path.substr(0, path.find_last_not_of('/') + 1) + "." + std::to_string(count);
        if (access(next.c_str(), F_OK) != 0) return found;
        if (needs_recovery(next)) found = next;
    }
}

void finish_from_journals(const Directory& directory) {
    recover_in_place(directory);
    std::error_code ignored;
    std::filesystem::remove_all(directory.journals(), ignored);
}

RecoveredTrace recover_aside(const std::string& path, const std::string& scratch_parent) {
    const Directory directory = directory_of(path);
    return recover_elsewhere(directory, scratch_parent, is_running(directory, 1), "recovered a temporary trace");
}

RecoveredTrace recover(const std::string& path, const std::string& scratch_parent) {
    const Directory directory = directory_of(path);
    try {
        if (is_running(directory)) {
            return recover_elsewhere(directory, scratch_parent, true, "the job is still running; this is a snapshot");
        }
        try {
            recover_in_place(directory);
            return {directory.finished(), "recovered " + directory.finished() + " from the job's journals", nullptr};
        } catch (const NothingToSalvage&) {
            throw;
        } catch (const std::runtime_error& failure) {
            return recover_elsewhere(directory, scratch_parent, false,
                                     std::string("recovered a temporary trace (") + failure.what() + ")");
        }
    } catch (const std::runtime_error&) {
        // The job may have finished meanwhile, and removed its journals.
        if (std::string anchor = directory.finished(); !anchor.empty())
            return {anchor, "the job has finished", nullptr};
        throw;
    }
}

}  // namespace otf2writer
