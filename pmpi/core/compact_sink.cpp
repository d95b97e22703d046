#include "pmpi/core/compact_sink.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "pmpi/base/write_signals.hpp"
#include "pmpi/core/otf2_sink.hpp"

namespace pmpi {
namespace {

/// One write, so that no other process's comes between its bytes. Returns the offset at which it starts.
std::uint64_t append_at_once(int file, const std::string& bytes) {
    const NoWriteSignals silent;
    for (;;) {
        // After a short write, readers pass over the stump, and the next one tells why.
        const ssize_t count = ::write(file, bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) support::throw_errno("cannot write");
        if (count == static_cast<ssize_t>(bytes.size())) return lseek(file, 0, SEEK_CUR) - count;
        if (count == 0) throw std::system_error(ENOSPC, std::generic_category(), "cannot write");
    }
}

}  // namespace

void BlockWriter::open(const otf2writer::NodeFiles& files) {
    const std::lock_guard lock(mutex_);
    file_ = support::open_file(files.blocks(), O_WRONLY | O_APPEND | O_CREAT);
    node_ = files.node;
}

void BlockWriter::add(otf2writer::Location location, std::uint64_t position, std::span<const std::uint8_t> chunk) {
    std::unique_lock lock(mutex_);
    if (idle_packers_.empty()) idle_packers_.push_back(std::make_unique<otf2writer::Packer>());
    std::unique_ptr<otf2writer::Packer> packer = std::move(idle_packers_.back());
    idle_packers_.pop_back();
    lock.unlock();

    std::string bytes;
    otf2writer::ChunkPlace place = append_chunk(bytes, *packer, location, position, chunk);

    lock.lock();
    idle_packers_.push_back(std::move(packer));
    place.node = node_;
    place.offset = append_at_once(file_.get(), bytes);
    chunks_[location].push_back(place);
    written_ += bytes.size();
}

void BlockWriter::close() {
    const std::lock_guard lock(mutex_);
    file_.close();
}

void BlockWriter::write_index(const std::string& path, otf2writer::Location location,
                              const otf2writer::Directory& archive) {
    const std::lock_guard lock(mutex_);
    std::string bytes;
    append_index(bytes, location, location, chunks_[location], archive);
    append_at_once(support::open_file(path, O_WRONLY | O_APPEND | O_CREAT).get(), bytes);
}

void CompactSink::assign(const otf2writer::Directory& /*directory*/, otf2writer::Location location,
                         bool /*keep_open*/) {
    location_ = location;
    if (!early_) return;
    const support::Descriptor early = std::move(early_);
    std::vector<std::uint8_t> chunk(otf2writer::EventFile::chunk_size);
    for (std::uint64_t at = 0; support::read_at(early.get(), chunk.data(), chunk.size(), at) > 0; at += chunk.size())
        write(chunk, at);
}

void CompactSink::write(std::span<const std::uint8_t> chunk, std::uint64_t offset) {
    if (location_) return blocks_.add(*location_, offset, chunk);
    if (!early_) early_ = make_nameless_file();
    support::write_at(early_.get(), chunk.data(), chunk.size(), offset);
}

}  // namespace pmpi
