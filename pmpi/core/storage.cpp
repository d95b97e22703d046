#include "pmpi/core/storage.hpp"

#include <sys/statvfs.h>

#include <filesystem>

#include "pmpi/core/compact_sink.hpp"
#include "pmpi/core/otf2_sink.hpp"
#include "pmpi/core/recorder.hpp"
#include "pmpi/core/station_link.hpp"
#include "support/text.hpp"

namespace pmpi {

using otf2writer::RecordingMode;

namespace {

constexpr const char* shared_memory = "/dev/shm";
/// In the station. It is not mirrored, since its name starts with a dot.
constexpr const char* index_of_node = "/.index";

/// A container may have only 64 MiB of shared memory, which MPI needs too.
bool has_room_for_station(const char* place) {
    constexpr std::uint64_t room = 512 << 20;
    struct statvfs system {};
    return statvfs(place, &system) == 0 && std::uint64_t{system.f_bavail} * system.f_frsize >= room;
}

}  // namespace

std::string absolute_path(const std::string& path) {
    std::error_code ignored;
    return path.empty() ? path : std::filesystem::absolute(path, ignored).string();
}

Storage::Storage(Recorder& recorder) : recorder_(recorder), blocks_(std::make_unique<BlockWriter>(written_)) {}

Storage::~Storage() = default;

std::vector<Option> Storage::options() {
    const auto take_mode = [this](std::string_view value) {
        for (const RecordingMode known : {RecordingMode::trace, RecordingMode::compact, RecordingMode::summary}) {
            if (support::lower_case(value) != name_of(known)) continue;
            mode_ = known;
            return "";
        }
        return "trace, compact or summary";
    };
    return {
        {"mode", "MODE", "trace (plain OTF2, the default), compact (the same events, packed) or summary", take_mode},
        {"scratch", "DIR", "a folder on each node's own storage for the journals; default: by file system",
         store_in(scratch_), false, absolute_path}};
}

std::unique_ptr<Sink> Storage::make_sink() {
    if (mode_ == RecordingMode::summary) return nullptr;
    if (mode_ == RecordingMode::compact) return std::make_unique<CompactSink>(*blocks_);
    return std::make_unique<Otf2Sink>(&written_);
}

std::string Storage::open(const otf2writer::Directory& output, std::uint64_t job) {
    if (mode_ != RecordingMode::compact) {
        otf2writer::make_directories(output.journals());
        if (scratch_.empty() && !otf2writer::is_on_shared_file_system(output.journals())) return {};
    }
    join_station(output, job);
    if (mode_ == RecordingMode::compact) blocks_->open(station_->files());
    return station_->path();
}

void Storage::join_station(const otf2writer::Directory& output, std::uint64_t job) {
    const auto join = [&](const std::string& place) -> std::string {
        if (otf2writer::is_on_shared_file_system(place)) return place + " is on a shared file system";
        try {
            station_ = std::make_unique<StationLink>(place, output, job, recorder_.installation());
            return {};
        } catch (const std::system_error& failure) {
            return failure.what();
        }
    };
    std::string problem;
    if (!scratch_.empty()) {
        std::error_code ignored;
        std::filesystem::create_directories(scratch_, ignored);
        problem = join(scratch_);
        if (station_) return;
        recorder_.warn("--scratch is not used: " + problem);
    }
    if (has_room_for_station(shared_memory)) problem = join(shared_memory);
    for (const std::string& place : {otf2writer::temporary_directory(), std::string("/tmp")}) {
        if (!station_) problem = join(place);
    }
    if (!station_) throw std::runtime_error(problem + "; name a folder on the node's own storage with --scratch");
}

bool Storage::leads_node() const {
    return !station_ || station_->leads();
}

void Storage::tick() {
    if (station_) station_->tick();
}

void Storage::index_locations(std::span<const otf2writer::Location> locations, const otf2writer::Directory& archive) {
    blocks_->close();
    for (const otf2writer::Location location : locations)
        blocks_->write_index(station_->path() + index_of_node, location, archive);
}

void Storage::deliver_node() {
    if (!station_->leads()) return;
    const otf2writer::NodeFiles delivered{recorder_.directory().locations(), station_->files().node};
    otf2writer::make_directories(delivered.folder);
    otf2writer::link_file(station_->files().blocks(), delivered.blocks());
    otf2writer::write_whole_file(delivered.index(), support::read_file(station_->path() + index_of_node));
}

void Storage::leave() {
    blocks_->close();
    if (station_) station_->leave();
}

void Storage::close(bool finished) {
    if (station_ && finished) station_->finish();
}

}  // namespace pmpi
