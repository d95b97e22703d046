#include "pmpi/core/otf2_sink.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace pmpi {

support::Descriptor make_nameless_file() {
    std::string path = otf2writer::temporary_directory() + "/mpirecord-XXXXXX";
    support::Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    if (!file) support::throw_errno("cannot create " + path);
    unlink(path.c_str());
    return file;
}

void Otf2Sink::assign(const otf2writer::Directory& directory, otf2writer::Location location, bool keep_open) {
    path_ = directory.growing_events(location);
    support::Descriptor file = support::open_file(path_, O_WRONLY | O_CREAT | O_EXCL);
    otf2writer::copy_bytes(file_.get(), file.get(), file_ ? support::file_size(file_.get()) : 0);
    if (!keep_open) file.close();
    file_ = std::move(file);
}

void Otf2Sink::write(std::span<const std::uint8_t> chunk, std::uint64_t offset) {
    if (!file_ && path_.empty()) file_ = make_nameless_file();
    support::Descriptor briefly = file_ ? support::Descriptor() : support::open_file(path_, O_WRONLY);
    support::write_at((file_ ? file_ : briefly).get(), chunk.data(), chunk.size(), offset);
    briefly.close();
    if (written_ != nullptr) *written_ += chunk.size();
}

}  // namespace pmpi
