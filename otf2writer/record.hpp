// The fixed-size event record that journals hold, and the one table that says what is in each type.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace otf2writer {

/// One letter per field, in OTF2's order: 1, 4 and 8 are unsigned numbers of that many bytes, and a
/// capital is the id of a definition (see `kind_of_field`).
struct Layout {
    /// OTF2's code for the record, or `custom` if the merger decides what to write.
    std::uint8_t code;
    std::string_view fields;

    static constexpr std::uint8_t custom = 0;
};

// Journals store the position in this list: add new types at its end.
// clang-format off
#define OTF2WRITER_RECORD_TYPES(X) \
    X(enter,               Layout::custom, "RSX")    /* region, call site, stack; the last two or `no_id` */ \
    X(leave,               Layout::custom, "")       /* of the innermost region */ \
    X(failed_poll,         Layout::custom, "")       /* a leave that may be folded into a run */ \
    X(probed,              Layout::custom, "4C4")    /* peer, communicator, tag */ \
    X(flush,               Layout::custom, "8")      /* end, in ticks */ \
    X(measurement,         Layout::custom, "1")      /* OTF2_MeasurementMode */ \
    X(program_begin,       Layout::custom, "S")      /* name */ \
    X(counter,             Layout::custom, "M18")    /* metric, OTF2_Type, value */ \
    X(attribute,           Layout::custom, "A18")    /* attribute, OTF2_Type, value; for the next kernel record */ \
    X(parameter_signed,    Layout::custom, "P8")     /* parameter, value */ \
    X(parameter_string,    0x20, "PS") \
    X(parameter_unsigned,  0x22, "P8") \
    X(send,                0x0e, "4C48")             /* peer, communicator, tag, bytes */ \
    X(isend,               0x0f, "4C488")            /* the same, request */ \
    X(isend_complete,      0x10, "8")                /* request */ \
    X(irecv_request,       0x11, "8")                /* request */ \
    X(recv,                0x12, "4C48")             /* as send */ \
    X(irecv,               0x13, "4C488")            /* as isend */ \
    X(cancelled,           0x15, "8")                /* request */ \
    X(collective_begin,    0x16, "") \
    X(collective_end,      0x17, "1C488")            /* operation, communicator, root, sent, received */ \
    X(icollective_request, 0x55, "8")                /* request */ \
    X(icollective_end,     0x56, "1C4888")           /* as collective_end, request */ \
    X(comm_create,         0x57, "C") \
    X(comm_destroy,        0x58, "C") \
    X(window_create,       0x23, "W") \
    X(window_destroy,      0x24, "W") \
    X(rma_begin,           0x25, "") \
    X(rma_end,             0x26, "14W488")           /* operation, level, window, root, sent, received */ \
    X(rma_group_sync,      0x27, "4WG")              /* level, window, group */ \
    X(rma_request_lock,    0x28, "W481")             /* window, target, lock, type */ \
    X(rma_acquire_lock,    0x29, "W481") \
    X(rma_release_lock,    0x2b, "W48") \
    X(rma_sync,            0x2c, "W41")              /* window, target, type */ \
    X(rma_put,             0x2e, "W488")             /* window, target, bytes, operation id */ \
    X(rma_get,             0x2f, "W488") \
    X(rma_atomic,          0x30, "W41888")           /* window, target, type, sent, received, operation id */ \
    X(rma_done,            0x31, "W8")               /* window, operation id */ \
    X(rma_request_done,    0x32, "W8") \
    X(io_open,             0x45, "H144")             /* handle, access, creation flags, status flags */ \
    X(io_close,            0x46, "H") \
    X(io_begin,            0x4b, "H1488")            /* handle, mode, flags, bytes, operation id */ \
    X(io_issued,           0x4d, "H8")               /* handle, operation id */ \
    X(io_complete,         0x4e, "H88")              /* handle, bytes, operation id */ \
    X(io_cancelled,        0x4f, "H8") \
    X(thread_fork,         0x35, "14")               /* paradigm, threads asked for */ \
    X(thread_join,         0x36, "1") \
    X(team_begin,          0x37, "C") \
    X(team_end,            0x38, "C") \
    X(acquire_lock,        0x39, "144")              /* paradigm, lock, how many had it before */ \
    X(release_lock,        0x3a, "144") \
    X(implicit_task_end,   Layout::custom, "RRC")    /* a worker leaves its barrier, parallel region and team */ \
    X(stack_of_call,       Layout::custom, "X")      /* for the next kernel record: that of the call at hand, or this */ \
    X(parameter_with,      Layout::custom, "PA88")   /* unsigned parameter, attribute, the values of the two */
// clang-format on

enum class Type : std::uint8_t {
#define OTF2WRITER_NAME(name, code, fields) name,
    OTF2WRITER_RECORD_TYPES(OTF2WRITER_NAME)
#undef OTF2WRITER_NAME
};

inline constexpr std::array layouts = {
#define OTF2WRITER_LAYOUT(name, code, fields) Layout{code, fields},
    OTF2WRITER_RECORD_TYPES(OTF2WRITER_LAYOUT)
#undef OTF2WRITER_LAYOUT
};

constexpr const Layout& layout_of(Type type) {
    return layouts[static_cast<std::size_t>(type)];
}

inline constexpr std::uint32_t no_id = UINT32_MAX;

/// Fields fill the array of their width in order. Unused elements hold anything.
struct Record {
    Type type;
    std::array<std::uint8_t, 3> bytes;
    std::array<std::uint32_t, 3> words;
    std::uint64_t time;  // ticks in a journal, nanoseconds from the kernel
    std::array<std::uint64_t, 3> longs;
};
static_assert(sizeof(Record) == 48);

constexpr int field_width(char letter) {
    return letter == '1' ? 1 : letter == '8' ? 8 : 4;
}

/// Where a field is in the array of its width.
constexpr std::size_t field_slot(std::string_view fields, std::size_t index) {
    std::size_t slot = 0;
    for (std::size_t i = 0; i < index; ++i) slot += field_width(fields[i]) == field_width(fields[index]) ? 1 : 0;
    return slot;
}

template <Type type, std::size_t index, class R>
constexpr auto& field(R& record) {
    constexpr int width = field_width(layout_of(type).fields[index]);
    constexpr std::size_t slot = field_slot(layout_of(type).fields, index);
    if constexpr (width == 1) return std::get<slot>(record.bytes);
    if constexpr (width == 4) return std::get<slot>(record.words);
    if constexpr (width == 8) return std::get<slot>(record.longs);
}

template <Type type, class... Values>
[[gnu::always_inline]] inline void fill(Record& record, std::uint64_t time, Values... values) {
    static_assert(sizeof...(values) == layout_of(type).fields.size());
    record.type = type;
    record.time = time;
    [&]<std::size_t... index>(std::index_sequence<index...>) {
        ((field<type, index>(record) = values), ...);
    }
    (std::index_sequence_for<Values...>());
}

template <Type type, class... Values>
Record make_record(std::uint64_t time, Values... values) {
    Record record{};
    fill<type>(record, time, values...);
    return record;
}

}  // namespace otf2writer
