#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "otf2writer/compact.hpp"
#include "pmpi/core/source.hpp"
#include "support/file.hpp"

namespace pmpi {

/// A process's end of its node's file of blocks, to which all the node's processes append. Any thread may call it.
/// Failures throw std::system_error.
class BlockWriter {
public:
    /// Adds the bytes that it writes to `written`.
    explicit BlockWriter(std::atomic<std::uint64_t>& written) : written_(written) {}

    void open(const otf2writer::NodeFiles& files);
    void add(otf2writer::Location location, std::uint64_t position, std::span<const std::uint8_t> chunk);
    /// Only now does NFS send the data, and report a full disk.
    void close();

    /// Appends the index of a location to that of its node, `path`. `archive` has its local definitions.
    void write_index(const std::string& path, otf2writer::Location location, const otf2writer::Directory& archive);

private:
    std::atomic<std::uint64_t>& written_;
    std::mutex mutex_;
    support::Descriptor file_;
    otf2writer::NodeKey node_{};
    std::vector<std::unique_ptr<otf2writer::Packer>> idle_packers_;
    std::map<otf2writer::Location, std::vector<otf2writer::ChunkPlace>> chunks_;
};

/// A location's events in a compact recording. Until the location has a number, they are in a temporary file.
class CompactSink final : public Sink {
public:
    explicit CompactSink(BlockWriter& blocks) : blocks_(blocks) {}

    void assign(const otf2writer::Directory& directory, otf2writer::Location location, bool keep_open) override;
    void write(std::span<const std::uint8_t> chunk, std::uint64_t offset) override;

private:
    BlockWriter& blocks_;
    std::optional<otf2writer::Location> location_;
    support::Descriptor early_;
};

}  // namespace pmpi
