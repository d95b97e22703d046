#include "analyzer/import/otf2/compact_files.hpp"

#include <system_error>

#include "analyzer/import/otf2/limits.hpp"
#include "otf2writer/compact.hpp"

namespace analyzer {
namespace {

template <class Read>
auto read_blocks(Read read) {
    try {
        return read();
    } catch (const otf2writer::DamagedBlock& damage) {
        throw DamagedFile(damage.what());
    } catch (const std::system_error& error) {
        const bool is_missing = error.code() == std::errc::no_such_file_or_directory;
        throw DamagedFile(is_missing ? "is missing" : "cannot be read: " + error.code().message());
    }
}

}  // namespace

RecordFile compact_definitions(const Archive& archive, std::uint64_t location) {
    std::string bytes = read_blocks([&] { return archive.compact->local_definitions(location); });
    const std::uint64_t size = bytes.size(), chunk_size = archive.definition_chunk_size;
    bytes.append(otf2writer::Unpacker::slack, '\0');
    const auto chunk = [bytes = std::move(bytes), size, chunk_size](std::uint64_t number) {
        const std::uint64_t begin = number * chunk_size;
        return std::span(reinterpret_cast<const std::uint8_t*>(&bytes[begin]), std::min(chunk_size, size - begin));
    };
    return {chunk, (size + chunk_size - 1) / chunk_size, RecordFile::Kind::definitions, chunk_size};
}

RecordFile compact_events(const Archive& archive, std::uint64_t location,
                          std::function<bool(const ChunkAhead&)> pass_over) {
    const auto reader =
        std::make_shared<otf2writer::ChunkReader>(read_blocks([&] { return archive.compact->events(location); }));
    const auto chunk = [reader, pass_over = std::move(pass_over), next = std::size_t{0}](std::uint64_t) mutable {
        const std::vector<otf2writer::ChunkPlace>& chunks = reader->chunks();
        // mpirecord's ticks are nanoseconds.
        const auto time = [&](std::size_t at) {
            return at < chunks.size() ? static_cast<Time>(std::min<std::uint64_t>(chunks[at].time, limits::time))
                                      : latest_time;
        };
        const auto outline = [&] { return read_blocks([&] { return reader->read(next, false); }); };
        while (pass_over && next > 0 && next + 1 < chunks.size() &&
               pass_over({{time(next), time(next + 1)}, {time(next - 1), time(next + 2)}, outline}))
            ++next;
        if (next == chunks.size()) throw DamagedFile("is cut short");
        return read_blocks([&] { return reader->read(next++); });
    };
    return {chunk, reader->chunks().size(), RecordFile::Kind::events, archive.event_chunk_size};
}

}  // namespace analyzer
