// The wrappers of the calls that make and close descriptors. They keep the table of descriptors true.
#include <dirent.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <climits>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "pmpi/io/file_call.hpp"

namespace pmpi::io {
namespace {

using libc::Name;
using libc::real;
using DescriptorKind = libc::OpenDescriptor::Kind;

/// Returns whether the file's use is to be recorded.
bool note_opened(int descriptor, File* file) {
    libc::forget(descriptor);
    if (file == nullptr) return false;
    if (file->type == File::Type::unopened)
        file->type = libc::kind_of(descriptor) == DescriptorKind::file ? File::Type::ordinary : File::Type::special;
    if (file->type != File::Type::special) libc::remember(descriptor, DescriptorKind::file, file);
    return file->is_recorded();
}

/// With the size, the analyzer can tell ranks that each read all of a file from ranks that each read their part.
std::uint64_t measure(int descriptor, File& file) {
    const int saved = errno;
    struct stat status {};
    file.is_measured = true;
    const bool is_regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    errno = saved;
    return is_regular ? status.st_size : 0;
}

/// `forward` returns the descriptor.
int make_open(const WrappedFunction& function, const libc::Caller& caller, int folder, const char* path, int flags,
              libc::Forward forward) {
    if (!libc::is_watching()) return static_cast<int>(forward());
    if (!is_recording() || !is_for_program()) {
        const auto descriptor = static_cast<int>(forward());
        libc::forget(descriptor);
        return descriptor;
    }
    FileCall call(function, caller);
    const auto descriptor = static_cast<int>(forward());
    call.stop();
    File* const file = file_at(folder, path, descriptor < 0);
    if (descriptor < 0) {
        call.note(file, Operation::lookup);
    } else if (note_opened(descriptor, file)) {
        const bool is_first_reader = (flags & O_ACCMODE) == O_RDONLY && !file->is_measured;
        call.note(file, Operation::open, flags, is_first_reader ? measure(descriptor, *file) : 0);
    }
    return descriptor;
}

// The mode is passed on whether or not it was given, as the calling conventions allow.
template <Name name>
int open_path(const char* path, int flags, mode_t access) {
    return make_open(about<name>, PMPI_CALLER, AT_FDCWD, path, flags,
                     [&] { return real<open_path<name>>(path, flags, access); });
}

template <Name name>
int open_in_folder(int folder, const char* path, int flags, mode_t access) {
    return make_open(about<name>, PMPI_CALLER, folder, path, flags,
                     [&] { return real<open_in_folder<name>>(folder, path, flags, access); });
}

template <Name name, int flags, class... Rest>
int create_file(char* path, Rest... rest) {
    return make_open(about<name>, PMPI_CALLER, AT_FDCWD, path, flags,
                     [&] { return real<create_file<name, flags, Rest...>>(path, rest...); });
}

int flags_of(const char* how) {
    const int access = std::strchr(how, '+') != nullptr ? O_RDWR : how[0] == 'r' ? O_RDONLY : O_WRONLY;
    return access | (how[0] == 'w' ? O_CREAT | O_TRUNC : how[0] == 'a' ? O_CREAT | O_APPEND : 0);
}

template <Name name>
FILE* open_stream(const char* path, const char* how) {
    FILE* stream = nullptr;
    make_open(about<name>, PMPI_CALLER, AT_FDCWD, path, flags_of(how), [&] {
        stream = real<open_stream<name>>(path, how);
        return stream != nullptr ? stream->_fileno : -1;
    });
    // glibc maps such a file, and closes it out of sight.
    if (stream != nullptr && std::strchr(how, 'm') != nullptr && libc::is_watching()) libc::forget(stream->_fileno);
    return stream;
}

template <Name name>
FILE* reopen_stream(const char* path, const char* how, FILE* stream) {
    const int old = stream->_fileno;
    FILE* const reopened = real<reopen_stream<name>>(path, how, stream);
    if (libc::is_watching()) libc::forget(old);
    if (reopened != nullptr && path != nullptr)
        make_open(about<name>, PMPI_CALLER, AT_FDCWD, path, flags_of(how), [&] { return reopened->_fileno; });
    return reopened;
}

int make_close(const WrappedFunction& function, const libc::Caller& caller, int descriptor, libc::Forward forward) {
    if (!libc::is_watching()) return static_cast<int>(forward());
    const libc::OpenDescriptor* const entry = libc::descriptor(descriptor);
    File* const file = entry != nullptr && entry->state != nullptr ? file_of(descriptor) : nullptr;
    libc::forget(descriptor);
    if (file == nullptr) return static_cast<int>(forward());
    FileCall call(function, caller);
    const auto result = static_cast<int>(forward());
    call.note(file, Operation::close);
    return result;
}

int close_descriptor(int descriptor) {
    return make_close(about<"close">, PMPI_CALLER, descriptor, [&] { return real<close_descriptor>(descriptor); });
}

int close_for_stdio(FILE* stream) {
    return make_close(about<"fclose">, PMPI_CALLER, stream->_fileno, [&] { return real<close_for_stdio>(stream); });
}

int close_folder(DIR* folder) {
    if (folder != nullptr && libc::is_watching()) libc::forget(dirfd(folder));
    return real<close_folder>(folder);
}

int close_command(FILE* stream) {
    const int descriptor = stream->_fileno;
    const int status = real<close_command>(stream);
    if (libc::is_watching()) libc::forget(descriptor);
    return status;
}

void forget_range(unsigned first, unsigned last) {
    if (!libc::is_watching()) return;
    for (unsigned number = first; number <= last && number < libc::process->descriptors_used; ++number)
        libc::forget(static_cast<int>(number));
}

int close_some(unsigned first, unsigned last, int flags) {
    constexpr int only_at_exec = 1 << 2;  // CLOSE_RANGE_CLOEXEC
    if ((flags & only_at_exec) == 0) forget_range(first, last);
    return real<close_some>(first, last, flags);
}

void close_rest(int first) {
    forget_range(std::max(first, 0), UINT_MAX);
    real<close_rest>(first);
}

template <Name name, class... Rest>
int duplicate(int old, Rest... rest) {
    const int made = real<duplicate<name, Rest...>>(old, rest...);
    if (made < 0 || made == old || !libc::is_watching()) return made;
    libc::forget(made);
    if (const libc::OpenDescriptor* const entry = libc::descriptor(old))
        libc::remember(made, entry->kind, entry->state);
    return made;
}

// A descriptor that was closed by a bare system call is still in the table when these give out its number again.
template <Name name, class... Arguments>
int make_one(Arguments... arguments) {
    const int made = real<make_one<name, Arguments...>>(arguments...);
    if (libc::is_watching()) libc::forget(made);
    return made;
}

template <Name name, std::size_t place, class... Arguments>
int make_pair(Arguments... arguments) {
    const int result = real<make_pair<name, place, Arguments...>>(arguments...);
    if (result != 0 || !libc::is_watching()) return result;
    for (const int made : std::span(std::get<place>(std::tuple(arguments...)), 2)) libc::forget(made);
    return result;
}

}  // namespace

void wrap_descriptors() {
    constexpr int created = O_WRONLY | O_CREAT | O_TRUNC, temporary = O_RDWR | O_CREAT | O_EXCL;
    libc::interpose({
        PMPI_WRAP(open_path, "open"),
        PMPI_WRAP(open_path, "open64"),
        PMPI_WRAP(open_path, "__open_2"),
        PMPI_WRAP(open_path, "__open64_2"),
        PMPI_WRAP(open_in_folder, "openat"),
        PMPI_WRAP(open_in_folder, "openat64"),
        PMPI_WRAP(open_in_folder, "__openat_2"),
        PMPI_WRAP(open_in_folder, "__openat64_2"),
        PMPI_WRAP(create_file, "creat", created, mode_t),
        PMPI_WRAP(create_file, "creat64", created, mode_t),
        PMPI_WRAP(create_file, "mkstemp", temporary),
        PMPI_WRAP(create_file, "mkstemp64", temporary),
        PMPI_WRAP(create_file, "mkostemp", temporary, int),
        PMPI_WRAP(create_file, "mkostemp64", temporary, int),
        PMPI_WRAP(open_stream, "fopen"),
        PMPI_WRAP(open_stream, "fopen64"),
        PMPI_WRAP(reopen_stream, "freopen"),
        PMPI_WRAP(reopen_stream, "freopen64"),
        libc::wrap<close_descriptor>("close"),
        libc::wrap<close_folder>("closedir"),
        libc::wrap<close_command>("pclose"),
        libc::wrap<close_some>("close_range"),
        libc::wrap<close_rest>("closefrom"),
        PMPI_WRAP(duplicate, "dup"),
        PMPI_WRAP(duplicate, "dup2", int),
        PMPI_WRAP(duplicate, "dup3", int, int),
        PMPI_WRAP(make_one, "socket", int, int, int),
        PMPI_WRAP(make_one, "accept", int, sockaddr*, socklen_t*),
        PMPI_WRAP(make_one, "accept4", int, sockaddr*, socklen_t*, int),
        PMPI_WRAP(make_one, "eventfd", unsigned, int),
        PMPI_WRAP(make_pair, "pipe", 0, int*),
        PMPI_WRAP(make_pair, "pipe2", 0, int*, int),
        PMPI_WRAP(make_pair, "socketpair", 3, int, int, int, int*),
    });
    libc::interpose_in_stdio(libc::wrap<close_for_stdio>("_IO_file_close"));
}

}  // namespace pmpi::io
