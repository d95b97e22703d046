#include "otf2writer/event_file.hpp"

#include <algorithm>

namespace otf2writer {

EventFile::EventFile(Sink sink, Chunk& chunk, const State& state)
    : chunk_(&chunk),
      encoder_{chunk.data() + state.size % chunk_size, state.events, state.last_time},
      limit_(used() == 0 ? chunk.data() : chunk.data() + chunk_size - Encoder::longest_event),
      written_(state.size - used()),
      first_time_(state.first_time),
      sink_(std::move(sink)) {}

EventFile::State EventFile::state() const {
    return {written_ + used(), encoder_.events, first_time_, encoder_.last_time};
}

void EventFile::write_chunk(std::size_t size) {
    constexpr std::size_t last_event_offset = 10;
    std::memcpy(chunk_->data() + last_event_offset, &encoder_.events, sizeof encoder_.events);
    sink_(chunk_->data(), size, written_);
}

void EventFile::next_chunk(std::uint64_t time) {
    if (used() > 0) {
        std::fill(encoder_.cursor, chunk_->data() + chunk_size, 0);
        write_chunk(chunk_size);
        written_ += chunk_size;
    }
    if (encoder_.events == 0) first_time_ = time;
    encoder_.cursor = chunk_->data();
    limit_ = chunk_->data() + chunk_size - Encoder::longest_event;
    encoder_.chunk_header();
    encoder_.timestamp(std::max(time, encoder_.last_time));
}

EventFile::State EventFile::close() {
    if (used() == 0) encoder_.chunk_header();
    encoder_.end_of_file();
    write_chunk(used());
    return state();
}

}  // namespace otf2writer
