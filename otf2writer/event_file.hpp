#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "otf2writer/encoder.hpp"

namespace otf2writer {

/// One location's OTF2 event file. `State` and the current chunk are all that it knows, so another process can go on
/// with it.
///
/// The file is a row of chunks of equal size. Each starts with the numbers of its first and last event and a time,
/// and is padded with zeros. Only whole chunks are written before the end, which halves the kernel's work.
class EventFile {
public:
    static constexpr std::uint64_t chunk_size = 256 << 10;
    using Chunk = std::array<std::uint8_t, chunk_size>;

    struct State {
        std::uint64_t size = 0;  // with what is in the current chunk
        std::uint64_t events = 0;
        std::uint64_t first_time = 0;
        std::uint64_t last_time = 0;
    };

    /// Stores bytes at an offset of the file, or throws.
    using Sink = std::function<void(const void* data, std::size_t size, std::uint64_t offset)>;

    /// `chunk` is the caller's, and holds the bytes that `state` counts past the last whole chunk.
    EventFile(Sink sink, Chunk& chunk, const State& state);

    /// Starts an event, which the caller completes.
    Encoder& begin(std::uint64_t time) {
        if (encoder_.cursor >= limit_) next_chunk(time);
        encoder_.begin(time);
        return encoder_;
    }

    /// Events may also be begun here directly, while the cursor is before the limit.
    Encoder& encoder() { return encoder_; }
    const std::uint8_t* limit() const { return limit_; }

    State state() const;
    /// Ends the file.
    State close();

private:
    void next_chunk(std::uint64_t time);
    std::size_t used() const { return encoder_.cursor - chunk_->data(); }
    void write_chunk(std::size_t size);

    Chunk* chunk_;
    Encoder encoder_;
    std::uint8_t* limit_;  // an event that starts before this fits in the chunk
    std::uint64_t written_;
    std::uint64_t first_time_;
    Sink sink_;
};

}  // namespace otf2writer
