#include "analyzer/apps/watch/follower.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <thread>

#include "otf2writer/recovery.hpp"
#include "otf2writer/salvage.hpp"

namespace analyzer::watch {
namespace {

using otf2writer::Ending;
using otf2writer::Status;

/// They mostly wait for a file server.
constexpr std::size_t reading_threads = 16;
constexpr std::size_t ranks_per_task = 64;
constexpr std::uint64_t largest_status = 1 << 20;

// In seconds.
constexpr double grace = 2;  // past a rank's own interval, before it counts as silent
constexpr double delay_of_mirror = 0.5;
constexpr double longest_start = 3;     // from the first sight of the job to a rank's first status
constexpr double longest_finish = 120;  // of writing the trace, during which nothing is published
constexpr double longest_silence = 15;  // of all ranks, before the job is taken for gone

double seconds_between(Clock::time_point begin, Clock::time_point end) {
    return std::chrono::duration<double>(end - begin).count();
}

/// Opening a directory also makes NFS forget which names it has found missing there.
bool open_directory(const std::string& path) {
    const support::Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!directory && errno != ENOENT && errno != ESTALE) support::throw_errno("cannot watch " + path);
    return static_cast<bool>(directory);
}

void refresh_parent(const std::string& path) {
    std::error_code ignored;
    const std::filesystem::path parent = std::filesystem::absolute(path, ignored).parent_path();
    const support::Descriptor opened(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::string directory_of(std::string path) {
    const std::string anchor = otf2writer::Directory{}.anchor();
    if (path == anchor.substr(1)) return ".";
    if (path.ends_with(anchor)) path.resize(path.size() - anchor.size());
    while (path.size() > 1 && path.back() == '/') path.pop_back();
    return path;
}

}  // namespace

Follower::Follower(std::string path)
    : directory_{directory_of(std::move(path))},
      boot_id_(otf2writer::boot_id()),
      readers_(reading_threads),
      job_{directory_.path} {}

void Follower::read_mirrors() {
    auto known = std::exchange(mirrors_, {});
    std::vector<otf2writer::MirrorReader*> all;
    for (auto& found : otf2writer::MirrorReader::all_in(directory_, otf2writer::BlockKind::statuses)) {
        const otf2writer::NodeKey node = found.files().node;
        all.push_back(&mirrors_.emplace(node, std::move(known.contains(node) ? known.at(node) : found)).first->second);
    }
    readers_.parallel(all.size(), [&](std::size_t at) {
        try {
            all[at]->read();
        } catch (const std::system_error&) {
            // Its ranks fall silent, or the job has finished.
        }
    });
    mirror_of_rank_.clear();
    for (const otf2writer::MirrorReader* mirror : all) {
        for (const auto& file : mirror->contents().files)
            mirror_of_rank_[std::strtoul(file.first.c_str(), nullptr, 10)] = mirror;
    }
}

const otf2writer::MirrorReader* Follower::mirror_of(std::uint32_t rank) const {
    const auto found = mirror_of_rank_.find(rank);
    return found != mirror_of_rank_.end() ? found->second : nullptr;
}

std::vector<std::uint32_t> Follower::ranks_with(std::string_view extension, std::size_t most) const {
    std::vector<std::uint32_t> ranks;
    for (const auto& [rank, mirror] : mirror_of_rank_) {
        if (ranks.size() < most && mirror->contents().files.contains(std::to_string(rank) + std::string(extension)))
            ranks.push_back(rank);
    }
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory_.journals(), error), end;
         !error && entry != end && ranks.size() < most; entry.increment(error)) {
        if (entry->path().extension() == extension)
            ranks.push_back(std::strtoul(entry->path().stem().c_str(), nullptr, 10));
    }
    return ranks;
}

std::string Follower::status_bytes(std::uint32_t rank) const {
    if (const otf2writer::MirrorReader* mirror = mirror_of(rank)) {
        const auto found = mirror->contents().files.find(std::to_string(rank) + ".status");
        if (found != mirror->contents().files.end()) return found->second;
    }
    const support::Descriptor file = support::open_file(directory_.status(rank), O_RDONLY | O_NONBLOCK);
    std::string bytes(std::min(support::file_size(file.get()), largest_status), '\0');
    bytes.resize(support::read_at(file.get(), bytes.data(), bytes.size(), 0));
    return bytes;
}

Status Follower::read_status(std::uint32_t rank) const {
    for (int attempt = 0;; ++attempt) {
        try {
            Status status = otf2writer::parse_status(status_bytes(rank));
            if (status.rank != rank) throw std::runtime_error("its status is that of another rank");
            return status;
        } catch (const otf2writer::TornStatus&) {
            if (attempt == 2) throw;
            std::this_thread::yield();
        }
    }
}

/// Learns the number of ranks from any one of them.
bool Follower::discover(Clock::time_point now) {
    constexpr std::size_t most_tried = 64;
    job_.alerts.clear();
    for (const std::uint32_t rank : ranks_with(".status", most_tried)) {
        try {
            job_.ranks.resize(read_status(rank).ranks);
            tracks_.assign(job_.ranks.size(), {now});
            return true;
        } catch (const std::runtime_error& error) {
            job_.alerts = {{"unreadable", {RankId{rank}}, "Rank " + std::to_string(rank) + ": " + error.what() + "."}};
        }
    }
    return false;
}

void Follower::read_rank(RankId id, Clock::time_point now) {
    RankView& rank = job_.ranks[id];
    Track& track = tracks_[id];
    track.was_read = false;
    rank.problem.clear();
    try {
        Status status = read_status(number(id));
        if (status.ranks != job_.ranks.size()) throw std::runtime_error("its status is that of another job");
        track.was_read = true;
        if (!rank.status || rank.status->sequence != status.sequence) {
            rank.confirmed = rank.status || now != track.changed;
            rank.status = std::move(status);
            track = {now, true};
        }
    } catch (const std::system_error& error) {
        if (error.code() != std::errc::no_such_file_or_directory) rank.problem = error.what();
    } catch (const std::runtime_error& error) {
        rank.problem = error.what();
    }
    rank.age = seconds_between(track.changed, now);
    rank.state = state_of(id);
}

/// A rank holds a lock on its definitions for as long as it lives. Only its own kernel is sure to know of that.
Follower::Lock Follower::lock_of(RankId id) const {
    otf2writer::Directory place = directory_;
    if (const otf2writer::MirrorReader* mirror = mirror_of(number(id))) {
        if (mirror->contents().is_last) return Lock::free;
        place.scratch = mirror->contents().station.path;
    }
    const support::Descriptor file(open(place.definition_log(number(id)).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct flock lock {};
    lock.l_type = F_RDLCK;
    if (!file || fcntl(file.get(), F_GETLK, &lock) != 0) return Lock::unknown;
    return lock.l_type == F_UNLCK ? Lock::free : Lock::held;
}

RankState Follower::state_of(RankId id) {
    const RankView& rank = job_.ranks[id];
    if (!rank.status) return rank.age < longest_start ? RankState::starting : RankState::silent;
    const Status& status = *rank.status;
    const double overdue = rank.age - seconds_of(status.interval) - (mirror_of(number(id)) ? delay_of_mirror : 0);
    const RankState alive = status.ending == Ending::finalized ? RankState::finishing : RankState::running;
    // Not at once: a program may still call MPI_Finalize after exit, and a file system may grant no locks.
    if (overdue <= 0) return alive;
    if (status.ending == Ending::aborted) return RankState::aborted;
    if (status.ending == Ending::exited) return RankState::exited;
    Lock& lock = tracks_[id].lock;
    if (lock != Lock::free && !boot_id_.empty() && status.boot_id == boot_id_) lock = lock_of(id);
    if (lock == Lock::free && (overdue > grace || rank.problem.empty())) return RankState::dead;
    return overdue > (alive == RankState::finishing ? longest_finish : grace) ? RankState::silent : alive;
}

JobState Follower::follow_ranks(Clock::time_point now, bool has_trace) {
    if (!job_.ranks.empty() || discover(now)) {
        const std::size_t count = job_.ranks.size();
        readers_.parallel((count + ranks_per_task - 1) / ranks_per_task, [&](std::size_t task) {
            for (std::size_t at = task * ranks_per_task; at < std::min(count, (task + 1) * ranks_per_task); ++at)
                read_rank(static_cast<RankId>(at), now);
        });
        job_.alerts.clear();
        if (std::ranges::none_of(tracks_, [](const Track& track) { return track.was_read; }) &&
            std::ranges::all_of(job_.ranks, [](const RankView& rank) {
                return rank.problem.empty() ? rank.state != RankState::finishing : !rank.is_running();
            })) {
            job_.ranks.clear();  // they are gone, or another job's have taken their place
        }
    }
    if (job_.ranks.empty()) {
        if (seconds_between(*journals_seen_, now) < longest_start) return JobState::starting;
        return has_trace ? JobState::ended : JobState::unpublished;
    }
    bool any_silent = false;
    for (const RankView& rank : job_.ranks) {
        if (rank.state < RankState::silent) return JobState::running;
        any_silent |= rank.state == RankState::silent && rank.status;
    }
    return any_silent && !has_trace ? JobState::silent : JobState::ended;
}

Job& Follower::look(Clock::time_point now) {
    refresh_parent(directory_.path);
    // The anchor is made before the journals are removed, so it is looked for last.
    const bool has_journals = open_directory(directory_.path) && open_directory(directory_.journals());
    read_mirrors();
    const bool has_trace = !directory_.finished().empty();
    if (!has_journals || (has_trace && ranks_with(".defs", 1).empty())) {
        job_ = {directory_.path, has_trace ? JobState::finished : JobState::absent};
        journals_seen_.reset();
    } else {
        if (!journals_seen_) journals_seen_ = now;
        job_.state = follow_ranks(now, has_trace);
    }
    job_.successor = job_.state > JobState::running ? otf2writer::unfinished_successor(directory_.path) : "";
    return job_;
}

bool Follower::is_settled() const {
    return job_.state != JobState::starting && std::ranges::all_of(job_.ranks, [](const RankView& rank) {
               return rank.confirmed || rank.state >= RankState::silent;
           });
}

bool Follower::is_over() const {
    if (job_.state != JobState::silent) return job_.state > JobState::silent;
    return std::ranges::none_of(tracks_, [](const Track& track) { return track.lock == Lock::held; }) &&
           std::ranges::all_of(job_.ranks, [](const RankView& rank) { return rank.age > longest_silence; });
}

}  // namespace analyzer::watch
