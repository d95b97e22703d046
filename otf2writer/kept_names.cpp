#include "otf2writer/kept_names.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <system_error>

#include "otf2writer/definitions.hpp"
#include "support/file.hpp"

namespace otf2writer {

void begin_names(const NamesFolder& folder, bool with_source) {
    const std::uint64_t now = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    std::string bytes(names_heading);
    serialize({.numbers = {static_cast<std::uint64_t>(NamesRecord::start), now, with_source}}, bytes);
    support::Descriptor file = support::open_file(folder.file(), O_WRONLY | O_CREAT | O_EXCL);
    support::write_at(file.get(), bytes.data(), bytes.size(), 0);
    file.close();
    make_directories(folder.held());
}

void copy_names(const NamesFolder& from, const NamesFolder& to) {
    try {
        const support::Descriptor source = support::open_file(from.file(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
        const support::Descriptor copy = support::open_file(to.file(), O_WRONLY | O_CREAT | O_EXCL);
        copy_bytes(source.get(), copy.get(), support::file_size(source.get()));
    } catch (const std::system_error&) {
        // What is lacking is then looked up in the binaries, and reported if it is not there.
    }
}

std::string stand_in_build_id(const struct stat& file) {
    std::array<char, 64> text{};
    std::snprintf(text.data(), text.size(), "%016llx%016llx%08lx", static_cast<unsigned long long>(file.st_size),
                  static_cast<unsigned long long>(file.st_mtim.tv_sec), file.st_mtim.tv_nsec);
    return text.data();
}

}  // namespace otf2writer
