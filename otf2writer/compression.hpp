// zstd, and the variable-length numbers that go with it in compact recordings.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace otf2writer {

/// Stored bytes are not what was written. The message completes "The file ...".
struct DamagedBlock : std::runtime_error {
    explicit DamagedBlock(const std::string& what = "has a damaged block") : std::runtime_error(what) {}
};

inline void append_varint(std::string& bytes, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<char>(number | 0x80));
    bytes.push_back(static_cast<char>(number));
}

/// Takes things off the front of some bytes. Throws DamagedBlock past their end.
class ByteReader {
public:
    explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

    bool empty() const { return rest_.empty(); }
    std::string_view rest() const { return rest_; }

    std::string_view take(std::uint64_t size) {
        if (size > rest_.size()) throw DamagedBlock();
        rest_.remove_prefix(size);
        return {rest_.data() - size, size};
    }
    std::uint8_t byte() { return take(1)[0]; }
    std::uint64_t varint() {
        std::uint64_t number = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const std::uint64_t part = byte();
            number |= (part & 0x7f) << shift;
            if (part < 0x80) return number;
        }
        throw DamagedBlock();
    }
    /// What `append_text` wrote.
    std::string_view text() { return take(varint()); }

private:
    std::string_view rest_;
};

inline void append_text(std::string& bytes, std::string_view text) {
    append_varint(bytes, text.size());
    bytes += text;
}

class Compressor {
public:
    enum class Effort : std::uint8_t { entropy_only, quick, thorough };

    Compressor();
    /// Appends one zstd frame, after its length. Throws std::bad_alloc.
    void append(std::string& to, std::string_view bytes, Effort effort);

private:
    std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
    std::string frame_;
};

class Decompressor {
public:
    Decompressor();
    /// Takes what Compressor::append wrote. Throws DamagedBlock, also if the result would be larger than `most`.
    void take(ByteReader& from, std::string& bytes, std::uint64_t most);

private:
    std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context_;
};

}  // namespace otf2writer
