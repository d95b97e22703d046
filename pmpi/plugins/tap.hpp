#pragma once

#include <cstdint>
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
    void write(std::span<const std::uint8_t> chunk, std::uint64_t offset) override;
    void drained(const otf2writer::Merger& merger, const otf2writer::EventFile::Chunk& chunk) override {
        follow(chunk.data(), merger.state().file);
    }

    /// `chunk` is the file's last.
    void follow(const std::uint8_t* chunk, const otf2writer::EventFile::State& file);

private:
    Listener& listener_;
    std::uint32_t thread_ = 0;
    otf2writer::EventFile::State copied_;
};

}  // namespace pmpi
