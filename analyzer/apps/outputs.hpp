// Keeps what a command writes from replacing what it reads.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "analyzer/apps/command.hpp"

namespace analyzer::cli {

/// Must come before any file is opened. A closed standard descriptor would go to the next file, which /dev/stdout
/// then names. Each gets a placeholder that cannot be written.
void reserve_standard_descriptors();

/// The files that a command's options name for its results, and standard output. Every check throws
/// std::runtime_error with one line for the user.
class Outputs {
public:
    /// Must come before any file is opened. Refuses descriptors that are not open, and files that hold a program, a
    /// library or source code, whether or not the trace turns out to name them.
    explicit Outputs(const Arguments& arguments);

    /// Refuses the files of the trace with that anchor, by any of their names. It need not exist yet.
    void protect_trace(const std::string& anchor) const;
    void protect_source(const std::string& path) const;
    bool replaces_a_file() const;

private:
    struct Output {
        std::string name;
        std::string path;
        std::optional<struct stat> file;  // if it is a regular one already
    };

    void protect_file(const std::string& path, const char* what) const;

    std::vector<Output> outputs_;
};

}  // namespace analyzer::cli
