#include "pmpi/mpi/wrappers.hpp"

#include <otf2/OTF2_Definitions.h>

#include "pmpi/core/recorder.hpp"
#include "pmpi/io/file_io.hpp"
#include "pmpi/mpi/communicators.hpp"
#include "pmpi/mpi/handle_map.hpp"
#include "pmpi/mpi/requests.hpp"

namespace pmpi {
namespace {

using otf2writer::Kind;
using otf2writer::no_id;
using otf2writer::Type;

struct File {
    std::uint32_t id;
    std::uint32_t communicator;
    Request split{};  // MPI allows one split collective at a time
};

auto& files = *new HandleMap<MPI_File, File>;

/// What the library reads and writes meanwhile is recorded too.
int do_io(const Call& call, Forward forward) {
    if (!call.outermost()) return forward();
    const BeneathMpiIo beneath(call.recorded());
    return forward();
}

void write_open(Call& call, std::uint32_t id, int access) {
    const auto flag = [&](int mpi, std::uint32_t otf2) { return (access & mpi) != 0 ? otf2 : 0; };
    call.at_end<Type::io_open>(
        id, flag(MPI_MODE_WRONLY, OTF2_IO_ACCESS_MODE_WRITE_ONLY) | flag(MPI_MODE_RDWR, OTF2_IO_ACCESS_MODE_READ_WRITE),
        flag(MPI_MODE_CREATE, OTF2_IO_CREATION_FLAG_CREATE) | flag(MPI_MODE_EXCL, OTF2_IO_CREATION_FLAG_EXCLUSIVE) |
            flag(MPI_MODE_UNIQUE_OPEN, OTF2_IO_CREATION_FLAG_UNIQUE) |
            flag(MPI_MODE_SEQUENTIAL, OTF2_IO_CREATION_FLAG_NO_SEEK),
        flag(MPI_MODE_APPEND, OTF2_IO_STATUS_FLAG_APPEND) |
            flag(MPI_MODE_DELETE_ON_CLOSE, OTF2_IO_STATUS_FLAG_DELETE_ON_CLOSE));
}

/// Writes the operation's first record. The request is silent if the file is unknown.
Request begin(Call& call, const Transfer& transfer, bool blocks) {
    const auto file = files.find(transfer.file);
    if (!file || !call.recorded()) return {};
    const Request begun{.kind = Request::file,
                        .operation = transfer.direction,
                        .scope = file->id,
                        .id = new_operation_id(),
                        .sent = transfer.buffer.bytes()};
    const std::uint32_t flags = (transfer.collective ? OTF2_IO_OPERATION_FLAG_COLLECTIVE : 0) |
                                (blocks ? 0 : OTF2_IO_OPERATION_FLAG_NON_BLOCKING);
    call.at_start<Type::io_begin>(file->id, transfer.direction, flags, begun.sent, begun.id);
    if (transfer.collective) call.await(otf2writer::Awaited::collective, file->communicator, no_id, no_id);
    return begun;
}

int finish(Call& call, Request begun, MPI_Status*& status, Forward forward) {
    const StatusSeen seen(status);
    const int result = do_io(call, forward);
    if (result != MPI_SUCCESS) begun.sent = 0;
    begun.blind = status == nullptr;
    complete_request(call, begun, status != nullptr ? *seen : MPI_Status{});
    return result;
}

}  // namespace

int open_file(Call& call, MPI_Comm communicator, const char* name, int access, const MPI_File* opened,
              Forward forward) {
    const Communicator members = find_communicator(communicator);
    if (members) call.await(otf2writer::Awaited::collective, members.id, no_id, no_id);
    const int result = do_io(call, forward);
    if (result != MPI_SUCCESS) return result;
    guarded([&] {
        if (!members) return files.set(*opened, nullptr);
        otf2writer::DefinitionLog& log = call.recorder().log();
        const std::uint32_t file = log.intern({Kind::file, {log.string(FileIo::path_of_mpi_file(name))}});
        const std::uint32_t id =
            log.add({Kind::io_handle, {file, members.id}, {next_ordinal(communicator, Kind::io_handle)}});
        files.set(*opened, std::make_shared<File>(File{id, members.id}));
        write_open(call, id, access);
    });
    return result;
}

int close_file(Call& call, const MPI_File* handle, Forward forward) {
    MPI_File closed = handle != nullptr ? *handle : MPI_FILE_NULL;
    const auto file = files.find(closed);
    if (file) call.await(otf2writer::Awaited::collective, file->communicator, no_id, no_id);
    const int result = do_io(call, forward);
    if (result != MPI_SUCCESS || !file) return result;
    files.erase(closed, file);
    call.at_end<Type::io_close>(file->id);
    return result;
}

int transfer(Call& call, const Transfer& transfer, MPI_Status*& status, Forward forward) {
    return finish(call, begin(call, transfer, true), status, forward);
}

int start_transfer(Call& call, const Transfer& transfer, const MPI_Request* request, Forward forward) {
    const Request begun = begin(call, transfer, false);
    const int result = do_io(call, forward);
    if (result != MPI_SUCCESS) {
        withdraw_request(call, begun);
        return result;
    }
    if (begun.kind == Request::file) call.at_end<Type::io_issued>(begun.scope, begun.id);
    if (request != nullptr) {
        remember_request(request, begun);
    } else if (const auto file = files.find(transfer.file)) {
        file->split = begun;
    }
    return result;
}

int end_split_transfer(Call& call, MPI_File handle, MPI_Status*& status, Forward forward) {
    const auto file = files.find(handle);
    return file ? finish(call, std::exchange(file->split, {}), status, forward) : do_io(call, forward);
}

int sync_file(Call& call, MPI_File handle, Forward forward) {
    const Request begun = begin(call, {handle, OTF2_IO_OPERATION_MODE_FLUSH, true, {0, MPI_DATATYPE_NULL}}, true);
    const int result = do_io(call, forward);
    complete_request(call, begun, {});
    return result;
}

}  // namespace pmpi
