// A directory that does not outlive the program, even if that is killed.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "support/file.hpp"

namespace analyzer::cli {

/// A small child process removes the directory once its pipe from this one closes.
class TemporaryDirectory {
public:
    /// Null if it cannot be made.
    static std::unique_ptr<TemporaryDirectory> make(const std::string& parent);

    TemporaryDirectory(std::string path, support::Descriptor pipe, pid_t remover);
    ~TemporaryDirectory();

    const std::string& path() const { return path_; }

private:
    std::string path_;
    support::Descriptor pipe_;
    pid_t remover_;
};

}  // namespace analyzer::cli
