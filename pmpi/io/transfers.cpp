// The wrappers of the calls that move data, or wait for it to be stored.
#include <aio.h>

#include <cstdio>

#include "pmpi/io/file_call.hpp"

namespace pmpi::io {
namespace {

using libc::Name;
using libc::real;

template <Name name>
constexpr const WrappedFunction& about_data = about<name, OTF2_REGION_ROLE_FILE_IO>;

std::uint64_t bytes_of(ssize_t result) {
    return std::max<ssize_t>(result, 0);
}

ssize_t route(const libc::Transfer& transfer, libc::Forward forward) {
    if (File* const file = file_of(transfer.descriptor)) {
        FileCall call(transfer.function, transfer.caller);
        const ssize_t result = forward();
        std::uint64_t asked = 0;
        for (const iovec& piece : result >= 0 ? transfer.data : transfer.data.first(0)) asked += piece.iov_len;
        call.note(file, transfer.writes ? Operation::write : Operation::read, asked, bytes_of(result));
        return result;
    }
    const auto channel = libc::hooks.channel.load(std::memory_order_acquire);
    if (channel == nullptr || !libc::is_programs_call()) return forward();
    using Kind = libc::OpenDescriptor::Kind;
    const Kind kind = libc::kind_of(transfer.descriptor);
    return kind == Kind::pipe || kind == Kind::socket ? channel(transfer, forward) : forward();
}

ssize_t make_transfer(const libc::Transfer& transfer, libc::Forward forward) {
    if (!libc::is_watching()) return forward();
    const ssize_t result = route(transfer, forward);
    if (transfer.writes && result > 0 &&
        (transfer.descriptor == STDOUT_FILENO || transfer.descriptor == STDERR_FILENO)) {
        if (const auto printed = libc::hooks.printed.load(std::memory_order_acquire)) printed(transfer, result);
    }
    return result;
}

template <Name name, bool writes, class... Rest>
ssize_t move_buffer(int descriptor, void* buffer, std::size_t size, Rest... rest) {
    const iovec data{buffer, size};
    return make_transfer({about_data<name>, PMPI_CALLER, descriptor, writes, {&data, 1}},
                         [&] { return real<move_buffer<name, writes, Rest...>>(descriptor, buffer, size, rest...); });
}

template <Name name, bool writes, class... Rest>
ssize_t move_vector(int descriptor, const iovec* data, int count, Rest... rest) {
    return make_transfer({about_data<name>, PMPI_CALLER, descriptor, writes, {data, bytes_of(count)}},
                         [&] { return real<move_vector<name, writes, Rest...>>(descriptor, data, count, rest...); });
}

/// stdio fills or empties a buffer.
template <Name name, bool writes>
ssize_t move_for_stdio(FILE* stream, void* buffer, ssize_t size) {
    const iovec data{buffer, bytes_of(size)};
    return make_transfer({about_data<name>, PMPI_CALLER, stream->_fileno, writes, {&data, 1}},
                         [&] { return real<move_for_stdio<name, writes>>(stream, buffer, size); });
}

ssize_t make_copy(const WrappedFunction& function, const libc::Caller& caller, int from, int to, std::size_t size,
                  libc::Forward forward) {
    if (!libc::is_watching()) return forward();
    File* const source = file_of(from);
    File* const target = file_of(to);
    if (source == nullptr && target == nullptr) return forward();
    FileCall call(function, caller);
    const ssize_t result = forward();
    call.note(target, Operation::write, size, bytes_of(result));
    call.note(source, Operation::read, size, bytes_of(result));
    return result;
}

template <Name name>
ssize_t send_file(int to, int from, off_t* offset, std::size_t size) {
    return make_copy(about_data<name>, PMPI_CALLER, from, to, size,
                     [&] { return real<send_file<name>>(to, from, offset, size); });
}

template <Name name>
ssize_t copy_range(int from, off_t* source, int to, off_t* target, std::size_t size, unsigned flags) {
    return make_copy(about_data<name>, PMPI_CALLER, from, to, size,
                     [&] { return real<copy_range<name>>(from, source, to, target, size, flags); });
}

/// The C library's own threads do asynchronous I/O out of sight, so only its result counts.
template <Name name>
ssize_t end_asynchronous(aiocb* request) {
    const ssize_t result = real<end_asynchronous<name>>(request);
    // glibc marks the requests of its 64-bit functions with a high bit.
    const int direction = request->aio_lio_opcode & 0x7f;
    File* const file = libc::is_watching() && result >= 0 ? file_of(request->aio_fildes) : nullptr;
    if (file == nullptr || (direction != LIO_READ && direction != LIO_WRITE)) return result;
    FileCall(about_data<name>, PMPI_CALLER)
        .note(file, direction == LIO_READ ? Operation::read : Operation::write, request->aio_nbytes, result);
    return result;
}

template <Name name, Operation operation, class... Rest>
int use_descriptor(int descriptor, Rest... rest) {
    File* const file = libc::is_watching() ? file_of(descriptor) : nullptr;
    if (file == nullptr) return real<use_descriptor<name, operation, Rest...>>(descriptor, rest...);
    FileCall call(about_data<name>, PMPI_CALLER);
    const int result = real<use_descriptor<name, operation, Rest...>>(descriptor, rest...);
    call.note(file, operation);
    return result;
}

/// glibc prints these with the allocator locked, so the recorder keeps to what needs no memory.
void print_allocators_figures() {
    const bool before = std::exchange(is_guarded, true);
    real<print_allocators_figures>();
    is_guarded = before;
}

}  // namespace

void wrap_transfers() {
    constexpr bool reads = false, writes = true;
    libc::interpose({
        PMPI_WRAP(move_buffer, "read", reads),
        PMPI_WRAP(move_buffer, "__read_chk", reads, std::size_t),
        PMPI_WRAP(move_buffer, "pread", reads, off_t),
        PMPI_WRAP(move_buffer, "pread64", reads, off_t),
        PMPI_WRAP(move_buffer, "__pread_chk", reads, off_t, std::size_t),
        PMPI_WRAP(move_buffer, "__pread64_chk", reads, off_t, std::size_t),
        PMPI_WRAP(move_buffer, "write", writes),
        PMPI_WRAP(move_buffer, "pwrite", writes, off_t),
        PMPI_WRAP(move_buffer, "pwrite64", writes, off_t),
        PMPI_WRAP(move_vector, "readv", reads),
        PMPI_WRAP(move_vector, "preadv", reads, off_t),
        PMPI_WRAP(move_vector, "preadv64", reads, off_t),
        PMPI_WRAP(move_vector, "preadv2", reads, off_t, int),
        PMPI_WRAP(move_vector, "preadv64v2", reads, off_t, int),
        PMPI_WRAP(move_vector, "writev", writes),
        PMPI_WRAP(move_vector, "pwritev", writes, off_t),
        PMPI_WRAP(move_vector, "pwritev64", writes, off_t),
        PMPI_WRAP(move_vector, "pwritev2", writes, off_t, int),
        PMPI_WRAP(move_vector, "pwritev64v2", writes, off_t, int),
        PMPI_WRAP(send_file, "sendfile"),
        PMPI_WRAP(send_file, "sendfile64"),
        PMPI_WRAP(copy_range, "copy_file_range"),
        PMPI_WRAP(copy_range, "splice"),
        PMPI_WRAP(end_asynchronous, "aio_return"),
        PMPI_WRAP(end_asynchronous, "aio_return64"),
        PMPI_WRAP(use_descriptor, "fsync", Operation::sync),
        PMPI_WRAP(use_descriptor, "fdatasync", Operation::sync),
        PMPI_WRAP(use_descriptor, "syncfs", Operation::sync),
        PMPI_WRAP(use_descriptor, "sync_file_range", Operation::sync, off_t, off_t, unsigned),
        PMPI_WRAP(use_descriptor, "ftruncate", Operation::change, off_t),
        PMPI_WRAP(use_descriptor, "ftruncate64", Operation::change, off_t),
        PMPI_WRAP(use_descriptor, "fallocate", Operation::change, int, off_t, off_t),
        PMPI_WRAP(use_descriptor, "fallocate64", Operation::change, int, off_t, off_t),
        PMPI_WRAP(use_descriptor, "posix_fallocate", Operation::change, off_t, off_t),
        PMPI_WRAP(use_descriptor, "posix_fallocate64", Operation::change, off_t, off_t),
        libc::wrap<print_allocators_figures>("malloc_stats"),
    });
    shared.sees_stdio = libc::interpose_in_stdio(libc::wrap<move_for_stdio<"stdio read", reads>>("_IO_file_read")) &&
                        libc::interpose_in_stdio(libc::wrap<move_for_stdio<"stdio write", writes>>("_IO_file_write"));
}

}  // namespace pmpi::io
