#include "pmpi/io/file_call.hpp"

#include <fcntl.h>
#include <otf2/OTF2_Events.h>

#include "pmpi/core/recorder.hpp"

namespace pmpi::io {
namespace {

void write_open(Thread& thread, Ticks time, std::uint32_t handle, std::uint64_t flags) {
    const auto flag = [&](unsigned posix, std::uint32_t otf2) { return (flags & posix) == posix ? otf2 : 0; };
    thread.append<otf2writer::Type::io_open>(
        time, handle, flag(O_WRONLY, OTF2_IO_ACCESS_MODE_WRITE_ONLY) | flag(O_RDWR, OTF2_IO_ACCESS_MODE_READ_WRITE),
        flag(O_CREAT, OTF2_IO_CREATION_FLAG_CREATE) | flag(O_TRUNC, OTF2_IO_CREATION_FLAG_TRUNCATE) |
            flag(O_EXCL, OTF2_IO_CREATION_FLAG_EXCLUSIVE) | flag(O_DIRECTORY, OTF2_IO_CREATION_FLAG_DIRECTORY),
        flag(O_APPEND, OTF2_IO_STATUS_FLAG_APPEND) | flag(O_SYNC, OTF2_IO_STATUS_FLAG_SYNC) |
            flag(O_DSYNC, OTF2_IO_STATUS_FLAG_DATA_SYNC) | flag(O_DIRECT, OTF2_IO_STATUS_FLAG_AVOID_CACHING) |
            flag(O_CLOEXEC, OTF2_IO_STATUS_FLAG_CLOSE_ON_EXEC));
}

}  // namespace

Shared shared;

File* file_of(int descriptor) noexcept {
    using Kind = libc::OpenDescriptor::Kind;
    const libc::OpenDescriptor* const entry = libc::descriptor(descriptor);
    if (entry == nullptr || !is_recording()) return nullptr;
    File* file = entry->kind == Kind::file ? static_cast<File*>(entry->state.load()) : nullptr;
    if (file == nullptr) [[unlikely]] {
        if (!libc::is_programs_call() || libc::kind_of(descriptor) != Kind::file) return nullptr;
        FileTable* const table = FileTable::get();
        file = table != nullptr ? table->of_descriptor(descriptor) : nullptr;
        if (file == nullptr) ++shared.unnamed_calls;
    }
    return file != nullptr && file->is_recorded() ? file : nullptr;
}

File* file_at(int folder, const char* path, bool failed) noexcept {
    constexpr std::array errors_of_a_path{ENOENT, EEXIST, EACCES, ENOTDIR, EISDIR, ELOOP, ENOTEMPTY, EROFS, EXDEV};
    if (failed && std::ranges::count(errors_of_a_path, errno) == 0) return nullptr;
    if (path == nullptr || path[0] == '\0') return file_of(folder);
    FileTable* const table = FileTable::get();
    File* const file = table != nullptr ? table->at_path(folder, path) : nullptr;
    if (file == nullptr && !failed) ++shared.unnamed_calls;
    return file;
}

[[gnu::always_inline]] inline bool FileCall::trace(Thread& thread, File& file, Operation operation, std::uint64_t asked,
                                                   std::uint64_t moved) {
    using otf2writer::Type;
    const bool has_handle = operation < Operation::lookup;
    std::uint32_t id = has_handle ? file.handle : file.name;
    if (id == otf2writer::no_id) [[unlikely]] {
        otf2writer::DefinitionLog& log = thread.recorder().log();
        if (!guarded([&] { id = has_handle ? file.define_handle(log) : file.define_name(log); })) return false;
    }
    const Ticks end = call_.end();
    if (!has_handle) {
        thread.append<Type::parameter_string>(end, shared.parameters[static_cast<std::size_t>(operation)], id);
    } else if (operation == Operation::open) {
        if (moved > 0) thread.append<Type::parameter_unsigned>(end, shared.size_parameter, moved);
        write_open(thread, end, id, asked);
    } else if (operation == Operation::close) {
        thread.append<Type::io_close>(end, id);
    } else {
        // The two records are never apart, so the operation needs no id.
        thread.append<Type::io_begin>(start_, id, direction_of(operation), OTF2_IO_OPERATION_FLAG_NONE, asked, 0);
        thread.append<Type::io_complete>(end, id, moved, 0);
    }
    return true;
}

void FileCall::note(File* file, Operation operation, std::uint64_t asked, std::uint64_t moved) noexcept {
    const Ticks end = call_.end();
    // A signal handler may have forked.
    if (file == nullptr || !file->is_recorded() || !libc::is_watching()) return;
    bool traced = false;
    call_.write([&](Thread& thread) { traced = trace(thread, *file, operation, asked, moved); });
    if (!traced && libc::this_thread().is_beneath_mpi_io && !runs_guarded() && here.thread != nullptr) {
        libc::this_thread().is_beneath_mpi_io = false;  // for a signal handler that comes now
        std::atomic_signal_fence(std::memory_order_seq_cst);
        const MayBeInHandler careful;
        if (!here.thread->needs_room() || !is_in_signal_handler())
            traced = trace(*here.thread, *file, operation, asked, moved);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        libc::this_thread().is_beneath_mpi_io = true;
    }
    FileTable* const table = traced ? nullptr : FileTable::get();
    // A traced call has its time in its region, and a call on two files has it once.
    if (table != nullptr) table->add_to_sums(*file, operation, moved, call_.recorded() ? 0 : end - start_);
    start_ = end;
}

}  // namespace pmpi::io
