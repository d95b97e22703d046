#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "otf2writer/record.hpp"

namespace otf2writer {

/// Writes OTF2 event records into memory, with the same bytes that libotf2 gives for each. It is a small value, so
/// that a loop can keep a copy in registers.
///
/// libotf2's writer costs more per call than the recorder may spend (benchmarks/encoding.cpp), and it cannot go on
/// with a file that a killed process left.
struct Encoder {
    /// More than a time, a full attribute list and the longest record take together.
    static constexpr std::size_t longest_event = 256;
    static constexpr std::size_t max_attributes = 8;

    struct Attribute {
        std::uint32_t id;
        std::uint8_t type;  // OTF2_Type
        std::uint64_t value;
    };

    std::uint8_t* cursor = nullptr;
    std::uint64_t events = 0;
    std::uint64_t last_time = 0;

    /// Every event starts here, may go on with attributes, and ends with one of the functions after those.
    /// A time before the previous event's is moved up to it.
    [[gnu::always_inline]] void begin(std::uint64_t time) {
        ++events;
        if (time > last_time) timestamp(time);
    }

    void attributes(std::span<const Attribute> list);
    /// The attribute list of an MPI call without a stack, and of one with a stack.
    [[gnu::always_inline]] void string_attribute(std::uint32_t id, std::uint32_t string) {
        sized(attribute_list_code, std::uint32_t{1}, id, string_type, string);
    }
    [[gnu::always_inline]] void string_and_context(std::uint32_t id, std::uint32_t string, std::uint32_t second_id,
                                                   std::uint32_t context) {
        sized(attribute_list_code, std::uint32_t{2}, id, string_type, string, second_id, context_type, context);
    }

    [[gnu::always_inline]] void enter(std::uint32_t region) { bare(0x0c, region); }
    [[gnu::always_inline]] void leave(std::uint32_t region) { bare(0x0d, region); }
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
    [[gnu::always_inline]] void plain(const Record& record) {
        fields<type>(record, std::make_index_sequence<layout_of(type).fields.size()>());
    }

    // What frames the events of a file.

    [[gnu::always_inline]] void timestamp(std::uint64_t time) {
        last_time = time;
        bare(0x05, Whole{time});
    }
    void chunk_header() {
        constexpr std::uint8_t little_endian = 0x42;
        bare(0x03, little_endian);
        cursor = put(put(cursor, Whole{events + 1}), Whole{0});
    }
    void end_of_file() { bare(0x02, std::uint8_t{0x01}); }

private:
    static constexpr std::uint8_t attribute_list_code = 0x06;
    static constexpr std::uint8_t string_type = 11, context_type = 21;  // OTF2_Type

    struct Whole {
        std::uint64_t value;
    };

    // Numbers are a count of bytes and then those bytes; an unsigned one with every bit set is the count 0xff.
    // Each store is of the full width, so there must be room to spare.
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
        cursor = put(put(cursor, code), value);
    }

    template <class... Numbers>
    [[gnu::always_inline]] void sized(std::uint8_t code, Numbers... values) {
        std::uint8_t* const start = cursor;
        std::uint8_t* at = start + 2;
        ((at = put(at, values)), ...);
        start[0] = code;
        start[1] = at - start - 2;
        cursor = at;
    }

    template <Type type, std::size_t... index>
    [[gnu::always_inline]] void fields(const Record& record, std::index_sequence<index...> /*indices*/) {
        constexpr std::uint8_t code = layout_of(type).code;
        if constexpr (type == Type::isend_complete || type == Type::irecv_request || type == Type::cancelled) {
            bare(code, field<type, index>(record)...);
        } else {
            sized(code, field<type, index>(record)...);
        }
    }
};

}  // namespace otf2writer
