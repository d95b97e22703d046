#include "otf2writer/compression.hpp"

#define ZSTD_STATIC_LINKING_ONLY  // for the name of one parameter, which a library that lacks it refuses
#include <zstd.h>

namespace otf2writer {

Compressor::Compressor() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
    if (!context_) throw std::bad_alloc();
}

void Compressor::append(std::string& to, std::string_view bytes, Effort effort) {
    // At a negative level zstd hardly looks for repeats, and it codes the rest by Huffman only when asked to.
    constexpr int without_repeats = -1000, quick = 1, thorough = 5, always = 1;
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel,
                           effort == Effort::entropy_only ? without_repeats
                           : effort == Effort::quick      ? quick
                                                          : thorough);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_literalCompressionMode, always);
    if (frame_.size() < ZSTD_compressBound(bytes.size())) frame_.resize(ZSTD_compressBound(bytes.size()));
    const std::size_t size = ZSTD_compress2(context_.get(), frame_.data(), frame_.size(), bytes.data(), bytes.size());
    if (ZSTD_isError(size) != 0) throw std::bad_alloc();
    append_text(to, {frame_.data(), size});
}

Decompressor::Decompressor() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (!context_) throw std::bad_alloc();
}

void Decompressor::take(ByteReader& from, std::string& bytes, std::uint64_t most) {
    // No frame expands more: a block of 128 KiB takes at least 4 bytes.
    constexpr std::uint64_t highest_ratio = 32 << 10;
    const std::string_view frame = from.text();
    const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (size > most || size / highest_ratio > frame.size()) throw DamagedBlock();
    bytes.resize(size);
    if (ZSTD_decompressDCtx(context_.get(), bytes.data(), size, frame.data(), frame.size()) != size)
        throw DamagedBlock();
}

}  // namespace otf2writer
