#include "otf2writer/gathering.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "otf2writer/definition_log.hpp"
#include "otf2writer/journal.hpp"
#include "otf2writer/names.hpp"

namespace otf2writer {
namespace {

/// The file of the chunks that recovery itself has written.
constexpr NodeKey recovered_node{0};

/// Ends a definition log with a sentence on what its rank has lost.
void add_loss(std::string& log, const std::string& sentence) {
    std::string_view rest = DefinitionLog::body_of(log);
    std::uint32_t strings = 0;
    std::optional<std::uint64_t> rank;
    while (const auto definition = deserialize(rest)) {
        strings += definition->kind == Kind::string ? 1 : 0;
        if (definition->kind == Kind::rank) rank = definition->numbers[0];
    }
    if (!rank) return;
    log.resize(log.size() - rest.size());
    serialize({.text = std::string(names::rank_property::loss)}, log);
    serialize({.text = sentence}, log);
    serialize({Kind::property, {strings, strings + 1}, {*rank}}, log);
}

}  // namespace

void close_station(const Station& station, const NodeFiles& files) {
    // A recording that has been removed needs nothing more.
    if (access(files.mirror(0).c_str(), F_OK) == 0 || errno != ENOENT) MirrorWriter(station, files).copy(true);
    station.remove();
}

std::vector<std::uint32_t> recording_ranks(const Directory& directory) {
    std::vector<std::uint32_t> ranks = directory.list_journals().ranks;
    const auto add = [&](const std::string& name) {
        if (name.ends_with(".defs")) ranks.push_back(std::strtoul(name.c_str(), nullptr, 10));
    };
    for (MirrorReader& mirror : MirrorReader::all_in(directory, BlockKind::statuses)) {
        for (const auto& file : mirror.read().files) add(file.first);
        if (mirror.can_reach_station()) std::ranges::for_each(list_station(mirror.contents().station), add);
    }
    std::ranges::sort(ranks);
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    return ranks;
}

Gathering::Gathering(const Directory& directory, const std::string& prefix, bool running)
    : directory_(directory), block_files_(NodeFiles::in(directory.journals(), ".blocks")) {
    namespace fs = std::filesystem;
    std::vector<MirrorReader> mirrors = MirrorReader::all_in(directory, BlockKind::journals);
    if (mirrors.empty()) return;
    make_directories(scratch_.emplace(prefix).directory().journals());
    for (; !mirrors.empty(); mirrors.pop_back()) add_node(mirrors.back(), running);
    for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(directory.journals()))) {
        const fs::path extension = entry.path().extension(), link = journals().journals() / entry.path().filename();
        if (extension != ".events" && extension != ".ring" && extension != ".defs") continue;
        if (fs::exists(link)) continue;  // its process was putting it away
        if (extension == ".ring" && !block_files_.empty()) {
            write_whole_file(link, read_journal(entry.path()).value_or(""));  // since it is changed below
        } else if (symlink(entry.path().c_str(), link.c_str()) != 0) {
            link_file(entry.path(), link);
        }
    }
    if (block_files_.empty()) return;
    // After the journals: in a running job, the files then have every chunk that those count.
    find_chunks();
    for (const Location location : journals().list_journals().locations) start_at_last_chunk(location);
}

void Gathering::add_node(MirrorReader& mirror, bool running) {
    const Station station = mirror.read().station;
    const auto put = [&](const std::string& name, std::string_view bytes) {
        // One of a command's programs that has ended has put a later copy into the directory.
        const bool is_superseded =
            access(directory_.definition_log(std::strtoul(name.c_str(), nullptr, 10)).c_str(), F_OK) == 0;
        if (!is_superseded) write_whole_file(journals().journals() + "/" + name, bytes);
    };
    if (mirror.can_reach_station()) {
        const Station::Gate gate(station);
        const std::optional<Station::Sign> sign = station.sign();
        std::error_code ignored;
        try {
            // A copy of the directory must not take the station away from the original.
            if (gate && sign && std::filesystem::equivalent(sign->output, directory_.path, ignored) &&
                !station.has(Station::Role::member))
                close_station(station, mirror.files());
        } catch (const std::system_error&) {
            // The directory cannot be written, so the station is read where it is.
        }
        if (station.sign()) {
            for (const std::string& name : list_station(station)) {
                if (const auto bytes = read_station_file(station, name)) put(name, *bytes);
            }
            return;
        }
    }
    const Mirrored& node = mirror.read();
    for (auto [name, bytes] : node.files) {
        if (name.ends_with(".defs") && !node.is_last && !running) {
            add_loss(bytes, "Up to the last second of events is missing, since nothing on the node brought it over.");
        }
        put(name, bytes);
    }
}

void Gathering::find_chunks() {
    for (const NodeFiles& files : block_files_) {
        const support::Descriptor file = support::open_file(files.blocks(), O_RDONLY | O_NONBLOCK);
        const std::vector<BlockPlace> blocks = find_blocks(file.get());
        for (std::size_t at = 0; at + 1 < blocks.size(); ++at) {
            const BlockPlace &outline = blocks[at], &times = blocks[at + 1];
            const auto [kind, location, position, time] = outline.label;
            std::vector<ChunkPlace>& chunks = chunks_[location];
            // Nothing after a lost chunk can be used.
            if (kind != BlockKind::outline || times.label != BlockLabel{BlockKind::times, location, position, time} ||
                position != chunks.size() * EventFile::chunk_size)
                continue;
            chunks.push_back({files.node, outline.offset, outline.size, times.size, time});
        }
    }
}

void Gathering::start_at_last_chunk(Location location) {
    const std::string path = journals().journal(location);
    const auto image = std::make_unique<JournalImage>();
    const support::Descriptor ring = support::open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW);
    support::read_at(ring.get(), image.get(), offsetof(JournalImage, ring), 0);
    auto& [state, sum] = image->checkpoints[image->generation & 1];
    std::vector<ChunkPlace>& chunks = chunks_[location.id()];
    const std::size_t whole = state.file.size / EventFile::chunk_size;
    // Otherwise salvage gets all chunks, and tells of the damage.
    const bool is_sound = sum == checksum(&state, sizeof state) && whole <= chunks.size();
    ChunkReader(directory_.journals(), location.id(), chunks)
        .copy_to(journals().growing_events(location), is_sound ? whole : 0, is_sound ? whole + 1 : SIZE_MAX);
    // A closed location has all its chunks already, so `pack` adds none.
    const bool has_last = is_sound && state.closed != 0 && chunks.size() == whole + 1;
    if (has_last) whole_.insert(location.id());
    chunks.resize(has_last ? whole + 1 : is_sound ? whole : 0);
    if (!is_sound) return;
    state.file.size %= EventFile::chunk_size;
    sum = checksum(&state, sizeof state);
    support::write_at(ring.get(), image.get(), offsetof(JournalImage, ring), 0);
}

void Gathering::pack(const Directory& archive, const std::map<Location, Location>& origins) const {
    if (block_files_.empty()) return;
    const NodeFiles own{archive.locations(), recovered_node};
    support::Descriptor blocks = support::open_file(own.blocks(), O_WRONLY | O_CREAT | O_EXCL);
    support::Descriptor index = support::open_file(own.index(), O_WRONLY | O_CREAT | O_EXCL);
    std::uint64_t blocks_size = 0, index_size = 0;
    const auto append = [](const support::Descriptor& file, const std::string& bytes, std::uint64_t& size) {
        support::write_at(file.get(), bytes.data(), bytes.size(), size);
        return std::exchange(size, size + bytes.size());
    };
    Packer packer;
    std::vector<std::uint8_t> chunk(EventFile::chunk_size);
    for (const auto& [location, origin] : origins) {
        const auto earlier = chunks_.find(origin.id());
        std::vector<ChunkPlace> chunks = earlier != chunks_.end() ? earlier->second : std::vector<ChunkPlace>();
        const support::Descriptor events = support::open_file(archive.events(location), O_RDONLY);
        const std::size_t wanted = whole_.contains(origin.id()) ? 0 : chunk.size();
        // NOLINTNEXTLINE(bugprone-infinite-loop): each turn reads anew
        for (std::uint64_t at = 0; const std::size_t size = support::read_at(events.get(), chunk.data(), wanted, at);
             at += size) {
            std::string bytes;
            chunks.push_back(append_chunk(bytes, packer, origin, chunks.size() * chunk.size(), {chunk.data(), size}));
            chunks.back().offset = append(blocks, bytes, blocks_size);
        }
        std::string bytes;
        append_index(bytes, location, origin, chunks, archive);
        append(index, bytes, index_size);
        unlink(archive.events(location).c_str());
        unlink(archive.local_definitions(location).c_str());
    }
    blocks.close();
    index.close();
    for (const NodeFiles& files : block_files_) link_file(files.blocks(), NodeFiles{own.folder, files.node}.blocks());
    write_compact_anchor(archive, archive.compact_anchor());
    unlink(archive.anchor().c_str());
    unlink(archive.global_definitions().c_str());
}

}  // namespace otf2writer
