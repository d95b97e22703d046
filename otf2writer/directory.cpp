#include "otf2writer/directory.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "support/file.hpp"

namespace otf2writer {
namespace fs = std::filesystem;
namespace {

/// Takes a number and the dot after it off the front of `name`.
bool take_number(std::string_view& name, std::uint32_t& number) {
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (error != std::errc() || end == name.data() + name.size() || *end != '.') return false;
    if (name[0] == '0' && end != name.data() + 1) return false;
    name.remove_prefix(end + 1 - name.data());
    return true;
}

bool is_present(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0;
}

bool holds_trace(const Directory& directory) {
    return is_present(directory.anchor()) || !directory.finished().empty() || is_present(directory.locations()) ||
           is_present(directory.global_definitions()) || is_present(directory.path + "/traces.otf2");
}

}  // namespace

std::string_view name_of(RecordingMode mode) {
    return std::array{"trace", "compact", "summary"}.at(static_cast<std::size_t>(mode));
}

std::string Directory::finished() const {
    for (const std::string& file : {anchor(), compact_anchor(), summary()}) {
        if (access(file.c_str(), F_OK) == 0) return file;
    }
    return {};
}

Directory::Listing Directory::list_journals() const {
    Listing listing;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(local_journals(), error)) {
        const std::string file = entry.path().filename();
        std::string_view name = file;
        Location location;
        if (!take_number(name, location.rank)) continue;
        if (name == "defs") listing.ranks.push_back(location.rank);
        if (take_number(name, location.thread) && (name == "ring" || name == "events"))
            listing.locations.push_back(location);
    }
    if (error) throw std::system_error(error, "cannot read " + local_journals());
    std::sort(listing.ranks.begin(), listing.ranks.end());
    std::sort(listing.locations.begin(), listing.locations.end());
    listing.locations.erase(std::unique(listing.locations.begin(), listing.locations.end()), listing.locations.end());
    return listing;
}

Directory Directory::claim(const std::string& wanted) {
    std::error_code error;
    std::string base = fs::weakly_canonical(fs::absolute(wanted), error);
    if (error) throw std::system_error(error, "cannot create " + wanted);
    if (base.size() > 1 && base.back() == '/') base.pop_back();
    for (unsigned number = 0;; ++number) {
        Directory candidate{number == 0 ? base : base + "." + std::to_string(number)};
        if (holds_trace(candidate) || fs::is_regular_file(candidate.path, error)) continue;
        make_directories(candidate.path);
        if (mkdir(candidate.journals().c_str(), 0777) != 0) {
            if (errno == EEXIST) continue;
            support::throw_errno("cannot write in " + candidate.path);
        }
        // Another job may have finished here between the first look and the mkdir.
        if (holds_trace(candidate)) {
            rmdir(candidate.journals().c_str());
            continue;
        }
        support::open_file(candidate.speaking_token(), O_WRONLY | O_CREAT);
        return candidate;
    }
}

Scratch::Scratch(const std::string& prefix) : directory_{prefix + "XXXXXX"} {
    if (mkdtemp(directory_.path.data()) == nullptr) {
        support::throw_errno("cannot write in " + fs::path(prefix).parent_path().string());
    }
}

Scratch::~Scratch() {
    std::error_code ignored;
    fs::remove_all(directory_.path, ignored);
}

std::string temporary_directory() {
    const char* chosen = std::getenv("TMPDIR");
    return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

bool is_on_shared_file_system(const std::string& path) {
    constexpr std::array<std::uint32_t, 16> shared{
        0x6969,      // NFS
        0x0bd00bd0,  // Lustre
        0x47504653,  // GPFS
        0x19830326,  // BeeGFS
        0x00c36400,  // Ceph
        0xaad7aaea,  // PanFS
        0x18031977,  // WekaFS
        0x20030528,  // OrangeFS
        0xff534d42,  // CIFS
        0xfe534d42,  // SMB2
        0x01021997,  // 9P
        0x5346414f,  // OpenAFS
        0x6b414653,  // the kernel's AFS
        0x01161970,  // GFS2
        0x7461636f,  // OCFS2
        0x65735546,  // FUSE: DAOS, GlusterFS, sshfs and others
    };
    struct statfs system {};
    return statfs(path.c_str(), &system) == 0 &&
           std::ranges::count(shared, static_cast<std::uint32_t>(system.f_type)) > 0;
}

void make_directories(const std::string& path) {
    std::error_code error;
    fs::create_directories(path, error);
    if (error) throw std::system_error(error, "cannot create " + path);
}

void move_file(const std::string& from, const std::string& to) {
    if (rename(from.c_str(), to.c_str()) != 0) support::throw_errno("cannot create " + to);
}

void link_file(const std::string& from, const std::string& to) {
    if (link(from.c_str(), to.c_str()) == 0) return;
    const support::Descriptor source = support::open_file(from, O_RDONLY);
    support::Descriptor copy = support::open_file(to, O_WRONLY | O_CREAT | O_EXCL);
    copy_bytes(source.get(), copy.get(), support::file_size(source.get()));
    copy.close();
}

void copy_bytes(int from, int to, std::uint64_t size) {
    std::vector<char> block(std::min<std::uint64_t>(size, 256 << 10));
    for (std::uint64_t done = 0; done < size;) {
        const std::size_t count = support::read_at(from, block.data(), std::min(block.size(), size - done), done);
        if (count == 0) throw std::system_error(EIO, std::generic_category(), "cannot read");
        support::write_at(to, block.data(), count, done);
        done += count;
    }
}

void remove_starting_with(const std::string& parent, const std::string& prefix) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent, ignored)) {
        if (entry.path().filename().string().starts_with(prefix)) fs::remove_all(entry.path(), ignored);
    }
}

}  // namespace otf2writer
