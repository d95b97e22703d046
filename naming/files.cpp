#include "naming/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace naming {
namespace {

constexpr std::array source_suffixes{"c",   "cc",  "cpp", "cxx", "c++", "cu",  "cuh", "h",   "hh",  "hip", "hpp", "hxx",
                                     "h++", "inc", "inl", "ipp", "tcc", "tpp", "f",   "for", "fpp", "ftn", "f77", "f90",
                                     "f95", "f03", "f08", "f18", "cuf", "py",  "pyx", "pxi", "jl",  "rs",  "s"};

constexpr std::array system_directories{"/lib/",     "/lib64/",    "/usr/lib/",     "/usr/lib64/",
                                        "/usr/bin/", "/usr/sbin/", "/usr/include/", "/usr/share/"};

std::uint64_t nanoseconds_of(const timespec& time) {
    return static_cast<std::uint64_t>(std::max<time_t>(time.tv_sec, 0)) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

bool is_named_like_source(const std::string& path) {
    const std::size_t dot = path.rfind('.');
    return dot != std::string::npos && std::find(source_suffixes.begin(), source_suffixes.end(),
                                                 support::lower_case(path.substr(dot + 1))) != source_suffixes.end();
}

bool is_system_file(const std::string& path) {
    return std::ranges::any_of(system_directories, [&](const char* directory) { return path.starts_with(directory); });
}

bool is_users_own(const std::string& path, const struct stat& file) {
    return file.st_uid == geteuid() && !is_system_file(path);
}

std::uint64_t modified_at(const struct stat& file) {
    return nanoseconds_of(file.st_mtim);
}

std::uint64_t changed_at(const struct stat& file) {
    return std::max(modified_at(file), nanoseconds_of(file.st_ctim));
}

}  // namespace naming
