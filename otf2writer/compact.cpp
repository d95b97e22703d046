#include "otf2writer/compact.hpp"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "otf2writer/event_file.hpp"
#include "support/file.hpp"

namespace otf2writer {
namespace {

constexpr std::size_t key_digits = 16;

std::uint64_t first_time_of(std::span<const std::uint8_t> chunk) {
    constexpr std::size_t after_header_and_code = 19;
    std::uint64_t time = 0;
    if (chunk.size() >= after_header_and_code + sizeof time)
        std::memcpy(&time, &chunk[after_header_and_code], sizeof time);
    return time;
}

support::Descriptor open_to_read(const std::string& path) {
    return support::open_file(path, O_RDONLY | O_NONBLOCK);
}

}  // namespace

void write_whole_file(const std::string& path, std::string_view bytes) {
    support::Descriptor file = support::open_file(path, O_WRONLY | O_CREAT | O_EXCL);
    support::write_at(file.get(), bytes.data(), bytes.size(), 0);
    file.close();
}

std::string NodeFiles::stem() const {
    std::array<char, key_digits + 1> digits{};
    std::snprintf(digits.data(), digits.size(), "%016llx", static_cast<unsigned long long>(node));
    return folder + "/" + digits.data();
}

std::vector<NodeFiles> NodeFiles::in(const std::string& folder, std::string_view extension) {
    std::vector<NodeFiles> nodes;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        std::uint64_t key = 0;
        if (name.size() == key_digits + extension.size() && name.ends_with(extension) &&
            std::from_chars(name.data(), &name[key_digits], key, 16).ptr == &name[key_digits])
            nodes.push_back({folder, NodeKey{key}});
    }
    std::ranges::sort(nodes, {}, &NodeFiles::node);
    return nodes;
}

ChunkPlace append_chunk(std::string& bytes, Packer& packer, Location location, std::uint64_t position,
                        std::span<const std::uint8_t> chunk) {
    const PackedChunk& packed = packer.pack(chunk);
    const ChunkPlace place{NodeKey{}, bytes.size(), block_header_size + packed.outline.size(),
                           block_header_size + packed.times.size(), first_time_of(chunk)};
    append_block(bytes, {BlockKind::outline, location.id(), position, place.time}, packed.outline);
    append_block(bytes, {BlockKind::times, location.id(), position, place.time}, packed.times);
    return place;
}

void append_index(std::string& bytes, Location location, Location labelled, std::span<const ChunkPlace> chunks,
                  const Directory& archive) {
    std::string index;
    append_varint(index, labelled.id());
    for (const ChunkPlace& chunk : chunks) {
        for (const std::uint64_t number :
             {static_cast<std::uint64_t>(chunk.node), chunk.offset, chunk.outline_size, chunk.times_size, chunk.time})
            append_varint(index, number);
    }
    append_compressed(bytes, {BlockKind::index, location.id()}, index);
    append_compressed(bytes, {BlockKind::mappings, location.id()},
                      support::read_file(archive.local_definitions(location)));
}

void write_compact_anchor(const Directory& archive, const std::string& path) {
    std::string bytes;
    append_compressed(bytes, {BlockKind::anchor}, support::read_file(archive.anchor()));
    append_compressed(bytes, {BlockKind::definitions}, support::read_file(archive.global_definitions()));
    write_whole_file(path, bytes);
}

void unpack_compact_anchor(const std::string& path, const Directory& archive) {
    const support::Descriptor file = open_to_read(path);
    const std::vector<BlockPlace> blocks = find_blocks(file.get());
    try {
        for (const auto& [kind, target] : {std::pair{BlockKind::anchor, archive.anchor()},
                                           std::pair{BlockKind::definitions, archive.global_definitions()}}) {
            const auto block = std::ranges::find(blocks, BlockLabel{kind}, &BlockPlace::label);
            if (block == blocks.end()) throw DamagedBlock("is damaged, or is not a compact recording");
            write_whole_file(target, read_compressed(file.get(), *block));
        }
    } catch (const DamagedBlock& damage) {
        throw std::runtime_error("cannot read the trace: " + path + " " + damage.what());
    }
}

std::span<const std::uint8_t> ChunkReader::read(std::size_t number, bool with_times) {
    constexpr std::size_t room = EventFile::chunk_size + Unpacker::slack;
    thread_local Unpacker unpacker;
    const ChunkPlace& place = chunks_.at(number);
    if (place.outline_size == 0) throw DamagedBlock("lacks a block");
    const std::string bytes = read_range(open_to_read(NodeFiles{folder_, place.node}.blocks()).get(), place.offset,
                                         place.outline_size + (with_times ? place.times_size : 0));
    ByteReader blocks(bytes);
    const std::uint64_t position = number * EventFile::chunk_size;
    const std::string_view outline = take_block(blocks, {BlockKind::outline, location_, position, place.time});
    const std::string_view times =
        with_times ? take_block(blocks, {BlockKind::times, location_, position, place.time}) : "";
    if (!chunk_) chunk_ = std::make_unique_for_overwrite<std::uint8_t[]>(room);
    const std::size_t size = unpacker.unpack(outline, times, {chunk_.get(), room});
    std::memset(&chunk_[size], 0, Unpacker::slack);
    return {chunk_.get(), size};
}

void ChunkReader::copy_to(const std::string& path, std::size_t first, std::size_t end) {
    support::Descriptor file = support::open_file(path, O_WRONLY | O_CREAT | O_EXCL);
    for (std::size_t number = first; number < std::min(end, chunks_.size()); ++number) {
        std::span<const std::uint8_t> chunk;
        try {
            chunk = read(number);
        } catch (const std::runtime_error&) {
            break;  // whoever reads the copy finds it cut short
        }
        support::write_at(file.get(), chunk.data(), chunk.size(), (number - first) * EventFile::chunk_size);
    }
    file.close();
}

CompactArchive::CompactArchive(std::string folder) : folder_(std::move(folder)) {
    for (const NodeFiles& files : NodeFiles::in(folder_, ".index")) {
        try {
            for (const BlockPlace& block : find_blocks(open_to_read(files.index()).get()))
                places_[{block.label.subject, block.label.kind}] = {files.node, block};
        } catch (const std::system_error&) {
            continue;
        }
    }
}

std::string CompactArchive::read(std::uint64_t location, BlockKind kind) const {
    const auto found = places_.find({location, kind});
    if (found == places_.end()) throw DamagedBlock("is missing");
    return read_compressed(open_to_read(NodeFiles{folder_, found->second.first}.index()).get(), found->second.second);
}

ChunkReader CompactArchive::events(std::uint64_t location) const {
    const std::string index = read(location, BlockKind::index);
    std::vector<ChunkPlace> chunks;
    ByteReader numbers(index);
    const std::uint64_t labelled = numbers.varint();
    while (!numbers.empty())
        chunks.push_back(
            {NodeKey{numbers.varint()}, numbers.varint(), numbers.varint(), numbers.varint(), numbers.varint()});
    return {folder_, labelled, std::move(chunks)};
}

std::string CompactArchive::local_definitions(std::uint64_t location) const {
    return read(location, BlockKind::mappings);
}

void CompactArchive::expand_into(const Directory& archive) const {
    make_directories(archive.locations());
    for (const auto& entry : places_) {
        const auto [id, kind] = entry.first;
        const Location location{static_cast<std::uint32_t>(id), static_cast<std::uint32_t>(id >> 32)};
        try {
            if (kind == BlockKind::mappings)
                write_whole_file(archive.local_definitions(location), local_definitions(id));
            if (kind == BlockKind::index) events(id).copy_to(archive.events(location));
        } catch (const DamagedBlock&) {
            continue;
        }
    }
}

}  // namespace otf2writer
