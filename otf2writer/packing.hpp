// Packs a chunk of OTF2 event records without loss. docs/compact-format.md gives the bytes.
//
// A chunk is cut into *phrases*: a time stamp, if there is one, and the records after it, up to 48 bytes. Phrases of
// one call site with the same types of record have one *shape*. Each shape predicts the next, and its own bytes from
// its last occurrence, so a loop costs only its times. The packer knows how records are framed and what an Enter is,
// and nothing of their fields. Any bytes at all come back exactly.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "otf2writer/compression.hpp"

namespace otf2writer {

/// What packer and unpacker both remember of a shape.
struct Shape {
    using Lane = std::uint8_t __attribute__((vector_size(16)));
    using Bytes = std::array<Lane, 3>;

    Bytes last{};    // zero past `size`
    Bytes change{};  // from the occurrence before, byte by byte
    Bytes stride{};  // the change of each byte that has changed twice by as much
    std::uint16_t next = 0;
    std::uint16_t call = 0;  // for the packer: the shape that began the MPI call in which this one lies
    std::uint8_t size = 0;
    bool timed = false;
    std::uint8_t bucket = 0;  // of its last time
};

/// The outline holds all but the times, and is the smaller part by far.
struct PackedChunk {
    std::string outline;
    std::string times;
};

class Packer {
public:
    /// The result lasts until the next call.
    const PackedChunk& pack(std::span<const std::uint8_t> chunk);

private:
    struct Position;

    void follow_predictions(Position& position, const std::uint8_t* limit);
    void describe_phrase(Position& position, const std::uint8_t* end);
    void add_literal(Position& position, std::size_t size);

    std::vector<Shape> shapes_;
    std::vector<std::uint32_t> by_key_;
    std::string dictionary_, steps_, changes_;
    std::unique_ptr<std::uint8_t[]> buckets_, bits_;
    std::size_t room_ = 0;
    Compressor compressor_;
    PackedChunk packed_;
};

class Unpacker {
public:
    /// The bytes that `unpack` may write past the end of a chunk.
    static constexpr std::size_t slack = 64;

    /// Puts the chunk into `chunk`, and returns its size. Without `times`, its time stamps mean nothing. Throws
    /// DamagedBlock, also if the chunk and the slack do not fit.
    std::size_t unpack(std::string_view outline, std::string_view times, std::span<std::uint8_t> chunk);

private:
    std::vector<Shape> shapes_;
    std::string dictionary_, steps_, changes_, buckets_, bits_;
    Decompressor decompressor_;
};

}  // namespace otf2writer
