#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "pmpi/core/source.hpp"

namespace pmpi {

/// Whole OTF2 event records of one thread.
struct EventBytes {
    std::uint32_t thread = 0;
    std::uint64_t events_before = 0;
    std::uint64_t events_after = 0;  // also from the start of the thread
    std::uint64_t time = 0;          // of the records before the first time stamp
    std::vector<std::uint8_t> bytes;
};

/// Copies what a stream has encoded, for a listener. The first copy starts where the chunk of that moment does.
class Tap final : public Sink {
public:
    class Listener {
    public:
        virtual ~Listener() = default;
        virtual bool wants_events() const = 0;
        /// It is called under a stream's lock, often by the program's thread, and so only queues the bytes.
        virtual void offer(const std::shared_ptr<const EventBytes>& bytes) = 0;
    };

    explicit Tap(Listener& listener) : listener_(listener) {}

    void assign(const otf2writer::Directory& /*directory*/, otf2writer::Location location,
                bool /*keep_open*/) override {
        thread_ = location.thread;
    }

    void write(std::span<const std::uint8_t> chunk, std::uint64_t offset) override {
        // The next chunk starts with a time stamp.
        follow(chunk.data(), {.size = offset + chunk.size(), .events = number_at(chunk.data() + last_event_offset)});
    }

    void drained(const otf2writer::Merger& merger, const otf2writer::EventFile::Chunk& chunk) override {
        follow(chunk.data(), merger.state().file);
    }

    /// `chunk` is the file's last.
    void follow(const std::uint8_t* chunk, const otf2writer::EventFile::State& file) {
        if (!listener_.wants_events() || file.events <= copied_.events) return;
        const std::uint64_t chunk_start = (file.size - 1) / EventFile::chunk_size * EventFile::chunk_size;
        const bool goes_on = copied_.size > chunk_start;
        auto copy = std::make_shared<EventBytes>();
        copy->thread = thread_;
        copy->events_before = goes_on ? copied_.events : number_at(chunk + first_event_offset) - 1;
        copy->events_after = file.events;
        copy->time = copied_.last_time;
        copy->bytes.assign(chunk + (goes_on ? copied_.size - chunk_start : header_size),
                           chunk + (file.size - chunk_start));
        copied_ = file;
        listener_.offer(copy);
    }

private:
    using EventFile = otf2writer::EventFile;

    // A chunk's header holds the numbers of its first and last event, which count from 1.
    static constexpr std::size_t first_event_offset = 2;
    static constexpr std::size_t last_event_offset = 10;
    static constexpr std::size_t header_size = 18;

    static std::uint64_t number_at(const std::uint8_t* bytes) {
        std::uint64_t number = 0;
        std::memcpy(&number, bytes, sizeof number);
        return number;
    }

    Listener& listener_;
    std::uint32_t thread_ = 0;
    EventFile::State copied_;
};

}  // namespace pmpi
