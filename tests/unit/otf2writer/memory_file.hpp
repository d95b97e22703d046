#pragma once

#include <memory>
#include <string>

#include "otf2writer/event_file.hpp"

namespace otf2writer {

/// An event file in memory, with the chunk that its writer needs.
struct MemoryFile {
    std::string bytes;
    std::unique_ptr<EventFile::Chunk> chunk = std::make_unique<EventFile::Chunk>();

    EventFile::Sink sink() {
        return [this](const void* data, std::size_t size, std::uint64_t offset) {
            bytes.resize(std::max(bytes.size(), offset + size));
            bytes.replace(offset, size, static_cast<const char*>(data), size);
        };
    }
};

}  // namespace otf2writer
