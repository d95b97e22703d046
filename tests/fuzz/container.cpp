// Blocks of any content must be read or refused, and any chunk must come back from the packer as it was.
#include "otf2writer/container.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "otf2writer/mirror.hpp"

namespace {

using namespace otf2writer;

template <class Read>
void read_or_refuse(Read read) {
    try {
        read();
    } catch (const DamagedBlock&) {
        // Refused.
    }
}

void try_packing(std::string_view input) {
    static Packer packer;
    static Unpacker unpacker;
    static Compressor compressor;
    const std::vector<std::uint8_t> chunk(input.begin(), input.end());
    std::vector<std::uint8_t> back(chunk.size() + Unpacker::slack);
    const PackedChunk& packed = packer.pack(chunk);
    if (unpacker.unpack(packed.outline, packed.times, back) != chunk.size() ||
        !std::equal(chunk.begin(), chunk.end(), back.begin()))
        std::abort();

    // The input as the streams inside the frames, to get past zstd.
    read_or_refuse([&] {
        ByteReader parts(input);
        std::string outline, times;
        for (std::string* block : {&outline, &outline, &outline, &times})
            compressor.append(*block, parts.text(), Compressor::Effort::quick);
        unpacker.unpack(outline, times.append(parts.rest()), back);
    });
    read_or_refuse([&] { unpacker.unpack(input, {}, back); });
}

/// The input lies between sound blocks, and is the payload of one.
void try_file(std::string_view input) {
    std::string bytes;
    append_block(bytes, {BlockKind::index, 1}, input);
    bytes += input;
    append_compressed(bytes, {BlockKind::index, 2}, "sound", Compressor::Effort::quick);
    const support::Descriptor file(memfd_create("blocks", 0));
    support::write_at(file.get(), bytes.data(), bytes.size(), 0);
    for (const BlockPlace& block : find_blocks(file.get())) read_or_refuse([&] { read_compressed(file.get(), block); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    try_packing({data, size});
    try_file({data, size});
    read_or_refuse([&] { Mirrored().apply({data, size}); });
    return 0;
}
