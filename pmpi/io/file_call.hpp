#pragma once

#include <otf2/OTF2_Definitions.h>
#include <otf2/OTF2_Events.h>

#include "otf2writer/io_names.hpp"
#include "pmpi/io/file_table.hpp"
#include "pmpi/libc/descriptors.hpp"
#include "pmpi/libc/interposition.hpp"

namespace pmpi::io {

inline constexpr WrappedLibrary c_library{otf2writer::names::io::posix, OTF2_PARADIGM_NONE, libc::has_no_bindings};

/// The name that the programmer wrote, for the 64-bit and fortified forms.
constexpr std::string_view plain_name(std::string_view name) {
    while (name.starts_with('_')) name.remove_prefix(1);
    for (const std::string_view suffix : {"_chk", "_2", "64v2", "64"}) {
        if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    }
    return name;
}

template <libc::Name name, OTF2_RegionRole role = OTF2_REGION_ROLE_FILE_IO_METADATA>
inline constexpr WrappedFunction about{plain_name(name.text.data()), "io", role, Pace::polls, c_library};

constexpr OTF2_IoOperationMode direction_of(Operation operation) {
    return operation == Operation::read    ? OTF2_IO_OPERATION_MODE_READ
           : operation == Operation::write ? OTF2_IO_OPERATION_MODE_WRITE
                                           : OTF2_IO_OPERATION_MODE_FLUSH;
}

/// What all wrappers share. FileIo sets it.
struct Shared {
    std::atomic<bool> is_on;
    std::atomic<bool> sees_stdio;
    /// Calls on a file that could not be named, in a signal handler.
    std::atomic<std::uint64_t> unnamed_calls;
    /// By Operation, for those that are written as parameters.
    std::array<std::uint32_t, operation_count> parameters;
    std::uint32_t size_parameter;
};
extern Shared shared;

/// Only while `libc::is_watching`.
inline bool is_recording() {
    return shared.is_on.load(std::memory_order_relaxed) && mode.load(std::memory_order_relaxed) == Mode::recording;
}

/// Whether the files that a call uses are the program's: it comes from the program, or from MPI-IO on its behalf.
inline bool is_for_program() {
    return libc::is_programs_call() || (libc::this_thread().is_beneath_mpi_io && !runs_guarded());
}

/// Null unless the descriptor is a file whose use is recorded. Inside MPI, only one that the program has used counts.
/// Only while `libc::is_watching`.
File* file_of(int descriptor) noexcept;

/// The file that a call has been given, after that call. Null if it is not recorded, or if the call's error leaves it
/// open whether the path can be read.
File* file_at(int folder, const char* path, bool failed) noexcept;

/// One call on files. It is traced where that is possible and safe, and otherwise added to the file's sums.
class FileCall {
public:
    FileCall(const WrappedFunction& function, const libc::Caller& caller) noexcept
        : call_(function, caller), start_(call_.recorded() ? call_.start() : read_ticks()) {}

    /// Right after the C library has returned, unless `note` comes next.
    void stop() { call_.end(); }
    /// `asked` is the size of a request, or the flags of an open, whose `moved` is the size of the file or 0.
    /// A null file is passed over.
    void note(File* file, Operation operation, std::uint64_t asked = 0, std::uint64_t moved = 0) noexcept;

private:
    bool trace(Thread& thread, File& file, Operation operation, std::uint64_t asked, std::uint64_t moved);

    libc::Call call_;
    Ticks start_;
};

// Each puts one family of wrappers in place.
void wrap_transfers();
void wrap_descriptors();
void wrap_paths();

}  // namespace pmpi::io
