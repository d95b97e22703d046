#include "otf2writer/container.hpp"

#include <cstddef>
#include <cstring>

#include "otf2writer/definitions.hpp"
#include "support/file.hpp"

namespace otf2writer {
namespace {

constexpr std::string_view container_mark = "MPIB";

struct BlockHeader {
    std::array<char, 4> mark;
    std::uint16_t version;
    BlockKind kind;
    std::uint64_t subject;
    std::uint64_t position;
    std::uint64_t time;
    std::uint64_t payload_checksum;
    std::uint32_t payload_size;
    std::uint32_t own_checksum;

    std::uint32_t sum() const { return checksum(this, offsetof(BlockHeader, own_checksum)); }
    bool is_sound() const {
        return std::string_view(mark.data(), mark.size()) == container_mark && own_checksum == sum();
    }
    BlockLabel label() const { return {kind, subject, position, time}; }
};
static_assert(sizeof(BlockHeader) == block_header_size);

/// Where the mark next occurs, or `end`.
std::uint64_t find_mark(int file, std::uint64_t offset, std::uint64_t end) {
    std::string piece;
    for (; offset + block_header_size <= end; offset += piece.size() - container_mark.size()) {
        piece.resize(16 << 10);
        piece.resize(support::read_at(file, piece.data(), piece.size(), offset));
        if (piece.size() < block_header_size) break;
        if (const std::size_t found = piece.find(container_mark); found != std::string::npos) return offset + found;
    }
    return end;
}

}  // namespace

void append_block(std::string& bytes, const BlockLabel& label, std::string_view payload) {
    if (payload.size() > UINT32_MAX) throw std::runtime_error("a block would be larger than 4 GiB");
    BlockHeader header{{},
                       container_version,
                       label.kind,
                       label.subject,
                       label.position,
                       label.time,
                       checksum(payload.data(), payload.size()),
                       static_cast<std::uint32_t>(payload.size()),
                       0};
    container_mark.copy(header.mark.data(), header.mark.size());
    header.own_checksum = header.sum();
    bytes.append(reinterpret_cast<const char*>(&header), sizeof header).append(payload);
}

std::string_view take_block(ByteReader& bytes, const BlockLabel& label) {
    BlockHeader header{};
    std::memcpy(&header, bytes.take(sizeof header).data(), sizeof header);
    if (!header.is_sound()) throw DamagedBlock();
    if (header.version > container_version) throw DamagedBlock("is from a later version of mpirecord");
    const std::string_view payload = bytes.take(header.payload_size);
    if (header.label() != label || header.payload_checksum != checksum(payload.data(), payload.size()))
        throw DamagedBlock();
    return payload;
}

std::vector<BlockPlace> find_blocks(int file, std::uint64_t offset) {
    const std::uint64_t end = support::file_size(file);
    std::vector<BlockPlace> blocks;
    // If no block follows where one should, the one before may be short. So the search starts inside that.
    for (std::uint64_t search_from = offset; offset != end;) {
        BlockHeader header{};
        if (support::read_at(file, &header, sizeof header, offset) == sizeof header && header.is_sound()) {
            blocks.push_back({header.label(), offset, sizeof header + header.payload_size});
            search_from = offset + sizeof header;
            offset += blocks.back().size;
        } else {
            offset = find_mark(file, search_from, end);
            search_from = offset + 1;
        }
    }
    return blocks;
}

std::string read_range(int file, std::uint64_t offset, std::uint64_t size) {
    constexpr std::uint64_t surely_small = 4 << 20;
    constexpr const char* cut = "is cut short";
    if (offset > INT64_MAX / 2 || (size > surely_small && size > support::file_size(file))) throw DamagedBlock(cut);
    std::string bytes(size, '\0');
    if (support::read_at(file, bytes.data(), size, offset) != size) throw DamagedBlock(cut);
    return bytes;
}

std::string read_compressed(int file, const BlockPlace& place) {
    constexpr std::uint64_t largest = std::uint64_t{1} << 32;
    const std::string bytes = read_range(file, place.offset, place.size);
    ByteReader block(bytes);
    ByteReader payload(take_block(block, place.label));
    std::string contents;
    Decompressor().take(payload, contents, largest);
    return contents;
}

void append_compressed(std::string& bytes, const BlockLabel& label, std::string_view contents,
                       Compressor::Effort effort) {
    std::string payload;
    Compressor().append(payload, contents, effort);
    append_block(bytes, label, payload);
}

}  // namespace otf2writer
