#include "otf2writer/journal.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <system_error>

namespace otf2writer {
namespace {

bool is_valid(const Record& record, const PerKind<std::uint32_t>& defined) {
    // Attributes come only with kernel records, which are not journalled.
    if (static_cast<std::size_t>(record.type) >= layouts.size() || record.type == Type::attribute ||
        record.type == Type::stack_of_call)
        return false;
    const std::string_view fields = layout_of(record.type).fields;
    for (std::size_t i = 0; i < fields.size(); ++i) {
        const auto kind = kind_of_field(fields[i]);
        if (!kind) continue;
        const std::uint32_t id = record.words[field_slot(fields, i)];
        const bool left_out = record.type == Type::enter && kind != Kind::region && id == no_id;
        if (id >= defined[*kind] && !left_out) return false;
    }
    return true;
}

bool is_valid(const JournalImage::Checkpoint& checkpoint) {
    const MergeState& state = checkpoint.state;
    return checkpoint.checksum == checksum(&state, sizeof state) && state.depth <= MergeState::max_depth &&
           state.file.size % EventFile::chunk_size <= EventFile::chunk_size - 16 && state.kernel_depth <= state.depth &&
           state.run.functions <= state.run.calls.size();
}

/// Version 1 has the same layout, with anything in the places of stacks.
void clear_stacks(JournalImage& image, MergeState& state) {
    for (Record& record : image.ring) {
        if (record.type == Type::enter) field<Type::enter, 2>(record) = no_id;
    }
    for (PollRun::Calls& calls : state.run.calls) calls.stack = no_id;
}

}  // namespace

Journal::Journal() : mapping_(sizeof(JournalImage), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1) {
    if (!mapping_) support::throw_errno("cannot map a journal");
    commit({});
}

void Journal::move_to(const std::string& path) {
    const support::Descriptor file = support::open_file(path, O_RDWR | O_CREAT | O_EXCL);
    // On btrfs, a store would otherwise need new space each time that its page has been written back.
    if (int flags = 0; ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0) {
        flags |= FS_NOCOW_FL;
        ioctl(file.get(), FS_IOC_SETFLAGS, &flags);
    }
    // Writing every byte now takes the disk space. Finding none on a later store would raise SIGBUS.
    try {
        support::write_at(file.get(), &image(), sizeof(JournalImage), 0);
    } catch (const std::system_error&) {
        unlink(path.c_str());  // which leaves room to note the failure
        throw;
    }
    // Mapped aside first, since a failed MAP_FIXED may leave nothing at the address. UCX replaces the C library's
    // mremap with one that drops the last argument.
    constexpr std::size_t size = sizeof(JournalImage);
    void* aside = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (aside == MAP_FAILED || syscall(SYS_mremap, aside, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, &image()) == -1)
        support::throw_errno("cannot map " + path);
    std::atomic_ref(image().magic).store(JournalImage::current_magic, std::memory_order_release);
}

void Journal::commit(const MergeState& state) {
    static_assert(std::has_unique_object_representations_v<MergeState>);
    const std::uint64_t next = image().generation + 1;
    image().checkpoints[next & 1] = {state, checksum(&state, sizeof state)};
    std::atomic_ref(image().generation).store(next, std::memory_order_release);
}

JournalContents parse_journal(std::string_view bytes, const PerKind<std::uint32_t>& defined) {
    if (bytes.empty()) throw std::runtime_error("it has no journal");
    if (bytes.size() < offsetof(JournalImage, ring)) throw std::runtime_error("its journal is cut short");
    const auto image = std::make_unique<JournalImage>();
    const std::size_t size = std::min(bytes.size(), sizeof(JournalImage));
    std::memcpy(static_cast<void*>(image.get()), bytes.data(), size);
    if (image->magic != JournalImage::current_magic && image->magic != JournalImage::magic_without_stacks) {
        throw std::runtime_error("its journal is damaged, or is from a later version of mpirecord");
    }
    JournalImage::Checkpoint& checkpoint = image->checkpoints[image->generation & 1];
    if (!is_valid(checkpoint)) throw std::runtime_error("its journal is damaged");
    if (image->magic == JournalImage::magic_without_stacks) clear_stacks(*image, checkpoint.state);

    JournalContents contents{checkpoint.state,
                             {image->ring.begin(), image->ring.end()},
                             checkpoint.state.consumed,
                             {},
                             static_cast<int>(image->error),
                             image->ending};
    if (contents.state.closed != 0) return contents;
    contents.chunk = bytes.substr(std::min(size, offsetof(JournalImage, chunk)), EventFile::chunk_size);

    const std::size_t present = (size - offsetof(JournalImage, ring)) / sizeof(Record);
    const std::uint64_t waiting = image->head - contents.head;
    while (waiting <= JournalImage::capacity && contents.head != image->head) {
        const std::size_t slot = contents.head % JournalImage::capacity;
        if (slot >= present || !is_valid(image->ring[slot], defined)) break;
        ++contents.head;
    }
    contents.damaged_records = std::min<std::uint64_t>(image->head - contents.head, JournalImage::capacity);
    if (contents.damaged_records > 0 || contents.error != 0) return contents;

    for (std::size_t i = 0; i < std::min<std::size_t>(image->awaited_count, JournalImage::max_awaited); ++i) {
        const Awaited& awaited = image->awaited[i];
        if (awaited.kind <= Awaited::collective && awaited.communicator < defined[Kind::communicator]) {
            contents.awaited.push_back(awaited);
        }
    }
    return contents;
}

std::optional<std::string> read_journal(const std::string& path) {
    const support::Descriptor file = support::open_file(path, O_RDONLY | O_NONBLOCK);
    const auto word_at = [&](std::size_t offset) {
        std::uint64_t word = 0;
        support::read_at(file.get(), &word, sizeof word, offset);
        return word;
    };
    if (word_at(offsetof(JournalImage, magic)) == 0) return std::nullopt;

    // A copy is consistent if no checkpoint was made meanwhile: records before the head are not overwritten until then.
    constexpr int attempts = 1000;
    std::string bytes;
    for (int attempt = 0; attempt < attempts; ++attempt) {
        const std::uint64_t generation = word_at(offsetof(JournalImage, generation));
        bytes.resize(sizeof(JournalImage));
        bytes.resize(support::read_at(file.get(), bytes.data(), bytes.size(), 0));
        if (generation == word_at(offsetof(JournalImage, generation))) return bytes;
    }
    throw std::runtime_error("its journal changes too fast to be read");
}

}  // namespace otf2writer
