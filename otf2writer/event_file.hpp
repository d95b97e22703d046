#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <vector>

#include "otf2writer/record.hpp"

namespace otf2writer {

/// Encodes one location's OTF2 event file, with the same bytes that libotf2 gives for each record.
///
/// libotf2's writer costs more per call than the recorder may spend (benchmarks/encoding.cpp), and it
/// cannot go on with a file that a killed process left. This one can: `State` is all that it knows.
///
/// The file is a row of chunks of equal size. Each starts with the numbers of its first and last event and
/// is padded with zeros. A time is written when it changes, and at the start of each chunk.
class EventFile {
public:
    static constexpr std::uint64_t chunk_size = 256 << 10;
    static constexpr std::size_t chunk_header_size = 18;
    static constexpr std::size_t max_attributes = 8;

    struct State {
        std::uint64_t size = 0;
        std::uint64_t events = 0;
        std::uint64_t first_time = 0;
        std::uint64_t last_time = 0;
    };

    struct Attribute {
        std::uint32_t id;
        std::uint8_t type;  // OTF2_Type
        std::uint64_t value;
    };

    /// Stores bytes at an offset of the file, or throws.
    using Sink = std::function<void(const void* data, std::size_t size, std::uint64_t offset)>;

    EventFile(Sink sink, const State& state);

    /// Every event starts here, may go on with `attributes`, and ends with one of the functions after that.
    /// A time before the previous event's is moved up to it.
    void begin(std::uint64_t time) {
        if (cursor_ >= limit_) make_room(time);
        ++state_.events;
        if (time > state_.last_time) put_time(time);
    }

    void attributes(const Attribute* list, std::size_t count);
    /// The attribute list of every MPI call.
    void string_attribute(std::uint32_t id, std::uint32_t string) {
        constexpr std::uint8_t string_type = 11;
        sized(attribute_list_code, std::uint32_t{1}, id, string_type, string);
    }

    void enter(std::uint32_t region) { bare(0x0c, region); }
    void leave(std::uint32_t region) { bare(0x0d, region); }
    void flush(std::uint64_t end_time) { sized(0x0a, Whole{end_time}); }
    void measurement(std::uint8_t mode) { sized(0x0b, mode); }
    void program_begin(std::uint32_t name) { sized(0x53, name, std::uint32_t{0}); }
    void program_end() { sized(0x54, std::int64_t{INT64_MIN}); }  // the exit status is not known yet
    void parameter(std::uint32_t id, std::int64_t value) { sized(0x21, id, value); }
    void counter(std::uint32_t metric, std::uint8_t type, std::uint64_t value) {
        sized(0x1f, metric, std::uint8_t{1}, type, value);
    }
    /// For the types whose layout has an OTF2 code.
    template <Type type>
    void plain(const Record& record) {
        constexpr std::uint8_t code = layout_of(type).code;
        [&]<std::size_t... index>(std::index_sequence<index...>) {
            if constexpr (code == 0x10 || code == 0x11 || code == 0x15) {
                bare(code, field<type, index>(record)...);
            } else {
                sized(code, field<type, index>(record)...);
            }
        }
        (std::make_index_sequence<layout_of(type).fields.size()>());
    }

    std::uint64_t last_time() const { return state_.last_time; }

    /// Hands everything to the sink, and returns the state from which another EventFile can go on.
    const State& write_out();
    /// Ends the file.
    const State& close();

private:
    static constexpr std::uint8_t attribute_list_code = 0x06;

    struct Whole {
        std::uint64_t value;
    };

    // Numbers are a count of bytes and then those bytes; an unsigned one with every bit set is the count 0xff.
    // Each store is of the full width, which is why the buffer has room to spare.
    template <class Number>
    [[gnu::always_inline]] static std::uint8_t* put(std::uint8_t* at, Number value) {
        static_assert(std::endian::native == std::endian::little);
        if constexpr (std::is_same_v<Number, Whole> || sizeof(Number) == 1) {
            std::memcpy(at, &value, sizeof value);
            return at + sizeof value;
        } else {
            if (std::is_unsigned_v<Number> && value == static_cast<Number>(-1)) {
                *at = 0xff;
                return at + 1;
            }
            const unsigned size = (std::bit_width(static_cast<std::make_unsigned_t<Number>>(value)) + 7) / 8;
            *at = size;
            std::memcpy(at + 1, &value, sizeof value);
            return at + 1 + size;
        }
    }

    /// A record of one number needs no length.
    template <class Number>
    [[gnu::always_inline]] void bare(std::uint8_t code, Number value) {
        cursor_ = put(put(cursor_, code), value);
    }

    template <class... Numbers>
    [[gnu::always_inline]] void sized(std::uint8_t code, Numbers... values) {
        std::uint8_t* const start = cursor_;
        std::uint8_t* at = start + 2;
        ((at = put(at, values)), ...);
        start[0] = code;
        start[1] = at - start - 2;
        cursor_ = at;
    }

    void put_time(std::uint64_t time) {
        state_.last_time = time;
        bare(0x05, Whole{time});
    }

    void make_room(std::uint64_t time);
    void begin_chunk();
    void set_last_event_of_chunk();

    std::uint8_t* cursor_;
    std::uint8_t* limit_;  // an event that starts before this fits in the buffer and in the chunk
    State state_;          // its size leaves out what is in the buffer
    std::vector<std::uint8_t> buffer_;
    Sink sink_;
};

}  // namespace otf2writer
