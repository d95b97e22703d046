#include "naming/build_id.hpp"

#include <dlfcn.h>
#include <fcntl.h>

#include <cstdlib>
#include <memory>

namespace naming {
namespace {

/// libdw asks debuginfod for the debug file of a binary that it has open. This is for one that is gone. Like libdw, it
/// does without where the client library is not installed.
support::Descriptor download(const std::string& build_id) {
    const char* servers = std::getenv("DEBUGINFOD_URLS");
    if (!servers || *servers == '\0') return {};
    static void* const library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!library) return {};
    const auto begin = reinterpret_cast<void* (*)()>(dlsym(library, "debuginfod_begin"));
    const auto end = reinterpret_cast<void (*)(void*)>(dlsym(library, "debuginfod_end"));
    const std::unique_ptr<void, void (*)(void*)> client(begin && end ? begin() : nullptr, end);
    // Only the binary has the unwind table, but many servers have only the debug file.
    for (const char* request : {"debuginfod_find_executable", "debuginfod_find_debuginfo"}) {
        const auto find = reinterpret_cast<int (*)(void*, const char*, int, char**)>(dlsym(library, request));
        support::Descriptor file(client && find ? find(client.get(), build_id.c_str(), 0, nullptr) : -1);
        if (file) return file;
    }
    return {};
}

}  // namespace

support::Descriptor open_by_build_id(const std::string& build_id) {
    constexpr std::size_t longest = 128;
    if (build_id.size() <= 2 || build_id.size() > longest ||
        build_id.find_first_not_of("0123456789abcdef") != std::string::npos)
        return {};
    const std::string stem = "/usr/lib/debug/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2);
    for (const std::string& path : {stem, stem + ".debug"}) {
        if (support::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC)); file) return file;
    }
    return download(build_id);
}

}  // namespace naming
