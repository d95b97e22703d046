#include "otf2writer/station.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>

namespace otf2writer {
namespace {

// Names that start with a dot are not mirrored.
constexpr const char* sign_file = "/.sign";
constexpr const char* roles_file = "/.roles";

struct flock lock_for(Station::Role role, short type) {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = static_cast<off_t>(role);
    lock.l_len = 1;
    return lock;
}

}  // namespace

std::optional<Station::Sign> Station::sign() const {
    const std::string text = support::read_if_present(path + sign_file);
    std::uint64_t node = 0;
    const char* const end = std::from_chars(text.data(), text.data() + text.size(), node).ptr;
    if (*end != ' ') return std::nullopt;
    return Sign{NodeKey{node}, end + 1};
}

void Station::put_up(const Sign& sign) const {
    write_whole_file(path + sign_file, std::to_string(static_cast<std::uint64_t>(sign.node)) + " " + sign.output);
}

Station::Gate::Gate(const Station& station)
    : folder_(open(station.path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) {
    const auto is_ours = [&] {
        struct stat status {};
        return fstat(folder_.get(), &status) == 0 && status.st_nlink > 0 && status.st_uid == geteuid() &&
               (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
    };
    while (is_ours() && flock(folder_.get(), LOCK_EX) != 0 && errno == EINTR) continue;
    if (!is_ours()) folder_ = {};
}

/// A child that was forked meanwhile would keep the lock.
Station::Gate::~Gate() {
    if (folder_) flock(folder_.get(), LOCK_UN);
}

support::Descriptor Station::take(Role role) const {
    support::Descriptor file = support::open_file(path + roles_file, O_RDWR | O_CREAT);
    struct flock lock = lock_for(role, F_RDLCK);
    if (fcntl(file.get(), F_SETLK, &lock) != 0) support::throw_errno("cannot lock a file in " + path);
    return file;
}

bool Station::has(Role role) const {
    return has(role, support::Descriptor(open((path + roles_file).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
}

bool Station::has(Role role, const support::Descriptor& own) {
    struct flock lock = lock_for(role, F_WRLCK);
    return fcntl(own.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void Station::remove() const {
    // Processes may still be removing their own files, which makes a pass fail.
    constexpr int most_passes = 1000;
    std::error_code error;
    for (int pass = 0; pass < most_passes; ++pass) {
        std::filesystem::remove_all(path, error);
        if (error != std::errc::no_such_file_or_directory) return;
    }
}

}  // namespace otf2writer
