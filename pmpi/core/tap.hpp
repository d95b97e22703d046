#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "otf2writer/event_file.hpp"

namespace pmpi {

/// Whole OTF2 event records of one thread.
struct EventBytes {
    std::uint32_t thread = 0;
    std::uint64_t events_before = 0;
    std::uint64_t events_after = 0;  // also from the start of the thread
    std::uint64_t time = 0;          // of the records before the first time stamp
    std::vector<std::uint8_t> bytes;
};

/// Copies what a stream has encoded, for a listener. Without one, a drain pays for one load.
class Tap {
public:
    /// It is called under a stream's lock, often by the program's thread, and so only queues the bytes.
    using Listener = void (*)(const std::shared_ptr<const EventBytes>& bytes);
    static inline std::atomic<Listener> listener = nullptr;

    void set_thread(std::uint32_t thread) { thread_ = thread; }

    /// `chunk` is the file's last. The first copy starts where that does.
    void follow(const std::uint8_t* chunk, const otf2writer::EventFile::State& file);
    /// For a chunk that is about to be replaced, and ends at `end` in the file.
    void follow_whole(const std::uint8_t* chunk, std::uint64_t end);

private:
    std::uint32_t thread_ = 0;
    otf2writer::EventFile::State copied_;
};

}  // namespace pmpi
