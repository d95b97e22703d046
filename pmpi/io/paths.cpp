// The wrappers of the calls that take a path, and open no file.
#include <dirent.h>
#include <fcntl.h>

#include "pmpi/io/file_call.hpp"

namespace pmpi::io {
namespace {

using libc::Name;
using libc::real;

struct PathArgument {
    int folder;
    const char* path;
};

/// `forward` returns a negative number if it fails. A rename has a `target`.
int make_path_call(const WrappedFunction& function, const libc::Caller& caller, Operation operation, PathArgument file,
                   libc::Forward forward, PathArgument target = {}) {
    if (!libc::is_watching() || !is_recording() || !is_for_program()) return static_cast<int>(forward());
    FileCall call(function, caller);
    const auto result = static_cast<int>(forward());
    call.stop();
    call.note(file_at(file.folder, file.path, result < 0), result < 0 ? Operation::lookup : operation);
    if (result >= 0 && target.path != nullptr)
        call.note(file_at(target.folder, target.path, false), Operation::renamed_to);
    return result;
}

template <Name name, Operation operation, class... Rest>
int use_path(const char* path, Rest... rest) {
    return make_path_call(about<name>, PMPI_CALLER, operation, {AT_FDCWD, path},
                          [&] { return real<use_path<name, operation, Rest...>>(path, rest...); });
}

template <Name name, Operation operation, class... Rest>
int use_path_in_folder(int folder, const char* path, Rest... rest) {
    return make_path_call(about<name>, PMPI_CALLER, operation, {folder, path},
                          [&] { return real<use_path_in_folder<name, operation, Rest...>>(folder, path, rest...); });
}

// What `stat` and its relatives were before glibc 2.33.
template <Name name, Name shown>
int old_stat(int version, const char* path, void* status) {
    return make_path_call(about<shown>, PMPI_CALLER, Operation::lookup, {AT_FDCWD, path},
                          [&] { return real<old_stat<name, shown>>(version, path, status); });
}

template <Name name>
int old_stat_in_folder(int version, int folder, const char* path, void* status, int flags) {
    return make_path_call(about<"fstatat">, PMPI_CALLER, Operation::lookup, {folder, path},
                          [&] { return real<old_stat_in_folder<name>>(version, folder, path, status, flags); });
}

DIR* list_folder(const char* path) {
    DIR* folder = nullptr;
    make_path_call(about<"opendir">, PMPI_CALLER, Operation::lookup, {AT_FDCWD, path},
                   [&] { return (folder = real<list_folder>(path)) != nullptr ? 0 : -1; });
    if (folder != nullptr && libc::is_watching()) libc::forget(dirfd(folder));
    return folder;
}

int rename_path(const char* from, const char* to) {
    return make_path_call(about<"rename">, PMPI_CALLER, Operation::rename, {AT_FDCWD, from},
                          [&] { return real<rename_path>(from, to); }, {AT_FDCWD, to});
}

template <Name name, class... Rest>
int rename_in_folders(int source, const char* from, int target, const char* to, Rest... rest) {
    return make_path_call(about<name>, PMPI_CALLER, Operation::rename, {source, from},
                          [&] { return real<rename_in_folders<name, Rest...>>(source, from, target, to, rest...); },
                          {target, to});
}

template <Name name, class Place>
int change_directory(Place place) {
    const int result = real<change_directory<name, Place>>(place);
    if (FileTable* const table = libc::is_watching() ? FileTable::get() : nullptr) table->forget_working_directory();
    return result;
}

}  // namespace

void wrap_paths() {
    using enum Operation;
    libc::interpose({
        PMPI_WRAP(use_path, "stat", lookup, void*),
        PMPI_WRAP(use_path, "stat64", lookup, void*),
        PMPI_WRAP(use_path, "lstat", lookup, void*),
        PMPI_WRAP(use_path, "lstat64", lookup, void*),
        PMPI_WRAP(use_path, "access", lookup, int),
        PMPI_WRAP(use_path, "mkdir", change, mode_t),
        PMPI_WRAP(use_path, "truncate", change, off_t),
        PMPI_WRAP(use_path, "truncate64", change, off_t),
        PMPI_WRAP(use_path, "rmdir", remove),
        PMPI_WRAP(use_path, "unlink", remove),
        PMPI_WRAP(use_path, "remove", remove),
        PMPI_WRAP(use_path_in_folder, "fstatat", lookup, void*, int),
        PMPI_WRAP(use_path_in_folder, "fstatat64", lookup, void*, int),
        PMPI_WRAP(use_path_in_folder, "statx", lookup, int, unsigned, void*),
        PMPI_WRAP(use_path_in_folder, "faccessat", lookup, int, int),
        PMPI_WRAP(use_path_in_folder, "mkdirat", change, mode_t),
        PMPI_WRAP(use_path_in_folder, "unlinkat", remove, int),
        PMPI_WRAP(old_stat, "__xstat", "stat"),
        PMPI_WRAP(old_stat, "__xstat64", "stat"),
        PMPI_WRAP(old_stat, "__lxstat", "lstat"),
        PMPI_WRAP(old_stat, "__lxstat64", "lstat"),
        PMPI_WRAP(old_stat_in_folder, "__fxstatat"),
        PMPI_WRAP(old_stat_in_folder, "__fxstatat64"),
        libc::wrap<list_folder>("opendir"),
        libc::wrap<rename_path>("rename"),
        PMPI_WRAP(rename_in_folders, "renameat"),
        PMPI_WRAP(rename_in_folders, "renameat2", unsigned),
        PMPI_WRAP(change_directory, "chdir", const char*),
        PMPI_WRAP(change_directory, "fchdir", int),
    });
}

}  // namespace pmpi::io
