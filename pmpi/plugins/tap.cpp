#include "pmpi/plugins/tap.hpp"

#include <cstring>

namespace pmpi {
namespace {

using otf2writer::EventFile;

// A chunk's header holds the numbers of its first and last event, which count from 1.
constexpr std::size_t first_event_offset = 2;
constexpr std::size_t last_event_offset = 10;
constexpr std::size_t header_size = 18;

std::uint64_t number_at(const std::uint8_t* bytes) {
    std::uint64_t number = 0;
    std::memcpy(&number, bytes, sizeof number);
    return number;
}

}  // namespace

void Tap::follow(const std::uint8_t* chunk, const EventFile::State& file) {
    if (!listener_.wants_events() || file.events <= copied_.events) return;
    const std::uint64_t chunk_start = (file.size - 1) / EventFile::chunk_size * EventFile::chunk_size;
    const bool goes_on = copied_.size > chunk_start;
    auto copy = std::make_shared<EventBytes>();
    copy->thread = thread_;
    copy->events_before = goes_on ? copied_.events : number_at(chunk + first_event_offset) - 1;
    copy->events_after = file.events;
    copy->time = copied_.last_time;
    copy->bytes.assign(chunk + (goes_on ? copied_.size - chunk_start : header_size), chunk + (file.size - chunk_start));
    copied_ = file;
    listener_.offer(copy);
}

void Tap::write(std::span<const std::uint8_t> chunk, std::uint64_t offset) {
    // The next chunk starts with a time stamp.
    follow(chunk.data(), {.size = offset + chunk.size(), .events = number_at(chunk.data() + last_event_offset)});
}

}  // namespace pmpi
