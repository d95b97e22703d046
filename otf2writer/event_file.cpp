#include "otf2writer/event_file.hpp"

#include <otf2/OTF2_GeneralDefinitions.h>

#include <algorithm>

namespace otf2writer {
namespace {

constexpr std::size_t buffer_size = 64 << 10;
/// More than a time, a full attribute list, the longest record and the end of the file take together.
constexpr std::size_t longest_event = 256;
constexpr std::size_t last_event_offset = 10;

}  // namespace

EventFile::EventFile(Sink sink, const State& state) : state_(state), buffer_(buffer_size), sink_(std::move(sink)) {
    cursor_ = limit_ = buffer_.data();
}

void EventFile::attributes(const Attribute* list, std::size_t count) {
    std::uint8_t* const start = cursor_;
    std::uint8_t* at = put(start + 2, static_cast<std::uint32_t>(count));
    for (const Attribute* attribute = list; attribute != list + count; ++attribute) {
        at = put(put(at, attribute->id), attribute->type);
        switch (attribute->type) {
        case OTF2_TYPE_UINT8: at = put(at, static_cast<std::uint8_t>(attribute->value)); break;
        case OTF2_TYPE_UINT64: at = put(at, attribute->value); break;
        case OTF2_TYPE_INT64: at = put(at, static_cast<std::int64_t>(attribute->value)); break;
        default: at = put(at, static_cast<std::uint32_t>(attribute->value));  // UINT32, or a definition's id
        }
    }
    start[0] = attribute_list_code;
    start[1] = at - start - 2;
    cursor_ = at;
}

const EventFile::State& EventFile::write_out() {
    const std::size_t size = cursor_ - buffer_.data();
    if (size > 0) sink_(buffer_.data(), size, state_.size);
    state_.size += size;
    cursor_ = limit_ = buffer_.data();
    return state_;
}

void EventFile::make_room(std::uint64_t time) {
    write_out();
    std::size_t left = chunk_size - state_.size % chunk_size;
    if (left <= 2 * longest_event) {
        set_last_event_of_chunk();
        cursor_ = std::fill_n(cursor_, left, 0);
        write_out();
        left = chunk_size;
    }
    if (left == chunk_size) {
        if (state_.events == 0) state_.first_time = time;
        begin_chunk();
        put_time(std::max(time, state_.last_time));
    }
    limit_ = buffer_.data() + std::min(left, buffer_size) - longest_event;
}

void EventFile::begin_chunk() {
    constexpr std::uint8_t little_endian = 0x42;
    bare(0x03, little_endian);
    cursor_ = put(put(cursor_, Whole{state_.events + 1}), Whole{0});
}

void EventFile::set_last_event_of_chunk() {
    sink_(&state_.events, sizeof state_.events, state_.size / chunk_size * chunk_size + last_event_offset);
}

const EventFile::State& EventFile::close() {
    write_out();
    if (state_.size % chunk_size == 0) begin_chunk();
    bare(0x02, std::uint8_t{0x01});
    write_out();
    set_last_event_of_chunk();
    return state_;
}

}  // namespace otf2writer
