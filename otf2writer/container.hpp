// A file of blocks, each of which says what it holds and can be checked by itself. docs/compact-format.md has the
// bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "otf2writer/compression.hpp"

namespace otf2writer {

inline constexpr std::uint16_t container_version = 1;
inline constexpr std::size_t block_header_size = 48;

/// Files store these values: add new kinds at the end.
enum class BlockKind : std::uint16_t { outline, times, index, mappings, anchor, definitions, journals, statuses };

struct BlockLabel {
    BlockKind kind{};
    std::uint64_t subject = 0;   // a location's id, or a mirror's generation
    std::uint64_t position = 0;  // of a chunk, in its location's event file
    std::uint64_t time = 0;      // of that chunk's first event

    bool operator==(const BlockLabel&) const = default;
};

void append_block(std::string& bytes, const BlockLabel& label, std::string_view payload);

/// Takes a block with that label off the front, and returns its payload. Throws DamagedBlock.
std::string_view take_block(ByteReader& bytes, const BlockLabel& label);

struct BlockPlace {
    BlockLabel label;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;  // with the header
};

/// The blocks from `offset` on, by their headers alone. It passes over damage, and over a block that a kill has cut
/// short while others went on writing. Throws std::system_error.
std::vector<BlockPlace> find_blocks(int file, std::uint64_t offset = 0);

/// Throws DamagedBlock if the file does not have them all, or std::system_error.
std::string read_range(int file, std::uint64_t offset, std::uint64_t size);

/// A block's payload, unpacked from one zstd frame. Throws as `read_range`.
std::string read_compressed(int file, const BlockPlace& place);
void append_compressed(std::string& bytes, const BlockLabel& label, std::string_view contents,
                       Compressor::Effort effort = Compressor::Effort::thorough);

}  // namespace otf2writer
