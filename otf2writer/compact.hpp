// A compact recording is an OTF2 archive in other files: each node's packed chunks in one, their index and the local
// definitions in a second, and the anchor with the global definitions in `trace.compact`.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "otf2writer/container.hpp"
#include "otf2writer/directory.hpp"
#include "otf2writer/packing.hpp"

namespace otf2writer {

/// Tells one node's files from those of others.
enum class NodeKey : std::uint64_t {};

/// Where one node's files are, in the folder of the journals or in that of the locations.
struct NodeFiles {
    std::string folder;
    NodeKey node;

    std::string blocks() const { return stem() + ".blocks"; }
    std::string index() const { return stem() + ".index"; }
    std::string mirror(std::uint64_t generation) const { return stem() + ".mirror" + std::to_string(generation % 2); }

    /// Those that have a file with this extension, sorted.
    static std::vector<NodeFiles> in(const std::string& folder, std::string_view extension);

private:
    std::string stem() const;
};

/// Where a chunk's two blocks are.
struct ChunkPlace {
    NodeKey node{};
    std::uint64_t offset = 0;
    std::uint64_t outline_size = 0;  // 0 for a chunk that is lost
    std::uint64_t times_size = 0;
    std::uint64_t time = 0;  // of its first event
};

/// Appends the blocks of the chunk at `position` of a location's events. The result has their offset in `bytes`.
ChunkPlace append_chunk(std::string& bytes, Packer& packer, Location location, std::uint64_t position,
                        std::span<const std::uint8_t> chunk);
/// Appends the blocks that an index file has for one location. `archive` has its local definitions. Its chunks
/// may be `labelled` as another, since recovery numbers processes anew.
void append_index(std::string& bytes, Location location, Location labelled, std::span<const ChunkPlace> chunks,
                  const Directory& archive);
/// Writes the anchor and the global definitions of `archive` as the file `path`.
void write_compact_anchor(const Directory& archive, const std::string& path);

inline bool is_compact_anchor(std::string_view path) {
    return path.ends_with(".compact");
}
/// The reverse of `write_compact_anchor`. Throws std::runtime_error, with a line for the user.
void unpack_compact_anchor(const std::string& path, const Directory& archive);

/// Reads the chunks of one location. Failures throw DamagedBlock or std::system_error.
class ChunkReader {
public:
    ChunkReader(std::string folder, std::uint64_t location, std::vector<ChunkPlace> chunks)
        : folder_(std::move(folder)), location_(location), chunks_(std::move(chunks)) {}

    const std::vector<ChunkPlace>& chunks() const { return chunks_; }

    /// `Unpacker::slack` bytes follow the result, which lasts until the next call. The file is open only meanwhile.
    std::span<const std::uint8_t> read(std::size_t number, bool with_times = true);
    /// Writes the chunks from `first` to before `end` to a new file, as far as they are sound.
    void copy_to(const std::string& path, std::size_t first = 0, std::size_t end = SIZE_MAX);

private:
    std::string folder_;
    std::uint64_t location_;
    std::vector<ChunkPlace> chunks_;
    std::unique_ptr<std::uint8_t[]> chunk_;
};

/// The locations of a finished recording. Any thread may ask. Failures throw DamagedBlock or std::system_error.
class CompactArchive {
public:
    /// `folder` is that of the locations. Files that cannot be read only make their locations fail.
    explicit CompactArchive(std::string folder);

    ChunkReader events(std::uint64_t location) const;
    /// The bytes of the location's OTF2 definition file.
    std::string local_definitions(std::uint64_t location) const;
    /// Writes the files of all locations as OTF2 has them, as far as they are sound.
    void expand_into(const Directory& archive) const;

private:
    std::string read(std::uint64_t location, BlockKind kind) const;

    std::string folder_;
    std::map<std::pair<std::uint64_t, BlockKind>, std::pair<NodeKey, BlockPlace>> places_;
};

/// Makes a file with these bytes. Throws std::system_error.
void write_whole_file(const std::string& path, std::string_view bytes);

}  // namespace otf2writer
