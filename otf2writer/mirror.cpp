#include "otf2writer/mirror.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "otf2writer/journal.hpp"
#include "otf2writer/salvage.hpp"
#include "otf2writer/sums.hpp"

namespace otf2writer {
namespace {

constexpr std::size_t compared_piece = 256;
/// A generation ends when its file is this many times as large as at first, and larger than the least.
constexpr std::uint64_t growth_of_generation = 4, least_generation = 1 << 20;

/// 0 if the file has none.
std::uint64_t generation_in(int file) {
    std::array<std::uint64_t, 2> start{};
    support::read_at(file, start.data(), sizeof start, 0);
    return start[1];  // unchecked here, and compared with the label of each block that is used
}

/// The same, but 0 if a full disk has cut its first round short. The other file is then the one to keep.
std::uint64_t whole_generation_in(int file) {
    const std::vector<BlockPlace> blocks = find_blocks(file);
    return blocks.size() >= 2 && blocks[1].offset + blocks[1].size <= support::file_size(file) ? generation_in(file)
                                                                                               : 0;
}

/// Leaves out of a journal what its checkpoint does not count. That is a fraction of a second, and most of the bytes
/// that change.
void keep_checkpoint_only(std::string& bytes) {
    if (bytes.size() != sizeof(JournalImage)) return;
    const auto image = std::make_unique_for_overwrite<JournalImage>();
    std::memcpy(static_cast<void*>(image.get()), bytes.data(), offsetof(JournalImage, ring));
    const MergeState& state = image->checkpoints[image->generation & 1].state;
    std::uint64_t consumed = state.consumed;
    if (state.closed != 0) {
        // A summary may go on in the place of the chunk.
        const char* const sums = &bytes[offsetof(JournalImage, chunk)];
        if (std::memcmp(sums, &Sums::current_magic, sizeof Sums::current_magic) != 0) return;
        std::memcpy(&consumed, sums + offsetof(Sums, consumed), sizeof consumed);
    }
    if (std::exchange(image->head, consumed) != consumed) image->awaited_count = 0;
    std::memcpy(bytes.data(), image.get(), offsetof(JournalImage, ring));
    std::memset(&bytes[offsetof(JournalImage, ring)], 0, sizeof image->ring);
    if (state.closed != 0) return;
    const std::size_t used = state.file.size % EventFile::chunk_size;
    std::memset(&bytes[offsetof(JournalImage, chunk) + used], 0, EventFile::chunk_size - used);
}

void begin_file(std::string& changes, const std::string& name, std::uint64_t size) {
    append_text(changes, name);
    append_varint(changes, size);
}

/// An empty piece ends a file.
void add_piece(std::string& changes, std::string_view piece, std::uint64_t offset) {
    append_text(changes, piece);
    append_varint(changes, offset);
}

}  // namespace

std::vector<std::string> list_station(const Station& station) {
    std::vector<std::string> names;
    std::error_code error, ignored;
    for (std::filesystem::directory_iterator entry(station.path, error), end; !error && entry != end;
         entry.increment(error)) {
        std::string name = entry->path().filename();
        if (name[0] != '.' && !name.starts_with("probe.") && entry->is_regular_file(ignored))
            names.push_back(std::move(name));
    }
    std::partition(names.begin(), names.end(), [](const std::string& name) { return !name.ends_with(".defs"); });
    return names;
}

std::optional<std::string> read_station_file(const Station& station, const std::string& name) {
    const std::string path = station.path + "/" + name;
    try {
        return name.ends_with(".ring") ? read_journal(path) : support::read_file(path);
    } catch (const std::runtime_error&) {
        return std::nullopt;
    }
}

MirrorWriter::MirrorWriter(Station station, const NodeFiles& files)
    : station_(std::move(station)),
      boot_id_(boot_id()),
      files_{support::open_file(files.mirror(0), O_RDWR | O_CREAT | O_NOFOLLOW),
             support::open_file(files.mirror(1), O_RDWR | O_CREAT | O_NOFOLLOW)},
      flushes_(is_on_shared_file_system(files.folder)),
      generation_(std::max(whole_generation_in(files_[0].get()), whole_generation_in(files_[1].get()))) {
    // As on a definition log, this tells other nodes that the job is alive.
    struct flock whole {};
    whole.l_type = F_WRLCK;
    fcntl(files_[0].get(), F_SETLK, &whole);
}

void MirrorWriter::add_changes(std::string& changes, const std::string& name, bool last) {
    if (name.ends_with(".defs")) {
        const support::Descriptor log(open((station_.path + "/" + name).c_str(), O_RDONLY | O_CLOEXEC));
        std::uint64_t& known = copied_[name].size;
        const std::uint64_t size = log ? support::file_size(log.get()) : 0;
        if (size <= known) return;
        begin_file(changes, name, size);
        add_piece(changes, read_range(log.get(), known, size - known), known);
        known = size;
        return append_text(changes, {});
    }
    std::optional<std::string> now = read_station_file(station_, name);
    if (!now) return;
    if (!last && name.ends_with(".ring")) keep_checkpoint_only(*now);
    const auto [entry, is_new] = copied_.try_emplace(name);
    std::string& before = entry->second.bytes;
    if (!is_new && before == *now) return;
    before.resize(now->size());
    begin_file(changes, name, now->size());
    for (std::size_t begin = 0, end = 0; begin < now->size(); begin = end + compared_piece) {
        end = begin;
        while (end < now->size() && now->compare(end, compared_piece, before, end, compared_piece) != 0)
            end += compared_piece;
        if (end > begin) add_piece(changes, std::string_view(*now).substr(begin, end - begin), begin);
    }
    append_text(changes, {});
    before = std::move(*now);
}

void MirrorWriter::copy(bool last) {
    // Until this round has succeeded, what has been copied is not known.
    std::uint64_t offset = std::exchange(size_, 0);
    if (offset > std::max(least_generation, growth_of_generation * first_size_)) offset = 0;
    if (offset == 0) copied_.clear();
    const std::uint64_t generation = offset == 0 ? generation_ + 1 : generation_;

    std::string journals(1, last ? 1 : 0);
    append_text(journals, station_.path);
    append_text(journals, boot_id_);
    std::string statuses = journals;
    for (const std::string& name : list_station(station_)) {
        if (name.ends_with(".defs") && !copied_.contains(name)) {
            begin_file(statuses, name, 0);
            append_text(statuses, {});
        }
        add_changes(name.ends_with(".status") ? statuses : journals, name, last);
    }
    std::string bytes;
    append_compressed(bytes, {BlockKind::journals, generation}, journals, Compressor::Effort::quick);
    append_compressed(bytes, {BlockKind::statuses, generation}, statuses, Compressor::Effort::quick);

    const int file = files_[generation % 2].get();
    if (offset == 0 && ftruncate(file, 0) != 0) support::throw_errno("cannot write");
    support::write_at(file, bytes.data(), bytes.size(), offset);
    if (flushes_ && fdatasync(file) != 0 && errno != EINVAL) support::throw_errno("cannot write");
    if (offset == 0) first_size_ = bytes.size();
    generation_ = generation;
    size_ = offset + bytes.size();
}

void Mirrored::apply(std::string_view changes) {
    ByteReader rest(changes);
    const bool last = rest.byte() != 0;
    station.path = rest.text();
    boot_id = rest.text();
    while (!rest.empty()) {
        const std::string name(rest.text());
        if (name.empty() || name[0] == '.' || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
            throw DamagedBlock();
        std::string& file = files[name];
        // Only the zeros of a journal are not written out.
        const std::uint64_t size = rest.varint();
        if (size > file.size() + changes.size() + sizeof(JournalImage)) throw DamagedBlock();
        file.resize(size);
        for (std::string_view piece; !(piece = rest.text()).empty();) {
            const std::uint64_t offset = rest.varint();
            if (offset > size || piece.size() > size - offset) throw DamagedBlock();
            piece.copy(&file[offset], piece.size());
        }
    }
    is_last = last;
}

std::vector<MirrorReader> MirrorReader::all_in(const Directory& directory, BlockKind part) {
    std::vector<MirrorReader> readers;
    for (NodeFiles& files : NodeFiles::in(directory.journals(), ".mirror1"))
        readers.emplace_back(std::move(files), part);
    return readers;
}

/// Whether anything of that generation has been read, now or before.
bool MirrorReader::read_generation(int file, std::uint64_t generation) {
    std::uint64_t offset = generation == generation_ ? offset_ : 0;
    try {
        for (const BlockPlace& block : find_blocks(file, offset)) {
            if (block.offset != offset || block.label.subject != generation) break;
            offset += block.size;
            if (block.label.kind != part_) continue;
            const std::string changes = read_compressed(file, block);
            if (std::exchange(generation_, generation) != generation) contents_ = {};
            contents_.apply(changes);
            offset_ = offset;
        }
    } catch (const DamagedBlock&) {
        // It is being written, or its writer was killed.
    }
    return generation == generation_;
}

const Mirrored& MirrorReader::read() {
    // Opened each time, since NFS shows another node's writes only then.
    std::map<std::uint64_t, support::Descriptor, std::greater<>> newest_first;
    for (const int which : {0, 1}) {
        support::Descriptor file = support::open_file(files_.mirror(which), O_RDONLY | O_NONBLOCK);
        const std::uint64_t generation = generation_in(file.get());
        if (generation > 0) newest_first[generation] = std::move(file);
    }
    for (const auto& [generation, file] : newest_first) {
        if (generation < generation_ || read_generation(file.get(), generation)) break;
    }
    return contents_;
}

bool MirrorReader::can_reach_station() const {
    if (contents_.station.path.empty() || contents_.boot_id != boot_id()) return false;
    const std::optional<Station::Sign> sign = contents_.station.sign();
    return sign && sign->node == files_.node;
}

}  // namespace otf2writer
