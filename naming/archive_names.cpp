#include "naming/archive_names.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <thread>

#include "naming/keeper.hpp"
#include "otf2writer/kept_names.hpp"

namespace naming {
namespace {

using otf2writer::NamesFolder;

/// After this, a keeper is taken to be stuck.
constexpr std::chrono::seconds longest_wait(120);
constexpr std::chrono::milliseconds first_pause(5);
constexpr std::chrono::milliseconds longest_pause(500);

/// Not mapped, since the file shrinks when a keeper drops a record that is cut short.
KeptNames read_names(int file) {
    struct stat status {};
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return {};
    try {
        std::string bytes(status.st_size, '\0');
        bytes.resize(support::read_at(file, bytes.data(), bytes.size(), 0));
        return KeptNames::parse(bytes);
    } catch (const std::system_error&) {
        return {};
    }
}

/// Whether it is this process's turn. It is on a file system without locks.
bool take_turn(int file, const std::function<void()>& waiting) {
    const auto deadline = std::chrono::steady_clock::now() + longest_wait;
    for (auto pause = first_pause; flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
        if (read_names(file).progress != Progress::none || std::chrono::steady_clock::now() > deadline) return false;
        waiting();
        std::this_thread::sleep_for(pause);
        pause = std::min(2 * pause, longest_pause);
    }
    return true;
}

}  // namespace

ArchiveNames::ArchiveNames(const std::string& anchor) : stem_(std::filesystem::path(anchor).replace_extension()) {}

std::vector<std::string> ArchiveNames::other_paths(const std::string& path) const {
    const std::string name = "/" + held_name(path);
    std::vector paths{NamesFolder{stem_}.held() + name, NamesFolder{stem_ + ".journal"}.held() + name};
    for (const ArchiveNames& other : joined_) std::ranges::move(other.other_paths(path), std::back_inserter(paths));
    return paths;
}

KeptNames ArchiveNames::read() const {
    const support::Descriptor file(open(NamesFolder{stem_}.file().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    KeptNames names = read_names(file.get());
    for (const ArchiveNames& other : joined_) {
        KeptNames more = other.read();
        for (auto& [key, module] : more.modules) names.modules[key].add(module);
        names.sources.merge(more.sources);
    }
    return names;
}

void ArchiveNames::copy_to(const std::string& anchor) const {
    otf2writer::copy_names({stem_}, {ArchiveNames(anchor).stem_});
}

void ArchiveNames::complete(const std::function<void(const Visit&)>& each_string,
                            const std::function<void()>& waiting) const {
    const NamesFolder folder{stem_};
    constexpr int flags = O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC;
    support::Descriptor file(open(folder.file().c_str(), O_RDWR | flags));
    if (!file) file = support::Descriptor(open(folder.file().c_str(), O_RDONLY | flags));
    if (!file || !take_turn(file.get(), waiting)) return;
    KeptNames kept = read_names(file.get());
    if (kept.valid_bytes == 0) return;
    try {
        if (kept.progress != Progress::all) {
            Keeper keeper(file.get(), std::move(kept), [&](const std::string& path) { return other_paths(path); });
            each_string([&](std::string_view text) { keeper.note(text); });
            keeper.finish(Progress::all);
        }
        file.close();
        std::filesystem::remove_all(folder.held());
    } catch (const std::system_error&) {
        // The analysis reads the binaries instead.
    }
}

}  // namespace naming
