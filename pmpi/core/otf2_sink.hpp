#pragma once

#include <atomic>
#include <string>

#include "pmpi/core/source.hpp"
#include "support/file.hpp"

namespace pmpi {

/// A temporary file. Throws std::system_error.
support::Descriptor make_nameless_file();

/// A location's OTF2 event file. Until the location has a number, it is a temporary file.
class Otf2Sink final : public Sink {
public:
    /// Adds the bytes that it writes to `written`.
    explicit Otf2Sink(std::atomic<std::uint64_t>* written = nullptr) : written_(written) {}

    void assign(const otf2writer::Directory& directory, otf2writer::Location location, bool keep_open) override;
    void write(std::span<const std::uint8_t> chunk, std::uint64_t offset) override;
    /// Only now does NFS send the data, and report a full disk.
    void close() override { file_.close(); }

private:
    std::atomic<std::uint64_t>* written_;
    support::Descriptor file_;
    std::string path_;
};

}  // namespace pmpi
